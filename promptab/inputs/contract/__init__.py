"""What an answer must be: its schema, rubrics and checks."""
