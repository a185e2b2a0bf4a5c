"""The prior of a frame's view: what telemetry alone says, and how far that can be trusted."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.grid import Grid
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
from mopt_ros.registration.telemetry_model import MODEL, Value

OTHER_YAW = "the gimbal's yaw may be in another frame"


@dataclass(frozen=True, eq=False)
class Alternative:
    """Another view that may be the true one, with its odds against the prior's, and why."""

    view: View
    odds: float
    reason: str


@dataclass(frozen=True, eq=False)
class Prior:
    """A view with its errors. Stand-ins fill what is `missing`, and only a search may use those."""

    view: View
    covariance: Array
    """Of the view's degrees of freedom, if no value is false."""
    missing: tuple[Value, ...]
    telemetry: Telemetry
    fault_odds: Mapping[Value, float] = field(default_factory=dict)
    """The odds that each value is false."""
    alternatives: tuple[Alternative, ...] = ()
    remark: str = ""
    """The false values that other frames have shown, and that have been corrected."""
    track_record: float = 0
    """From 0 to 1: how far other frames' matches show that the flight is on this map."""

    @property
    def sigmas(self) -> Array:
        """The standard deviation of each degree of freedom."""
        sigmas: Array = np.sqrt(np.diag(self.covariance))
        return sigmas

    def corrected(self, view: View, map_covariance: Array) -> Prior:
        """A prior about a matched view, no surer than a consumer drone's telemetry."""
        sigmas = consumer_sigmas()
        sigmas[6:] = self.sigmas[6:]
        sigmas[2] = math.hypot(sigmas[2], min(self.sigmas[2], MODEL.ground_level_sigma_m))
        sigmas[:2] = np.hypot(sigmas[:2], np.sqrt(np.diag(map_covariance)))
        return Prior(view, np.diag(sigmas**2), (), self.telemetry)

    def ray_cast(self, pixel: Array) -> Estimate | None:
        """Where a pixel meets the ground if no value is false; None for sky or missing values."""
        point_m = self.view.pixel_to_world(pixel[None])
        if self.missing or np.isnan(point_m).any():
            return None
        jacobian = self.view.jacobian(pixel[None], point_m)[0]
        terrain, ray_m = self.view.terrain, point_m[0] - self.view.pose.position_m
        beyond_dem = terrain.relief is not None and not terrain.is_surveyed(point_m[0])
        rise_m = beyond_dem * MODEL.unknown_slope_sigma * float(np.linalg.norm(ray_m[:2]))
        height = height_covariance(
            self.view.parallax_per_m(point_m[0]), math.hypot(MODEL.object_height_sigma_m, rise_m)
        )
        lens = np.eye(2) * (MODEL.lens_sigma_rad * np.linalg.norm(ray_m)) ** 2
        return Estimate(point_m[0, :2], jacobian @ self.covariance @ jacobian.T + height + lens)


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
    telemetry: Telemetry, camera: Camera, is_calibrated: bool, dem: Dem | None,
    map_centre: tuple[float, float],
) -> Prior:  # fmt: skip
    """Places a camera by its telemetry, over the DEM or over level ground."""
    lat, lon = telemetry.lat, telemetry.lon
    lat, lon = map_centre if lat is None or lon is None else (lat, lon)
    local = LocalFrame.near(lat, lon)
    place_m = local.to_local(lat, lon)
    relief = dem.terrain(local, place_m).relief if dem and telemetry.lat is not None else None
    terrain = Terrain(relief, pivot_m=(place_m[0], place_m[1]))
    ground_m = float(terrain.height_m(place_m))
    height_m, level_sigma_m, other_height_m = _height_over_ground(telemetry, terrain, place_m)

    def view(yaw_deg: float | None, height_m: float | None) -> View:
        rotation = rotation_from_angles(
            (yaw_deg or 0) + local.true_north_deg(lat, lon),
            _stated(telemetry.pitch_deg, -90),
            telemetry.roll_deg or 0,
        )
        position_m = np.append(place_m, ground_m + (height_m or MODEL.stand_in_height_m))
        return View(local, camera, Pose(position_m, rotation), terrain)

    alternatives, even = [], MODEL.contradicted / (1 - MODEL.contradicted)
    if other_height_m is not None:
        reason = f"the two heights put the camera {height_m:.0f} and {other_height_m:.0f} m up"
        alternatives.append(Alternative(view(telemetry.yaw_deg, other_height_m), even, reason))
    if telemetry.yaw_deg is not None and telemetry.other_yaw_deg is not None:
        other = view(telemetry.other_yaw_deg, height_m)
        alternatives.append(Alternative(other, MODEL.other_yaw, OTHER_YAW))
    known = {
        Value.POSITION: telemetry.lat, Value.HEADING: telemetry.yaw_deg, Value.HEIGHT: height_m,
        Value.PITCH: telemetry.pitch_deg, Value.ZOOM: is_calibrated or None,
    }  # fmt: skip
    return Prior(
        view(telemetry.yaw_deg, height_m),
        np.diag(_sigmas(telemetry, level_sigma_m, slope_sigma(terrain, place_m)) ** 2),
        tuple(name for name, value in known.items() if value is None),
        telemetry,
        _fault_odds(telemetry),
        tuple(alternatives),
    )


