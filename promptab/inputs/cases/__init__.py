"""A file of cases, in any format, read into `Case` records."""
