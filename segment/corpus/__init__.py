"""Stage 0: convert a user's corpus to a Kaldi data directory."""
