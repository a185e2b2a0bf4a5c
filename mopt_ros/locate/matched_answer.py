"""Places a prompt in a frame that is matched to the map."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.terrain import Terrain
from mopt_ros.geometry.uncertainty import Estimate, height_covariance
from mopt_ros.grounding.predictor import MoptPredictor, Prediction
from mopt_ros.locate.answer import Answer
from mopt_ros.locate.fix import Status
from mopt_ros.locate.placement import is_movable, place_on_map, weigh_with_telemetry
from mopt_ros.locate.prompt import Prompt
from mopt_ros.locate.report import camera_position, placed_fix, position_of
from mopt_ros.registration.alignment import Alignment
from mopt_ros.registration.descriptors import FeatureExtractor
from mopt_ros.registration.fit_error import fit_covariance
from mopt_ros.registration.heights import HeightEstimate, height_posterior, roof_point_m
from mopt_ros.registration.prior import Prior

# Where the fit is less sure than this, a place rests on the view's reach and not on matches.
_MAX_MATCHED_RADIUS_M = 20.0


def place_by_match(
    predictor: MoptPredictor, extractor: FeatureExtractor, match: Alignment, prior: Prior,
    map_covariance: Array, prompt: Prompt, text: Array | None, ground_m: Array,
) -> Answer:  # fmt: skip
    """The answer for a prompt whose anchor the fitted view puts at `ground_m`."""
    assert predictor.satellite_map
    view, fit_error = match.view, fit_covariance(match, prompt.anchor, ground_m)
    ground = Estimate(ground_m[:2], fit_error)
    heights = height_posterior(
        extractor, predictor.rectifier, predictor.satellite_map, match, prompt.anchor, ground_m
    )
    on_roof_m = roof_point_m(view, ground_m, heights)
    if on_roof_m is not None:
        view = replace(view, terrain=Terrain(level_m=float(on_roof_m[2])))
        ground = Estimate(on_roof_m[:2], fit_error)
    prediction = predictor.predict(view, prompt.point, prompt.box, text, ground)
    rise, doubt = HeightEstimate(), np.zeros((2, 2))
    if heights:
        heights = heights.given(prediction.output.spot, _tallest_m(prediction))
        rise = heights.rise
        doubt = height_covariance(view.parallax_per_m(ground_m), heights.sigma_m)
    placed = place_on_map(prediction, ground, heights)
    estimate, remark, disagreement_m = placed.estimate.widened(map_covariance), "", None
    if ray := prior.ray_cast(prompt.anchor):
        ray_m = match.view.frame.adopted(ray.place_m, prior.view.frame)
        spot_m = heights.point_m[:2] if heights else ground.place_m
        ray = Estimate(
            ray_m + (spot_m if prompt.is_click else estimate.place_m) - ground_m[:2],
            ray.covariance_m2 + placed.extent_error,
        )
        disagreement_m = float(np.linalg.norm(ray.place_m - estimate.place_m))
        estimate, remark = weigh_with_telemetry(estimate, ray, prior.telemetry)
        ray = ray.widened(doubt)
    # The match and the ray share this doubt, so fusing them must not shrink it.
    estimate, placed = estimate.widened(doubt), placed.moved_to(placed.estimate.widened(doubt))
    status = Status.MATCHED
    if ground.radius95_m > _MAX_MATCHED_RADIUS_M:
        status, remark = Status.TELEMETRY, "the frame matches the map, but not near the object"
    elif ground.widened(doubt).radius95_m > _MAX_MATCHED_RADIUS_M:
        status, remark = (
            Status.TELEMETRY,
            "the frame matches the map, but the spot may be high up",
        )
    fix = placed_fix(status, prompt, prediction, placed.moved_to(estimate))
    camera = camera_position(match, map_covariance)
    fix = replace(fix, reason=remark, camera=camera, disagreement_m=disagreement_m)
    # The level that MoPT may have seen has no DEM to give the altitude.
    fix = replace(fix, position=position_of(match.view, estimate))
    prediction = replace(prediction, view=match.view)
    if status is Status.MATCHED:
        return Answer(
            fix,
            prediction,
            placed,
            by_match=True,
            ray=ray,
            telemetry=prior.telemetry,
            rise=rise,
        )
    return Answer(fix, prediction, placed.moved_to(estimate), rise=rise)


def _tallest_m(prediction: Prediction) -> float:
    """The greatest height of a box's centre whose foot the box still holds; 0 for small things."""
    box_m, parallax = prediction.mopt_input.box_m, prediction.mopt_input.parallax_per_m
    if is_movable(prediction):
        return 0
    if box_m is None:
        return math.inf
    return float(np.ptp(box_m @ parallax) / (2 * parallax @ parallax + 1e-9))