def _height_over_ground(
    telemetry: Telemetry, terrain: Terrain, place_m: Array
) -> tuple[float | None, float, float | None]:
    """The height, the sigma of the ground's level, and another height that contradicts it."""
    # Below the take-off point, the height over the ground is anyone's guess.
    relative_m = telemetry.height_m if (telemetry.height_m or 0) >= 1 else None
    relief = terrain.relief
    if relief is None or not terrain.is_surveyed(place_m):
        return relative_m, MODEL.ground_level_sigma_m, None
    ground_m = float(terrain.height_m(place_m))
    around = Grid.centred(relief.grid.frame, place_m, 2 * MODEL.take_off_reach_m, 15).centres_m()
    levels_m = terrain.height_m(around) - ground_m
    if telemetry.altitude_m is not None and (height_m := telemetry.altitude_m - ground_m) > 1:
        # The two together give the take-off point's level, which some ground nearby must have.
        gap_m = 0 if relative_m is None else np.abs(height_m - relative_m - levels_m).min()
        return height_m, 0, relative_m if gap_m > 4 * MODEL.take_off_sigma_m else None
    sigma_m = math.hypot(MODEL.take_off_sigma_m, math.sqrt(np.mean(levels_m**2)))
    if telemetry.rough_altitude_m is None or relative_m is None:
        return relative_m, sigma_m, None
    rough_m = telemetry.rough_altitude_m - ground_m
    is_contradicted = rough_m > 1 and abs(rough_m - relative_m) > MODEL.rough_altitude_m
    return relative_m, sigma_m, rough_m if is_contradicted else None


def _fault_odds(telemetry: Telemetry) -> dict[Value, float]:
    stated = {
        Value.POSITION: telemetry.position_accuracy_m, Value.HEADING: telemetry.yaw_accuracy_deg,
        Value.HEIGHT: telemetry.height_accuracy_m, Value.PITCH: telemetry.tilt_accuracy_deg,
    }  # fmt: skip
    return {
        value: (MODEL.false_heading if value is Value.HEADING else MODEL.false_other)
        * (1 if stated.get(value) is None else MODEL.false_if_stated)
        for value in Value
    }


def consumer_sigmas() -> Array:
    """The errors of a consumer drone's view over a DEM."""
    return _sigmas(Telemetry(), 0, MODEL.dem_slope_sigma)


def _sigmas(telemetry: Telemetry, level_sigma_m: float, slope: float) -> Array:
    position = _stated(telemetry.position_accuracy_m, MODEL.position_m) / SIGMAS_95_PLANE
    height = _stated(telemetry.height_accuracy_m, MODEL.height_m) / SIGMAS_95_LINE
    tilt = math.radians(_stated(telemetry.tilt_accuracy_deg, MODEL.tilt_deg)) / SIGMAS_95_LINE
    yaw = math.radians(_stated(telemetry.yaw_accuracy_deg, MODEL.yaw_deg)) / SIGMAS_95_LINE
    height = math.hypot(height, level_sigma_m)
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
    return MODEL.dem_slope_sigma if terrain.is_surveyed(place_m) else MODEL.unknown_slope_sigma


def _stated(value: float | None, default: float) -> float:
    return default if value is None else value
