"""Which source sends the telemetry, and what its messages do not say."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, fields
from typing import Any

from mopt_ros.errors import InputError
from mopt_ros.geometry.datum import Datum

SOURCES = ("ros", "mavros", "px4", "gazebo", "airsim")
YAW_FRAMES = ("auto", "earth", "vehicle")

_ROS_NAME = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*/?", re.ASCII)


def setting(default: object, description: str, range: tuple[float, float] | None = None) -> Any:  # noqa: A002
    """A dataclass field that is also a ROS parameter. Only numbers have a range."""
    limits = {} if range is None else {"range": (float(range[0]), float(range[1]))}
    return field(default=default, metadata={"description": description, **limits})


@dataclass(frozen=True)
class SourceSettings:
    """The telemetry source's parameters, validated on construction with those of a subclass."""

    source: str = setting("ros", f"Where telemetry comes from: {', '.join(SOURCES)}")
    mount: str = setting(
        "", "A fixed camera's yaw,pitch,roll on the body in degrees; 0,-90,0 looks straight down"
    )
    gimbal_yaw_frame: str = setting(
        "auto", "A MAVLink gimbal's yaw is from north (earth) or the nose (vehicle); auto asks it"
    )
    dem_datum: str = setting(
        "sea_level", "What the DEM's heights are above: sea_level or ellipsoid"
    )
    keep_frames_s: float = setting(
        6.0, "How long a frame can still be named by a prompt's stamp", (0, 600)
    )
    keep_frames_mb: float = setting(
        1200.0, "The most memory that the kept frames may take", (0, 100_000)
    )
    telemetry_timeout_s: float = setting(
        1.0, "Telemetry further than this from a frame is unknown", (0, 60)
    )
    prefix: str = setting(
        "", "What the source's topics lie under, if not /mavros, /fmu or /airsim_node"
    )
    takeoff_altitude_m: float = setting(
        0.0, "For gazebo: the altitude that its GNSS reports on the ground", (-1000, 9000)
    )
    vehicle: str = setting("drone", "For airsim: the vehicle's name in settings.json")
    camera: str = setting("camera", "For airsim: the camera's name in settings.json")
    swap_red_blue: bool = setting(False, "For a camera that labels RGB as BGR, or BGR as RGB")
    position_accuracy_m: float = setting(
        0.0, "The position's 95% radius, if you have measured it; else 0", (0, 10_000)
    )
    height_accuracy_m: float = setting(
        0.0, "The height's 95% bound, if you have measured it; else 0", (0, 10_000)
    )
    yaw_accuracy_deg: float = setting(
        0.0, "The 95% bound of the camera's yaw, if you have measured it; else 0", (0, 180)
    )
    tilt_accuracy_deg: float = setting(
        0.0, "The 95% bound of the camera's tilt, if you have measured it; else 0", (0, 90)
    )

    def __post_init__(self) -> None:
        if self.source not in SOURCES:
            raise InputError(
                f"there is no telemetry source '{self.source}': take one of {', '.join(SOURCES)}"
            )
        if self.gimbal_yaw_frame not in YAW_FRAMES:
            raise InputError(
                f"gimbal_yaw_frame must be one of {', '.join(YAW_FRAMES)}, "
                f"not '{self.gimbal_yaw_frame}'"
            )
        for each in fields(self):
            if limits := each.metadata.get("range"):
                (low, high), value = limits, getattr(self, each.name)
                if not low <= value <= high:
                    raise InputError(f"{each.name} must lie between {low:g} and {high:g}: {value}")
        for name in ("vehicle", "camera", *["prefix"] * bool(self.prefix)):
            if not _ROS_NAME.fullmatch(value := getattr(self, name)):
                raise InputError(
                    f"{name} becomes part of topic names, so it takes letters, digits and _, "
                    f"and no digit first: '{value}'"
                )
        Datum.named(self.dem_datum)
        self.mount_deg()

    def mount_deg(self) -> tuple[float, float, float] | None:
        """The mount's yaw, pitch and roll, if there is one."""
        text = self.mount.strip("[]() \t").replace("\N{MINUS SIGN}", "-")
        if not text:
            return None
        try:
            yaw, pitch, roll = map(float, re.split(r"\s*[,\s]\s*", text))
            if all(abs(angle) <= 360 for angle in (yaw, pitch, roll)):
                return yaw, pitch, roll
        except ValueError:
            pass
        raise InputError(
            f"mount must be yaw,pitch,roll in degrees, such as 0,-90,0, not '{self.mount}'"
        )
