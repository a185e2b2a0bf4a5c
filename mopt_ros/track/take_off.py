"""Learns the take-off point's elevation from the DEM, while the aircraft stands there."""

from __future__ import annotations

import math
from dataclasses import replace

from mopt_ros.geometry.local_frame import LocalFrame, distance_m
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.locate import Frame
from mopt_ros.maps.dem import Dem

# It stands when it keeps this near to a height of 0 and to one place, for this long.
_GROUND_M, _STANDING_M, _STANDING_S = 1.0, 5.0, 2.0
# The 95% bound of a barometer, the DEM, and a launch from a roof or a vehicle.
_ACCURACY_M = 12.0
# An altitude of unknown datum this far from the ground shows a hover beside the take-off's hill.
_ROUGH_M = 60.0
# In a longer gap it may have landed and taken off elsewhere.
_MAX_GAP_S = 60.0


class TakeOff:
    """Turns heights above take-off into altitudes, for telemetry that has none."""

    def __init__(self, dem: Dem | None) -> None:
        self._dem = dem
        self._elevation_m: float | None = None
        self._has_flown = False
        self._standing: tuple[float, float, float] | None = None
        """Since when, and the latitude and longitude."""
        self._last_s = -math.inf

    def observe(self, time_s: float, telemetry: Telemetry) -> None:
        """Takes the next frame's telemetry."""
        lat, lon, height_m = telemetry.lat, telemetry.lon, telemetry.height_m
        if height_m is None:
            return
        if not 0 <= time_s - self._last_s <= _MAX_GAP_S:
            self._elevation_m = self._standing = None
        self._last_s = time_s
        if abs(height_m) >= _GROUND_M:
            self._has_flown, self._standing = True, None
        elif lat is None or lon is None:
            self._standing = None
        elif self._standing is None or distance_m(lat, lon, *self._standing[1:]) > _STANDING_M:
            self._standing = time_s, lat, lon
        elif time_s - self._standing[0] >= _STANDING_S:
            self._stands_on(self._ground_m(lat, lon), telemetry.rough_altitude_m)

    def with_altitude(self, frame: Frame) -> Frame:
        """The frame with an altitude, if it lacks one and the elevation is known."""
        known, elevation_m = frame.telemetry, self._elevation_m
        if elevation_m is None or known.height_m is None or known.altitude_m is not None:
            return frame
        accuracy_m = max(known.height_accuracy_m or 0, _ACCURACY_M)
        altitude_m = elevation_m + known.height_m
        return replace(
            frame, telemetry=replace(known, altitude_m=altitude_m, height_accuracy_m=accuracy_m)
        )

    def _stands_on(self, ground_m: float | None, rough_m: float | None) -> None:
        if ground_m is None or (rough_m is not None and abs(rough_m - ground_m) > _ROUGH_M):
            self._elevation_m = None
        elif not self._has_flown:
            self._elevation_m = ground_m
        elif self._elevation_m is not None and abs(ground_m - self._elevation_m) > _ACCURACY_M / 2:
            # A second take-off, or a hover at the first one's level: nothing tells which.
            self._elevation_m = None

    def _ground_m(self, lat: float, lon: float) -> float | None:
        if self._dem is None:
            return None
        local = LocalFrame.near(lat, lon)
        place_m = local.to_local(lat, lon)
        terrain = self._dem.terrain(local, place_m)
        return float(terrain.height_m(place_m)) if terrain.is_surveyed(place_m) else None
