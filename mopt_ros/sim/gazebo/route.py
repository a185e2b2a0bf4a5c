"""The closed path that the simulated drone flies, as stretches of constant velocity."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.errors import InputError
from mopt_ros.files.table import read_table
from mopt_ros.geometry.local_frame import LocalFrame, distance_m
from mopt_ros.geometry.telemetry import Telemetry

STEP_MS = 20
"""Gazebo's physics step. Stretches last whole steps, so that their lengths add up exactly."""

MAX_WAYPOINTS = 2000
# Gazebo's ground is a plane, which at this distance from its origin stands 0.5 m above the Earth.
MAX_REACH_M = 2500
_HEIGHTS_M = (2, 1000)
_SPEEDS_M_S = (0.1, 50)
_TURN_DEG_S = 30.0
_SQUARE_RADIUS_M, _SQUARE_HEIGHT_M, _LEAST_SCALE = 70.0, 90.0, 0.2


@dataclass(frozen=True)
class Waypoint:
    """A point of the route, in metres east, north and up.

    `yaw_deg` is the heading on the way to the next waypoint; without it, the direction of travel.
    """

    position_m: tuple[float, float, float]
    yaw_deg: float | None = None


@dataclass(frozen=True)
class Stretch:
    """A part of the route that is flown at constant velocity.

    `velocity` is east, north and up in m/s, then the turn in rad/s, anticlockwise.
    """

    duration_ms: int
    velocity: tuple[float, ...]


@dataclass(frozen=True)
class Route:
    """A closed path through waypoints, at one speed.

    The drone turns on the spot at each waypoint, and after the last returns to the first.
    """

    frame: LocalFrame
    waypoints: tuple[Waypoint, ...]
    speed_m_s: float = 5.0

    def __post_init__(self) -> None:
        low, high = _SPEEDS_M_S
        if not low <= self.speed_m_s <= high:
            raise InputError(f"the speed must lie between {low} and {high} m/s: {self.speed_m_s:g}")

    @classmethod
    def around(cls, frame: LocalFrame, map_width_m: float = math.inf) -> Route:
        """A square about the frame's origin, set askew. Smaller and lower over a small map."""
        scale = min(1, max(map_width_m / (4 * _SQUARE_RADIUS_M), _LEAST_SCALE))
        bearings = np.radians([20, 110, 200, 290])
        corners = scale * _SQUARE_RADIUS_M * np.column_stack([np.sin(bearings), np.cos(bearings)])
        height_m = scale * _SQUARE_HEIGHT_M
        return cls(frame, tuple(Waypoint((x, y, height_m)) for x, y in corners.tolist()))

    @classmethod
    def read(cls, path: Path, frame: LocalFrame | None = None) -> Route:
        """A table of lat, lon, height_m and, optionally, yaw_deg; in a frame about its middle."""
        rows = read_table(path, ("lat", "lon", "height_m"))
        if not 0 < len(rows) <= MAX_WAYPOINTS:
            raise InputError(f"{path} has {len(rows)} waypoints: give 1 to {MAX_WAYPOINTS}")
        places, headings = [], []
        for row in rows:
            place, yaw_deg = row.numbers("lat", "lon", "height_m"), row.number("yaw_deg")
            try:
                places.append(_checked(place, yaw_deg))
            except InputError as error:
                raise InputError(f"{row.where}: {error}") from None
            headings.append(yaw_deg)
        lat, lon, height_m = np.array(places).T
        if frame is None:
            east_deg = (lon - lon[0] + 180) % 360 - 180
            middle_lon = (lon[0] + (east_deg.min() + east_deg.max()) / 2 + 180) % 360 - 180
            frame = LocalFrame(float(lat.min() + lat.max()) / 2, float(middle_lon))
        reach_m = max(distance_m(frame.lat, frame.lon, *place[:2]) for place in places)
        if reach_m > MAX_REACH_M:
            raise InputError(
                f"{path} leads {reach_m / 1000:.1f} km from the world's middle at "
                f"{frame.lat:.4f}, {frame.lon:.4f}: the limit is {MAX_REACH_M / 1000} km"
            )
        positions = np.column_stack([frame.to_local(lat, lon), height_m]).tolist()
        return cls(frame, tuple(map(Waypoint, map(tuple, positions), headings)))

    @property
    def positions_m(self) -> Array:
        """(n, 3) east, north and height above the ground."""
        return np.array([waypoint.position_m for waypoint in self.waypoints])

    def headings_deg(self) -> list[float]:
        """The heading on leaving each waypoint. A climb keeps the one before."""
        headings = [0.0]
        for waypoint, (east, north, _) in zip(self.waypoints, self._legs_m(), strict=True):
            if waypoint.yaw_deg is not None:
                headings.append(waypoint.yaw_deg)
            elif math.hypot(east, north) > 0.5:
                headings.append(math.degrees(math.atan2(east, north)))
            else:
                headings.append(headings[-1])
        return headings[1:]

    def stretches(self) -> list[Stretch]:
        """One lap: each leg, followed by the shorter turn onto the next."""
        headings = np.array(self.headings_deg())
        turns_deg = (np.roll(headings, -1) - headings + 180) % 360 - 180
        moves = []
        for leg_m, turn_deg in zip(self._legs_m(), turns_deg, strict=True):
            moves.append((np.append(leg_m, 0), math.hypot(*leg_m) / self.speed_m_s))
            moves.append((np.radians([0, 0, 0, -turn_deg]), abs(turn_deg) / _TURN_DEG_S))
        timed = ((move, STEP_MS * math.ceil(time_s * 1000 / STEP_MS)) for move, time_s in moves)
        return [Stretch(ms, tuple((move * 1000 / ms).tolist())) for move, ms in timed if ms]

    def _legs_m(self) -> Array:
        legs: Array = np.roll(self.positions_m, -1, axis=0) - self.positions_m
        return legs


def _checked(place: tuple[float, ...] | None, yaw_deg: float | None) -> tuple[float, ...]:
    if place is None:
        raise InputError("lat, lon and height_m are missing")
    Telemetry(lat=place[0], lon=place[1], yaw_deg=yaw_deg)  # refuses what is out of range
    low, high = _HEIGHTS_M
    if not low <= place[2] <= high:
        raise InputError(f"height_m must lie between {low} and {high}: {place[2]:g}")
    return place
