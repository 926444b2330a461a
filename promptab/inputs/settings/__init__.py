"""The settings file: its sections, keys and defaults."""
