"""The topics of each source, and the reader of each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from mopt_ros.sources import readers
from mopt_ros.sources.sample import TelemetrySample
from mopt_ros.sources.settings import SourceSettings

_NAVSAT, _IMU = "sensor_msgs/msg/NavSatFix", "sensor_msgs/msg/Imu"
_FLOAT = "std_msgs/msg/Float64"
_PREFIXES = {"mavros": "/mavros", "px4": "/fmu", "airsim": "/airsim_node"}


@dataclass(frozen=True)
class Input:
    """A topic to subscribe to. Inputs whose names agree up to a slash are alternatives."""

    name: str
    type: str
    topic: str
    read: Callable[[Any], TelemetrySample] | None = field(default=None, compare=False, repr=False)
    """Converts a message to a sample. None for the image and the CameraInfo."""
    stamped: bool = True
    """False if the messages have no stamp, or one that cannot be relied on."""

    @property
    def role(self) -> str:
        """The name that it shares with its alternatives."""
        return self.name.partition("/")[0]


def inputs_of(settings: SourceSettings) -> tuple[Input, ...]:
    """What to subscribe to. Relative topics lie under the node's namespace."""
    prefix = "/" + (settings.prefix or _PREFIXES.get(settings.source, "")).strip("/")
    image, camera_info = "image", "camera_info"
    if settings.source == "mavros":
        telemetry = _mavros(prefix)
    elif settings.source == "px4":
        telemetry = _px4(f"{prefix}/out")
    elif settings.source == "gazebo":
        read = partial(readers.gazebo_position, takeoff_altitude_m=settings.takeoff_altitude_m)
        telemetry = [
            Input("position", _NAVSAT, "position", read),
            Input("attitude", _IMU, "attitude", readers.body_attitude),
        ]
    elif settings.source == "airsim":
        vehicle = f"{prefix}/{settings.vehicle.strip('/')}"
        image = f"{vehicle}/{settings.camera.strip('/')}/Scene"
        camera_info = f"{image}/camera_info"
        odometry = "nav_msgs/msg/Odometry"
        telemetry = [
            Input("position", _NAVSAT, f"{vehicle}/global_gps", readers.airsim_position),
            Input("attitude", odometry, f"{vehicle}/odom_local_ned", readers.airsim_odometry),
        ]
    else:
        telemetry = [
            Input("position", _NAVSAT, "position", readers.ros_position),
            Input("attitude", _IMU, "attitude", readers.ros_attitude),
            Input("height", _FLOAT, "height", readers.ros_height, stamped=False),
        ]
    return (
        Input("image", "sensor_msgs/msg/Image", image),
        Input("image/compressed", "sensor_msgs/msg/CompressedImage", f"{image}/compressed"),
        Input("camera_info", "sensor_msgs/msg/CameraInfo", camera_info),
        # Beside a fixed camera, a gimbal carries some other one.
        *(each for each in telemetry if each.name != "gimbal" or not settings.mount_deg()),
    )


def _mavros(prefix: str) -> list[Input]:
    fused = f"{prefix}/global_position"
    return [
        Input("position", _NAVSAT, f"{fused}/global", readers.mavros_position),
        Input("attitude", _IMU, f"{prefix}/imu/data", readers.body_attitude),
        Input("height", _FLOAT, f"{fused}/rel_alt", readers.ros_height, stamped=False),
        Input(
            "gimbal",
            "mavros_msgs/msg/GimbalDeviceAttitudeStatus",
            f"{prefix}/gimbal_control/device/attitude_status",
            readers.mavros_gimbal,
            stamped=False,  # MAVROS adds the autopilot's boot time to the gimbal's own uptime
        ),
    ]


def _px4(prefix: str) -> list[Input]:
    # A topic's name ends in its message's version, unless that is 0, and PX4 sends only one.
    table = (
        ("position", "VehicleGlobalPosition", "vehicle_global_position", readers.px4_position, 0),
        ("attitude", "VehicleAttitude", "vehicle_attitude", readers.px4_attitude, 0),
        ("height", "VehicleLocalPosition", "vehicle_local_position", readers.px4_height, 1),
        ("home", "HomePosition", "home_position", readers.px4_home, 2),
        ("gimbal", "GimbalDeviceAttitudeStatus", "gimbal_device_attitude_status",
         readers.px4_gimbal, 0),
    )  # fmt: skip
    return [
        Input(
            f"{name}/v{version}" if version else name,
            f"px4_msgs/msg/{message}",
            f"{prefix}/{topic}_v{version}" if version else f"{prefix}/{topic}",
            read,
        )
        for name, message, topic, read, newest in table
        for version in range(newest + 1)
    ]
