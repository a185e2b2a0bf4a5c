"""Messages from cameras, autopilots and simulators to Frames.

Nothing here imports ROS: any object with a message's fields will do, from rclpy or from a bag.
"""
