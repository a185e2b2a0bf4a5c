"""What telemetry alone says of the view, and how far that can be trusted."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.local_frame import LocalFrame
from mopt_ros.geometry.pose import Pose, rotation_from_angles, rotation_from_vector
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.geometry.terrain import Terrain
from mopt_ros.geometry.uncertainty import (
    SIGMAS_95_LINE,
    SIGMAS_95_PLANE,
    Estimate,
    height_covariance,
)
from mopt_ros.geometry.view import View
from mopt_ros.maps.dem import Dem

# 95% bounds of a consumer drone, for telemetry that states none.
_POSITION_M, _HEIGHT_M, _YAW_DEG, _TILT_DEG = 10.0, 6.0, 14.0, 5.0
# A height above take-off says little about ground that is not the take-off point.
_GROUND_LEVEL_SIGMA_M = 14.0
_UNKNOWN_SLOPE_SIGMA, _DEM_SLOPE_SIGMA = 0.08, 0.01
# Neither a DEM nor level ground knows how tall the clicked thing is.
_OBJECT_HEIGHT_SIGMA_M = 4.0
# A few pixels, for the calibration and the click itself.
_LENS_SIGMA_RAD = 0.003
_STAND_IN_HEIGHT_M = 90.0


@dataclass(frozen=True, eq=False)
class Prior:
    """The view by telemetry. Stand-ins fill what is `missing`, and only a search may use those."""

    view: View
    covariance: Array
    """Of the view's freedoms."""
    missing: tuple[str, ...]
    """Any of "position", "heading", "height", "pitch" and "field of view"."""
    telemetry: Telemetry

    @property
    def sigmas(self) -> Array:
        """The standard deviation of each of the view's freedoms."""
        sigmas: Array = np.sqrt(np.diag(self.covariance))
        return sigmas

    def corrected(self, view: View, map_covariance: Array) -> Prior:
        """About a matched view, and taken to be no surer than a consumer drone's telemetry."""
        sigmas = np.maximum(self.sigmas, _sigmas(Telemetry(), 0, _DEM_SLOPE_SIGMA))
        sigmas[:2] = np.hypot(sigmas[:2], np.sqrt(np.diag(map_covariance)))
        return Prior(view, np.diag(sigmas**2), (), self.telemetry)

    def ray_cast(self, pixel: Array) -> Estimate | None:
        """Where a pixel meets the ground; None for the sky, or when telemetry is missing."""
        point_m = self.view.pixel_to_world(pixel[None])
        if self.missing or np.isnan(point_m).any():
            return None
        spread = self.view.jacobian(pixel[None], point_m)[0]
        surveyed = self.view.terrain.is_surveyed(point_m[0])
        beyond_dem = self.view.terrain.relief is not None and not surveyed
        reach_m = float(np.linalg.norm(point_m[0, :2] - self.view.pose.position_m[:2]))
        sigma_m = math.hypot(_OBJECT_HEIGHT_SIGMA_M, beyond_dem * _UNKNOWN_SLOPE_SIGMA * reach_m)
        estimate = Estimate(point_m[0, :2], spread @ self.covariance @ spread.T)
        lens = (
            np.eye(2)
            * (_LENS_SIGMA_RAD * np.linalg.norm(point_m[0] - self.view.pose.position_m)) ** 2
        )
        return estimate.widened(
            height_covariance(self.view.parallax_per_m(point_m[0]), sigma_m) + lens
        )


@dataclass(frozen=True, eq=False)
class PropagatedPose:
    """The view by an earlier one and the motion since. Its covariance includes the map's error."""

    prior: Prior
    age_s: float | None
    """Of the match that it rests on; None if it rests on telemetry alone."""
    is_close: bool
    """Whether the pictures themselves lead here from a recent match."""

    @property
    def remark(self) -> str:
        """For the reason of a fix."""
        if self.age_s is None:
            return "no recent frame has matched the map"
        return f"carried from a match {self.age_s:.0f} s away"


