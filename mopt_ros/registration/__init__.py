"""Image-to-map registration: the camera's pose from a picture, a map and a prior."""
