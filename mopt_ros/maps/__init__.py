"""Satellite maps and DEMs, read by window."""
