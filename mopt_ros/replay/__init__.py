"""Runs the agent's logic over a recorded flight, with no ROS running."""
