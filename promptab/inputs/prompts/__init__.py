"""Prompt files, and the messages that they give for a case."""
