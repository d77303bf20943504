"""Types and utilities that every other package builds on."""
