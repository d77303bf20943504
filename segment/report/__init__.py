"""The report: a static HTML application for viewing and playing the discovered tokens."""
