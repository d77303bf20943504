"""Forced alignment of transcripts in any alphabet, without a dictionary or an acoustic model."""
