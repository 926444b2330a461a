"""Making a variant the champion, undoing that, and checking that it is what was evaluated."""
