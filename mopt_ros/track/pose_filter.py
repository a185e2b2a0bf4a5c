"""Carries the last match to frames that have none: by the picture's motion, or by telemetry."""

from __future__ import annotations

import copy
import math
from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.pose import Pose
from mopt_ros.geometry.rectify import MAX_MATCHED_PARALLAX, footprint
from mopt_ros.geometry.view import DEGREES_OF_FREEDOM, View
from mopt_ros.locate import Alignment, Prior, PropagatedPose
from mopt_ros.track.moment import Moment

CLOSE_S = 3.0
"""For this long, a match that the picture's motion carries still counts as one."""
# Telemetry's errors are taken to renew themselves in this time, or this much turning.
_RENEWAL_S, _RENEWAL_RAD = 120.0, 4.0
_CORRECTIONS = 8
# What the picture's motion adds to the error, as shares of the range: for each radian that the
# picture has moved, and for the square root of each second.
_DRIFT_PER_RAD, _DRIFT_PER_ROOT_S = 0.06, 0.002
_MAX_DRIFT_M = 60.0
_SPOTS = np.stack(np.meshgrid([0.1, 0.5, 0.9], [0.1, 0.4, 0.7, 0.95]), axis=-1).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class _Anchor:
    """A frame whose view is known. `matched_s` is the time of the match that this rests on."""

    moment: Moment
    prior: Prior
    matched_s: float | None

    @cached_property
    def plane(self) -> tuple[Array, Array] | None:
        """A point on the ground in view, from the camera, and the ground's normal."""
        points_m = footprint(self.prior.view) - self.prior.view.pose.position_m
        if len(points_m) < 3:
            return None
        middle_m = points_m.mean(axis=0)
        return middle_m, np.linalg.svd(points_m - middle_m, full_matrices=False)[2][2]


class PoseFilter:
    """`map_covariance` is the covariance of the map's own georeference."""

    def __init__(self, map_covariance: Array) -> None:
        self._map_covariance = np.zeros((DEGREES_OF_FREEDOM, DEGREES_OF_FREEDOM))
        self._map_covariance[:2, :2] = map_covariance
        self._match: _Anchor | None = None
        self._last_telemetry: _Anchor | None = None
        """The newest frame with whole telemetry, for when that stops."""
        self._corrected: _Anchor | None = None
        self._corrections: deque[Array] = deque(maxlen=_CORRECTIONS)

    def copy(self) -> PoseFilter:
        """An independent copy."""
        other = copy.copy(self)
        other._corrections = self._corrections.copy()
        return other

    def forget_corrections(self) -> None:
        """For when the telemetry's faults have changed, and its errors with them."""
        self._corrected = self._last_telemetry = None
        self._corrections.clear()

    def matched(self, moment: Moment, match: Alignment) -> None:
        """Takes a frame's match, unless a later frame's is known."""
        if self._match and moment.time_s <= self._match.moment.time_s:
            return
        prior = Prior(
            match.view, match.covariance + self._map_covariance, (), moment.prior.telemetry
        )
        self._match = _Anchor(moment, prior, moment.time_s)
        if not moment.prior.missing:
            self._corrected = self._match
            self._corrections.append(_step(moment.prior.view, match.view))

    def carry(self, moment: Moment) -> PropagatedPose | None:
        """The best view of a frame without matching it; None if nothing says where it is."""
        match = self._match
        if match and abs(moment.time_s - match.moment.time_s) <= CLOSE_S:
            prior = _by_motion(match, moment)
            if prior:
                return PropagatedPose(prior, _age_s(moment, match), is_close=True)
        if not moment.prior.missing:
            matched_s = self._corrected.matched_s if self._corrected else None
            telemetry = _Anchor(moment, self._by_telemetry(moment), matched_s)
            if self._last_telemetry is None or moment.time_s > self._last_telemetry.moment.time_s:
                self._last_telemetry = telemetry
            return PropagatedPose(telemetry.prior, _age_s(moment, telemetry), is_close=False)
        ways = [
            PropagatedPose(prior, _age_s(moment, anchor), is_close=False)
            for anchor in (match, self._last_telemetry)
            if anchor and (prior := _by_motion(anchor, moment))
        ]
        return min(ways, key=lambda way: way.prior.covariance[0, 0], default=None)

    def _by_telemetry(self, moment: Moment) -> Prior:
        """Corrected as the last matches would have it, less and less as they grow old."""
        telemetry, anchor = moment.prior, self._corrected
        if anchor is None:
            return telemetry
        turned = _step(anchor.moment.prior.view, telemetry.view)[3:6]
        kept = math.exp(
            -abs(moment.time_s - anchor.moment.time_s) / _RENEWAL_S
            - np.linalg.norm(turned) / _RENEWAL_RAD
        )
        steps = np.array(self._corrections)
        step = steps.mean(axis=0)
        # Until several matches show how steady the errors are, they may not be steady at all.
        scatter = ((steps - step).T @ (steps - step) + telemetry.covariance / len(steps)) / len(
            steps
        )
        # Telemetry that was found far off may be as far off again.
        renewed = np.maximum(telemetry.covariance, np.diag(step**2))
        covariance = kept**2 * (anchor.prior.covariance + scatter) + (1 - kept**2) * renewed
        return replace(telemetry, view=telemetry.view.moved(kept * step), covariance=covariance)


