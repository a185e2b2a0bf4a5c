"""Fuses the match, MoPT's output and the telemetry into one position with a covariance."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.boxes import extent_m
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.geometry.uncertainty import Estimate, height_covariance
from mopt_ros.grounding.predictor import Prediction
from mopt_ros.registration.heights import HeightPosterior

# Smaller things (people, cars, vans) come and go, whatever the map shows at their place.
MOVABLE_M = 9.0
# Independent estimates lie this far apart in one case of a thousand.
_CONFLICT_SIGMAS = 3.7
# Before MoPT has looked, a spot is known only to lie at some height over the fitted ground.
_GROUND_SIGMA_M, _HEIGHT_SIGMA_M = 0.6, 4.0
# What MoPT leaves of the doubt about that height, at the least.
_LEAST_HEIGHT_SIGMA_M = 1.0


@dataclass(frozen=True, eq=False)
class Placement:
    """Where the answer is, and the object's (n, 2) outline around it if there is one."""

    estimate: Estimate
    outline_m: Array | None
    extent_error: Array = field(default_factory=lambda: np.zeros((2, 2)))
    """The part of the covariance that comes from doubt about the outline."""

    def moved_to(self, estimate: Estimate) -> Placement:
        """The same outline about another estimate."""
        shift_m = estimate.place_m - self.estimate.place_m
        outline_m = None if self.outline_m is None else self.outline_m + shift_m
        return replace(self, estimate=estimate, outline_m=outline_m)


def place_on_map(
    prediction: Prediction, ground: Estimate, heights: HeightPosterior | None
) -> Placement:
    """The answer in a matched frame. `ground` is where the fitted view puts the prompt's anchor.

    With `heights`, the doubt about the anchor's height is left for the caller to add.
    """
    output = prediction.output
    spot = _spot(prediction, ground)
    if heights:
        spot = _at_height(spot, heights, ground)
    if output.seen_m is None or output.footprint_m is None or extent_m(output.seen_m) < MOVABLE_M:
        return place_by_ray(prediction, spot)
    if output.on_map < 0.5:
        return place_by_ray(
            prediction,
            spot if prediction.is_click else Estimate(ground.place_m, spot.covariance_m2),
        )
    return _answer(prediction, spot, output.footprint_m)


def is_movable(prediction: Prediction) -> bool:
    """Whether the prompt's box, or the object that MoPT sees, is as small as a car."""
    outlines_m = (prediction.mopt_input.box_m, prediction.output.seen_m)
    return any(one is not None and extent_m(one) < MOVABLE_M for one in outlines_m)


def place_by_ray(prediction: Prediction, anchor: Estimate) -> Placement:
    """The answer from the frame's outline alone, carried along with the prompt's anchor."""
    seen_m, roof_m, box_m = (
        prediction.output.seen_m,
        prediction.output.roof_m,
        prediction.mopt_input.box_m,
    )
    shift_m = anchor.place_m - prediction.ground_m[:2]
    if seen_m is None or roof_m is None:
        return (
            Placement(anchor, None)
            if box_m is None
            else _answer(prediction, anchor, box_m + shift_m)
        )
    if box_m is not None and extent_m(box_m) < MOVABLE_M:
        # The box gives the place of so small a thing more exactly than MoPT's cells do.
        return _answer(prediction, anchor, roof_m - _centre(roof_m) + box_m.mean(axis=0) + shift_m)
    # The roof, brought down to the foot of the wall that faces the camera.
    away = prediction.mopt_input.parallax_per_m / (
        np.linalg.norm(prediction.mopt_input.parallax_per_m) + 0.05
    )
    return _answer(
        prediction,
        anchor,
        roof_m - away * max((roof_m @ away).min() - (seen_m @ away).min(), 0) + shift_m,
    )


def weigh_with_telemetry(
    match: Estimate, ray: Estimate, telemetry: Telemetry
) -> tuple[Estimate, str]:
    """Fuses the two, with a remark if they conflict. Only accuracies that were stated count."""
    if match.sigmas_from(ray) < _CONFLICT_SIGMAS:
        return (match if telemetry.position_accuracy_m is None else match.fused(ray)), ""
    remark = (
        f"the map and the telemetry disagree by {np.linalg.norm(ray.place_m - match.place_m):.0f} m"
    )
    if None in (
        telemetry.position_accuracy_m,
        telemetry.height_accuracy_m,
        telemetry.yaw_accuracy_deg,
        telemetry.tilt_accuracy_deg,
    ):
        return match, remark
    # Both claim to be right and one is not, so the radius must reach either.
    fused = match.fused(ray)
    gaps_m = np.array([match.place_m, ray.place_m]) - fused.place_m
    farthest_m = gaps_m[np.linalg.norm(gaps_m, axis=1).argmax()]
    return fused.widened(np.outer(farthest_m, farthest_m) / 3), remark


def _answer(prediction: Prediction, anchor: Estimate, outline_m: Array) -> Placement:
    """A click is answered with its very spot, and any other prompt with the object's centre."""
    if prediction.is_click:
        return Placement(anchor, outline_m)
    # An outline that is partly wrong has its centre in the wrong place.
    error = np.diag((0.3 * (1 - prediction.output.fit) * np.ptp(outline_m, axis=0)) ** 2)
    return Placement(Estimate(_centre(outline_m), anchor.covariance_m2 + error), outline_m, error)


def _centre(outline_m: Array) -> Array:
    centre: Array = (outline_m.min(axis=0) + outline_m.max(axis=0)) / 2
    return centre


def _spot(prediction: Prediction, ground: Estimate) -> Estimate:
    """MoPT's place for the anchor, held near the ray. They share their pixels, so errors add."""
    seen, parallax_per_m = prediction.output.spot, prediction.mopt_input.parallax_per_m
    ray = ground.widened(
        np.eye(2) * _GROUND_SIGMA_M**2 + height_covariance(parallax_per_m, _HEIGHT_SIGMA_M)
    )
    place_m = ray.fused(seen.widened(seen.covariance_m2 / 2)).place_m
    gap_m = seen.place_m - place_m
    doubt = np.outer(gap_m, gap_m) / 4 + height_covariance(parallax_per_m, _LEAST_HEIGHT_SIGMA_M)
    return Estimate(place_m, ground.covariance_m2 + seen.covariance_m2 + doubt)


def _at_height(spot: Estimate, heights: HeightPosterior, ground: Estimate) -> Estimate:
    """MoPT's spot, moved along the ray to the stereo's. Within a cell, MoPT's is the finer."""
    strips = heights.strips
    outwards = strips.view.parallax_per_m(strips.ground_m) / strips.parallax
    gap_m = float((heights.point_m[:2] - spot.place_m) @ outwards)
    share = -np.expm1(-((gap_m / strips.cell_m) ** 2))
    across = np.eye(2) - np.outer(outwards, outwards)
    own_error = across @ (spot.covariance_m2 - ground.covariance_m2) @ across
    return Estimate(spot.place_m + share * gap_m * outwards, ground.covariance_m2 + own_error)
