"""Cameras, poses, terrain and rays. `docs/coordinates.md` fixes the conventions."""
