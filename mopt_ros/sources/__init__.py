"""Messages from cameras, autopilots and simulators to Frames.

Nothing here imports ROS: any object with a message's fields will do, from rclpy or from a bag.
"""

from mopt_ros.sources.capture import Capture
from mopt_ros.sources.inputs import Input, inputs_of
from mopt_ros.sources.recorder import Recorder
from mopt_ros.sources.settings import SOURCES, SourceSettings, setting
from mopt_ros.sources.stream import seconds

__all__ = [
    "SOURCES",
    "Capture",
    "Input",
    "Recorder",
    "SourceSettings",
    "inputs_of",
    "seconds",
    "setting",
]
