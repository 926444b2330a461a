"""Loops over the runner that take a prompt apart, and ask about its parts."""
