"""`improve`: searching for a better prompt on the working cases, and confirming it on others."""
