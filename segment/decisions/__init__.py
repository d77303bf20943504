"""What a user has decided about tokens, classes and transcripts, and its effect on a system's tokens."""
