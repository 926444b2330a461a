"""Checking the judge against people's marks."""
