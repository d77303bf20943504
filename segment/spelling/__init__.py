"""Learning from transcripts: aligning them, spelling all other speech, and searching it by text."""
