"""Reading reports in a browser."""
