"""How a fitted view differs from a prior: the prior's probability of it, and the false values."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.view import View
from mopt_ros.registration.alignment import SAME_PLACE_M
from mopt_ros.registration.prior import Prior, consumer_sigmas
from mopt_ros.registration.telemetry_model import MODEL, Value

# Two views that differ by less than this in turn and in the logarithm of scale are one.
_TURN_CELL_RAD, _SCALE_CELL = 0.09, 0.08
# How many separate pitches and zooms a search tries.
_PITCHES = _ZOOMS = 3


@dataclass(frozen=True, eq=False)
class Residuals:
    """A fitted view less the reported one."""

    shift_m: Array
    """East and north."""
    turn_rad: float
    """About the vertical, anticlockwise."""
    height_m: float
    """The fitted height over the ground."""
    reported_height_m: float
    tilt_rad: float
    """The angle between the two directions of the vertical."""
    zoom: float

    @classmethod
    def between(cls, reported: View, fitted: View) -> Residuals:
        """The views may have different local frames."""
        place_m = reported.frame.adopted(fitted.pose.position_m[:2], fitted.frame)
        start, end = reported.pose.enu_from_optical, fitted.pose.enu_from_optical
        turn = end @ start.T
        return cls(
            place_m - reported.pose.position_m[:2],
            math.atan2(turn[1, 0] - turn[0, 1], turn[0, 0] + turn[1, 1]),
            fitted.height_m,
            reported.height_m,
            math.acos(np.clip(start[2] @ end[2], -1, 1)),
            fitted.camera.fx / reported.camera.fx,
        )


def pose_masses(
    prior: Prior, fitted: View, covariance: Array, map_area_m2: float
) -> dict[Value, tuple[float, float]]:
    """For each value, the prior's probability of the fitted one: with it sound, and with it false.

    `covariance` is of the fit and the map.
    """
    found = Residuals.between(prior.view, fitted)
    # Acceptance was fitted with a consumer drone's errors, and is not trusted with smaller ones.
    spread = np.diag(np.maximum(prior.sigmas, consumer_sigmas()) ** 2) + covariance
    tilt_variance = (spread[3, 3] + spread[4, 4]) / 2
    height_gap_m = np.array([found.height_m - found.reported_height_m])
    sound = {
        Value.POSITION: _student(found.shift_m, spread[:2, :2]) * SAME_PLACE_M**2,
        Value.HEADING: _student(np.array([found.turn_rad]), spread[5:6, 5:6]) * _TURN_CELL_RAD,
        Value.HEIGHT: _student(height_gap_m, spread[2:3, 2:3]) * found.height_m * _SCALE_CELL,
        Value.PITCH: _student(np.array([found.tilt_rad / math.sqrt(tilt_variance), 0]), np.eye(2))
        * math.tau,
        Value.ZOOM: float(math.isclose(found.zoom, 1)),
    }
    nearest_m, farthest_m = MODEL.false_position_m
    distance_m = max(float(np.linalg.norm(found.shift_m)), 1)
    nearby = (nearest_m < distance_m < farthest_m) / (
        math.tau * distance_m**2 * math.log(farthest_m / nearest_m)
    )
    anywhere = 1 / map_area_m2
    lowest, highest = MODEL.false_heights
    false = {
        Value.POSITION: SAME_PLACE_M**2
        * (anywhere if Value.POSITION in prior.missing else (nearby + anywhere) / 2),
        Value.HEADING: _TURN_CELL_RAD / math.tau,
        Value.HEIGHT: _SCALE_CELL / math.log(highest / lowest),
        Value.PITCH: 1 / _PITCHES,
        Value.ZOOM: 1 / _ZOOMS,
    }
    masses = {}
    for value in Value:
        odds = prior.fault_odds.get(value, 0)
        chance = 1 if value in prior.missing else odds / (1 + odds)
        masses[value] = (1 - chance) * min(sound[value], 1), chance * min(false[value], 1)
    return masses


def _student(gap: Array, scale: Array) -> float:
    """The density of a t distribution in one or two dimensions."""
    freedom, count = MODEL.degrees_of_freedom, len(gap)
    gain = math.gamma((freedom + count) / 2) / math.gamma(freedom / 2)
    gain /= math.sqrt((freedom * math.pi) ** count * np.linalg.det(scale))
    return float(
        gain * (1 + gap @ np.linalg.solve(scale, gap) / freedom) ** -((freedom + count) / 2)
    )
