"""The ROS 2 nodes: the only code that imports rclpy. `docs/ros.md` lists their topics."""
