"""Limits on input size. Input that exceeds them is rejected before it is processed."""

MAX_RECORDING_HOURS = 24
MAX_CORPUS_HOURS = 200
MAX_FEATURE_DIMENSION = 4096
FRAME_SHIFT_RANGE = (0.001, 0.2)  # seconds
MAX_UTTERANCE_SECONDS = 20
"""A longer utterance is split, not rejected."""