def prior_from_telemetry(
    telemetry: Telemetry,
    camera: Camera,
    is_calibrated: bool,
    dem: Dem | None,
    map_centre: tuple[float, float],
) -> Prior:
    """Places the frame's camera by its telemetry."""
    lat, lon = (
        map_centre
        if telemetry.lat is None or telemetry.lon is None
        else (telemetry.lat, telemetry.lon)
    )
    local = LocalFrame.near(lat, lon)
    place_m = local.to_local(lat, lon)
    relief = dem.terrain(local, place_m).relief if dem and telemetry.lat is not None else None
    terrain = Terrain(relief, pivot_m=(place_m[0], place_m[1]))
    ground_m = float(terrain.height_m(place_m))

    height_m, level_sigma_m = telemetry.height_m, _GROUND_LEVEL_SIGMA_M
    if (
        telemetry.altitude_m is not None
        and terrain.is_surveyed(place_m)
        and telemetry.altitude_m > ground_m + 1
    ):
        height_m, level_sigma_m = telemetry.altitude_m - ground_m, 0
    if height_m is not None and height_m < 1:
        height_m = None  # Below the take-off point, the height over the ground is anyone's guess.

    known = {
        "position": telemetry.lat, "heading": telemetry.yaw_deg, "height": height_m,
        "pitch": telemetry.pitch_deg, "field of view": is_calibrated or None,
    }  # fmt: skip
    rotation = rotation_from_angles(
        (telemetry.yaw_deg or 0) + local.true_north_deg(lat, lon),
        _stated(telemetry.pitch_deg, -90),
        telemetry.roll_deg or 0,
    )
    pose = Pose(np.append(place_m, ground_m + (height_m or _STAND_IN_HEIGHT_M)), rotation)
    return Prior(
        View(local, camera, pose, terrain),
        np.diag(_sigmas(telemetry, level_sigma_m, slope_sigma(terrain, place_m)) ** 2),
        tuple(name for name, value in known.items() if value is None),
        telemetry,
    )


def _sigmas(telemetry: Telemetry, level_sigma_m: float, slope: float) -> Array:
    position = _stated(telemetry.position_accuracy_m, _POSITION_M) / SIGMAS_95_PLANE
    height = math.hypot(
        _stated(telemetry.height_accuracy_m, _HEIGHT_M) / SIGMAS_95_LINE, level_sigma_m
    )
    tilt = math.radians(_stated(telemetry.tilt_accuracy_deg, _TILT_DEG)) / SIGMAS_95_LINE
    yaw = math.radians(_stated(telemetry.yaw_accuracy_deg, _YAW_DEG)) / SIGMAS_95_LINE
    return np.array([position, position, height, tilt, tilt, yaw, slope, slope])


def settled(view: View, dem: Dem | None) -> View:
    """A view found over level ground anywhere on the map, in its own frame and over the DEM."""
    places_m = np.array([view.pose.position_m[:2], view.terrain.pivot_m])
    lat, lon = view.frame.to_geodetic(places_m).T
    local = LocalFrame.near(lat[0], lon[0])
    below_m, seen_m = local.to_local(lat, lon)
    relief = dem.terrain(local, seen_m).relief if dem else None
    terrain = Terrain(relief, pivot_m=(seen_m[0], seen_m[1]))
    turn_deg = view.frame.true_north_deg(lat[0], lon[0]) - local.true_north_deg(lat[0], lon[0])
    rotation = rotation_from_vector((0, 0, math.radians(turn_deg))) @ view.pose.enu_from_optical
    position_m = np.append(below_m, terrain.height_m(seen_m) + view.pose.position_m[2])
    return View(local, view.camera, Pose(position_m, rotation), terrain)


def slope_sigma(terrain: Terrain, place_m: Array) -> float:
    """How much the ground around a place may slope without the terrain showing it."""
    return _DEM_SLOPE_SIGMA if terrain.is_surveyed(place_m) else _UNKNOWN_SLOPE_SIGMA


def _stated(value: float | None, default: float) -> float:
    return default if value is None else value
