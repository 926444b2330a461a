"""Finding what an edit did."""
