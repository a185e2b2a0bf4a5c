"""Stands in for ros_gz_bridge in `make sim`: the same configuration, types and values."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Quaternion, Vector3
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, Imu, NavSatFix, NavSatStatus
from std_msgs.msg import Header

from mopt_ros.sim.gazebo.server import Message, Server, pixels

_DEPTH = 10  # ros_gz_bridge's


class Bridge:
    """Relays Gazebo topics to ROS. `latest` has the last message sent on each ROS topic."""

    def __init__(self, node: Node, server: Server, config: Path) -> None:
        self.latest: dict[str, Any] = {}
        self._publishers = {}
        for entry in yaml.safe_load(config.read_bytes()):
            kind, convert = CONVERSIONS[entry["gz_type_name"], entry["ros_type_name"]]
            topic = entry["ros_topic_name"]
            self._publishers[topic] = node.create_publisher(kind, topic, _DEPTH)
            server.listen(entry["gz_topic_name"], partial(self._relay, topic, convert))

    def has_subscribers(self) -> bool:
        """Whether every topic has a subscriber."""
        return all(each.get_subscription_count() for each in self._publishers.values())

    def _relay(self, topic: str, convert: Callable[[Message], Any], message: Message) -> None:
        converted = convert(message)
        if converted != self.latest.get(topic):  # a paused world repeats its clock without end
            self._publishers[topic].publish(converted)
            self.latest[topic] = converted


def _time(stamp: Message) -> Time:
    return Time(sec=int(stamp.get("sec", 0)), nanosec=stamp.get("nsec", 0))


def _header(message: Message) -> Header:
    header = message["header"]
    data = {pair["key"]: pair["value"][0] for pair in header.get("data", ())}
    frame_id = message.get("frameId") or data.get("frame_id", "")
    return Header(stamp=_time(header["stamp"]), frame_id=frame_id.replace("::", "/"))


def _axes(values: Message, names: str) -> dict[str, float]:
    return {name: float(values.get(name, 0)) for name in names}


def _floats(values: list[float]) -> list[float]:
    return [float(value) for value in values]


def _clock(clock: Message) -> Clock:
    return Clock(clock=_time(clock["sim"]))


def _image(image: Message) -> Image:
    converted = Image(
        header=_header(image),
        width=image["width"],
        height=image["height"],
        step=image["step"],
        encoding={"RGB_INT8": "rgb8"}[image["pixelFormatType"]],
    )
    converted.data.frombytes(pixels(image).tobytes())
    return converted


def _camera_info(info: Message) -> CameraInfo:
    return CameraInfo(
        header=_header(info),
        width=info["width"],
        height=info["height"],
        distortion_model=info["distortion"].get("model", "PLUMB_BOB").lower(),
        d=_floats(info["distortion"]["k"]),
        k=_floats(info["intrinsics"]["k"]),
        r=_floats(info["rectificationMatrix"]),
        p=_floats(info["projection"]["p"]),
    )


def _navsat(fix: Message) -> NavSatFix:
    return NavSatFix(
        header=_header(fix),
        status=NavSatStatus(status=NavSatStatus.STATUS_FIX),
        latitude=float(fix.get("latitudeDeg", 0)),
        longitude=float(fix.get("longitudeDeg", 0)),
        altitude=float(fix.get("altitude", 0)),
    )


def _imu(imu: Message) -> Imu:
    """The world's IMU has no noise, so its covariances are zero."""
    return Imu(
        header=_header(imu),
        orientation=Quaternion(**_axes(imu["orientation"], "xyzw")),
        angular_velocity=Vector3(**_axes(imu["angularVelocity"], "xyz")),
        linear_acceleration=Vector3(**_axes(imu["linearAcceleration"], "xyz")),
    )


CONVERSIONS: dict[tuple[str, str], tuple[type, Callable[[Message], Any]]] = {
    ("gz.msgs.Clock", "rosgraph_msgs/msg/Clock"): (Clock, _clock),
    ("gz.msgs.Image", "sensor_msgs/msg/Image"): (Image, _image),
    ("gz.msgs.CameraInfo", "sensor_msgs/msg/CameraInfo"): (CameraInfo, _camera_info),
    ("gz.msgs.NavSat", "sensor_msgs/msg/NavSatFix"): (NavSatFix, _navsat),
    ("gz.msgs.IMU", "sensor_msgs/msg/Imu"): (Imu, _imu),
}
"""By Gazebo's and ROS's names of a type: the ROS class, and what makes one."""
