"""A circular flight over the town, with a consumer drone's telemetry errors."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.pose import Pose, rotation_from_angles
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.sim.town.generator import Town

_SPEED_M_S = 5.0
_HFOV_DEG = 70.0
# Looking this far inside the track keeps the middle of the town in view.
_INWARD_DEG = 65.0
# East, north and height in metres, then yaw, pitch and roll in degrees.
_DRIFT = np.array([0.7, 0.7, 0.4, 0.5, 0.3, 0.3])


@dataclass(frozen=True, eq=False)
class Flight:
    """A flight in a circle about the town's centre. `seed` sets start, direction and errors."""

    town: Town
    seed: int = 0
    height_m: float = 90
    pitch_deg: float = -60

    @property
    def camera(self) -> Camera:
        """A 1280x720 pinhole."""
        return Camera.from_hfov(1280, 720, _HFOV_DEG)

    @property
    def period_s(self) -> float:
        """The time of one lap."""
        return math.tau * self._radius_m / _SPEED_M_S

    def pose(self, time_s: float) -> Pose:
        """The camera's true pose."""
        state = self._state(time_s)
        return Pose(state[:3], rotation_from_angles(*state[3:]))

    def telemetry(self, time_s: float) -> Telemetry:
        """The pose with a fixed bias and a slow drift on every value."""
        bias, period_s, phase = self._errors
        drift = _DRIFT * np.sin(math.tau * time_s / period_s + phase).mean(axis=0)
        state = self._state(time_s) + bias + drift
        lat, lon = self.town.frame.to_geodetic(state[:2]).tolist()
        height_m, yaw_deg, pitch_deg, roll_deg = state[2:].tolist()
        return Telemetry(
            lat=lat,
            lon=lon,
            height_m=height_m,
            yaw_deg=(yaw_deg - self.town.frame.true_north_deg(lat, lon)) % 360,
            pitch_deg=pitch_deg,
            roll_deg=roll_deg,
        )

    @property
    def _radius_m(self) -> float:
        return 0.14 * self.town.size_m

    def _state(self, time_s: float) -> Array:
        """Position and angles, in the order of `_DRIFT`."""
        start_rad, sense = self._route
        lap_rad = math.tau * time_s / self.period_s
        bearing = start_rad + sense * lap_rad
        # The sway repeats a whole number of times a lap, which closes the loop.
        return np.array(
            [
                self._radius_m * math.sin(bearing),
                self._radius_m * math.cos(bearing),
                self.height_m * (1 + 0.01 * math.sin(3 * lap_rad)),
                math.degrees(bearing) + sense * (90 + _INWARD_DEG) + 6 * math.sin(2 * lap_rad),
                self.pitch_deg + 0.5 * math.sin(7 * lap_rad),
                0.5 * math.sin(11 * lap_rad),
            ]
        )

    @cached_property
    def _route(self) -> tuple[float, int]:
        rng = np.random.default_rng([self.seed, 6])
        return rng.uniform(0, math.tau), int(rng.choice((-1, 1)))

    @cached_property
    def _errors(self) -> tuple[Array, Array, Array]:
        """Each value's bias, and the periods and phases of its two waves of drift."""
        rng = np.random.default_rng([self.seed, 7])
        gnss_m, direction = rng.uniform(2.5, 3.5), rng.uniform(0, math.tau)
        others = rng.uniform((2, 5.5, 0.6, 0.3), (3, 7.5, 1.2, 0.8)) * rng.choice((-1, 1), 4)
        bias = np.array([gnss_m * math.sin(direction), gnss_m * math.cos(direction), *others])
        return bias, rng.uniform(25, 120, (2, 6)), rng.uniform(0, math.tau, (2, 6))
