"""From a frame and a prompt to a fix."""