def _age_s(moment: Moment, anchor: _Anchor) -> float | None:
    return None if anchor.matched_s is None else abs(moment.time_s - anchor.matched_s)


def _step(start: View, end: View) -> Array:
    """What `View.moved` needs to get from one to the other."""
    first_m, last_m = start.pose.position_m, end.pose.position_m
    rise_m = last_m[2] - end.terrain.height_m(last_m) - first_m[2] + start.terrain.height_m(first_m)
    return np.concatenate([
        start.frame.adopted(last_m[:2], end.frame) - first_m[:2],
        [rise_m],
        cv2.Rodrigues(end.pose.enu_from_optical @ start.pose.enu_from_optical.T)[0].ravel(),
        np.subtract(end.terrain.slope, start.terrain.slope),
    ])  # fmt: skip


def _by_motion(anchor: _Anchor, moment: Moment) -> Prior | None:
    """The pose that sees the anchor's ground where the chain of frames has moved it."""
    if moment.link is anchor.moment.link:
        return anchor.prior
    homography = moment.link.homography_to(anchor.moment.link)
    if homography is None or anchor.plane is None:
        return None
    view, camera, (middle_m, normal) = anchor.prior.view, moment.camera, anchor.plane
    rays = camera.pixel_to_ray(_SPOTS * (camera.width, camera.height))
    # The chain is of the reported lens, which a match may have found to be zoomed.
    zoom = view.camera.fx / anchor.moment.camera.fx
    unzoom = np.diag([1 / zoom, 1 / zoom, 1])
    directions = rays @ (view.pose.enu_from_optical @ unzoom @ homography).T
    rays, camera = rays @ unzoom, camera.zoomed(zoom)
    reaches = (middle_m @ normal) / (directions @ normal)
    # A homography of determinant 1 keeps depths about as they are, so this leaves out the horizon.
    ground = (reaches > 0) & (reaches < 2 * MAX_MATCHED_PARALLAX * abs(middle_m @ normal))
    if ground.sum() < 6:
        return None
    points_m = directions[ground] * reaches[ground, None]
    solved, turn, shift = cv2.solvePnP(
        points_m, rays[ground, :2].copy(), np.eye(3), np.zeros(4), flags=cv2.SOLVEPNP_SQPNP
    )
    drift = math.hypot(
        _DRIFT_PER_RAD * (moment.link.travel - anchor.moment.link.travel),
        _DRIFT_PER_ROOT_S * math.sqrt(abs(moment.time_s - anchor.moment.time_s)),
    )
    drift_m = drift * float(np.linalg.norm(middle_m))
    if not solved or drift_m > _MAX_DRIFT_M:
        return None
    rotation = cv2.Rodrigues(turn)[0].T
    moved_m = -rotation @ shift.ravel()
    # An error in the anchor's heading or height grows with the way flown.
    lever = np.eye(DEGREES_OF_FREEDOM)
    lever[:2, 5], lever[:2, 2] = (-moved_m[1], moved_m[0]), moved_m[:2] / -middle_m[2]
    covariance = lever @ anchor.prior.covariance @ lever.T
    covariance += np.diag([drift_m**2] * 3 + [0, 0, drift**2 / 4, 0, 0])
    pose = Pose(view.pose.position_m + moved_m, rotation)
    return Prior(replace(view, camera=camera, pose=pose), covariance, (), moment.prior.telemetry)
