"""The threads that keep a tracker up with a live camera. Nothing here imports ROS."""
