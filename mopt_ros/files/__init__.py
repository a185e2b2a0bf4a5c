"""Pictures, flight tables and results on disk."""
