"""The operator's web page. It knows nothing of ROS: `nodes/console.py` links it to the agent."""
