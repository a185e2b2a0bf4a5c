"""Gazebo worlds made from a map or from the generated town, and a way to run them without ROS."""
