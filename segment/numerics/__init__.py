"""Compiled numerical kernels that several stages share."""
