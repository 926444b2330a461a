"""`promptab view`: the stored runs in a browser, read-only and on loopback."""
