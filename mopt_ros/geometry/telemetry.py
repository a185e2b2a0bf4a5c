"""What the aircraft believes about its camera at the moment of one frame."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields

from mopt_ros.errors import InputError

_RANGES = {
    "lat": (-90, 90),
    "lon": (-180, 360),
    "height_m": (-2000, 20_000),
    "altitude_m": (-1000, 20_000),
    "rough_altitude_m": (-1000, 20_000),
    "yaw_deg": (-360, 720),
    "other_yaw_deg": (-360, 720),
    "pitch_deg": (-180, 180),
    "roll_deg": (-360, 360),
    "position_accuracy_m": (0, 100_000),
    "height_accuracy_m": (0, 10_000),
    "yaw_accuracy_deg": (0, 360),
    "tilt_accuracy_deg": (0, 90),
}


@dataclass(frozen=True)
class Telemetry:
    """A camera's reported pose. None, NaN and the position 0, 0 all mean that a value is unknown.

    `height_m` is above take-off and `altitude_m` is in the DEM's datum. Angles are the camera's:
    yaw clockwise from true north, pitch -90 straight down. Accuracies are 95% bounds; without
    one, that of a consumer drone is assumed.
    """

    lat: float | None = None
    lon: float | None = None
    height_m: float | None = None
    altitude_m: float | None = None
    yaw_deg: float | None = None
    pitch_deg: float | None = None
    roll_deg: float | None = None
    position_accuracy_m: float | None = None
    height_accuracy_m: float | None = None
    yaw_accuracy_deg: float | None = None
    tilt_accuracy_deg: float | None = None
    rough_altitude_m: float | None = None
    """An altitude of unsure datum, as DJI's. It only checks `height_m` against the DEM."""
    other_yaw_deg: float | None = None
    """The yaw by another reading, where the gimbal's frame or the airframe puts it in doubt."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value, (low, high) = getattr(self, field.name), _RANGES[field.name]
            if value is not None and math.isnan(value):
                object.__setattr__(self, field.name, None)
            elif value is not None and not low <= value <= high:
                raise InputError(f"{field.name} must lie between {low} and {high}: {value:g}")
        # Receivers without a fix report 0, 0.
        if self.lat is None or self.lon is None or self.lat == self.lon == 0:
            object.__setattr__(self, "lat", None)
            object.__setattr__(self, "lon", None)
