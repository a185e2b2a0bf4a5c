"""Weighs the match, MoPT's answer and the telemetry into one place with an honest error."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mopt_ros.arrays import Array
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.geometry.uncertainty import Estimate
from mopt_ros.locate.mopt import Finding

# Things smaller than this (people, cars, lorries) come and go, whatever the map shows at their place.
MOVABLE_M = 9.0
# Independent estimates lie this far apart in one case of a thousand.
_CONFLICT_SIGMAS = 3.7
_FLOOR_SIGMA_M = 0.6


@dataclass(frozen=True, eq=False)
class Placed:
    """Where the answer is, and the object's (n, 2) outline around it if there is one."""

    estimate: Estimate
    outline_m: Array | None

    def moved_to(self, estimate: Estimate) -> Placed:
        """The same outline about another estimate."""
        shift_m = estimate.place_m - self.estimate.place_m
        return Placed(estimate, None if self.outline_m is None else self.outline_m + shift_m)


def box_centre(outline_m: Array) -> Array:
    """The centre of an outline's north-up box."""
    centre: Array = (outline_m.min(axis=0) + outline_m.max(axis=0)) / 2
    return centre


def place_on_map(
    finding: Finding, around: Estimate, ground_m: Array, lean: Array, spot_only: bool
) -> Placed:
    """The answer in a matched frame. `around` is where the surroundings put the prompt's anchor."""
    spot = _blended(around, finding.spot)
    if finding.roof_m is None or finding.footprint_m is None:
        return Placed(spot, None)
    if np.ptp(finding.roof_m, axis=0).max() < MOVABLE_M or finding.on_map < 0.5:
        return place_by_ray(finding, spot, ground_m, lean, spot_only)
    if spot_only:
        return Placed(spot, finding.footprint_m)
    return Placed(
        Estimate(
            box_centre(finding.footprint_m),
            spot.covariance_m2 + _extent_error(finding, finding.footprint_m),
        ),
        finding.footprint_m,
    )


def place_by_ray(
    finding: Finding, anchor: Estimate, ground_m: Array, lean: Array, spot_only: bool
) -> Placed:
    """The answer from the frame's outline alone, carried along with the prompt's anchor."""
    if finding.roof_m is None or finding.seen_m is None:
        return Placed(anchor, None)
    outline_m = finding.roof_m + anchor.place_m - ground_m[:2]
    if spot_only:
        return Placed(anchor, outline_m)
    return Placed(
        Estimate(box_centre(outline_m), anchor.covariance_m2 + _extent_error(finding, outline_m)),
        outline_m,
    )


def weigh_with_telemetry(match: Estimate, ray: Estimate, told: Telemetry) -> tuple[Estimate, str]:
    """The best of both, and a remark when they conflict. Only accuracies that were stated count."""
    stated = (
        told.position_accuracy_m,
        told.height_accuracy_m,
        told.yaw_accuracy_deg,
        told.tilt_accuracy_deg,
    )
    if match.sigmas_from(ray) < _CONFLICT_SIGMAS:
        return (match if told.position_accuracy_m is None else match.fused(ray)), ""
    gap_m = ray.place_m - match.place_m
    remark = f"the map and the telemetry disagree by {np.linalg.norm(gap_m):.0f} m"
    if None in stated:
        return match, remark
    # Both claim to be right and one is not, so the radius must reach either.
    fused = match.fused(ray)
    farthest_m = max(
        (match.place_m - fused.place_m, ray.place_m - fused.place_m), key=np.linalg.norm
    )
    return fused.widened(np.outer(farthest_m, farthest_m) / 3), remark


def _blended(around: Estimate, spot: Estimate) -> Estimate:
    """Both come from the same pixels, so together they are no surer than either."""
    floor = np.eye(2) * _FLOOR_SIGMA_M**2
    fused = around.widened(floor).fused(spot.widened(floor))
    gap_m = spot.place_m - around.place_m
    return Estimate(fused.place_m, 2 * fused.covariance_m2 + np.outer(gap_m, gap_m) / 8)


def _extent_error(finding: Finding, outline_m: Array) -> Array:
    """An outline that is partly wrong has its centre in the wrong place."""
    error: Array = np.diag((0.3 * (1 - finding.fit) * np.ptp(outline_m, axis=0)) ** 2)
    return error
