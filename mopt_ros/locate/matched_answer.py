"""Places a prompt in a frame that is matched to the map."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.uncertainty import Estimate, height_covariance
from mopt_ros.grounding.predictor import MoptPredictor
from mopt_ros.locate.answer import Answer
from mopt_ros.locate.fix import Status
from mopt_ros.locate.placement import place_on_map, weigh_with_telemetry
from mopt_ros.locate.prompt import Prompt
from mopt_ros.locate.report import camera_position, placed_fix
from mopt_ros.registration.alignment import Alignment
from mopt_ros.registration.descriptors import FeatureExtractor
from mopt_ros.registration.fit_error import fit_covariance
from mopt_ros.registration.height_sweep import HeightEstimate, estimate_height
from mopt_ros.registration.prior import Prior

# Where the fit is less sure than this, a place rests on the view's reach and not on matches.
_MAX_MATCHED_RADIUS_M = 20.0


def place_by_match(
    predictor: MoptPredictor, extractor: FeatureExtractor, match: Alignment, prior: Prior,
    map_covariance: Array, prompt: Prompt, text: Array | None, ground_m: Array,
) -> Answer:  # fmt: skip
    """The answer for a prompt whose anchor the fitted view puts at `ground_m`."""
    ground = Estimate(ground_m[:2], fit_covariance(match, prompt.anchor, ground_m))
    prediction = predictor.predict(match.view, prompt.point, prompt.box, text, ground)
    rise = HeightEstimate()
    if prompt.box is None:
        is_object = prediction.output.seen_m is not None
        rise = estimate_height(extractor, predictor.rectifier, match, prompt.anchor, is_object)
    if rise.height_m:
        raised = match.view.raised(rise.height_m)
        ground = Estimate(raised.pixel_to_world(prompt.anchor[None])[0, :2], ground.covariance_m2)
        prediction = predictor.predict(raised, prompt.point, prompt.box, text, ground)
    placed = place_on_map(prediction, ground)
    doubt = height_covariance(prediction.mopt_input.parallax_per_m, rise.sigma_m)
    placed = replace(placed, estimate=placed.estimate.widened(doubt))
    estimate, remark, disagreement_m = placed.estimate.widened(map_covariance), "", None
    if ray := prior.ray_cast(prompt.anchor):
        ray_m = match.view.frame.adopted(ray.place_m, prior.view.frame)
        ray = Estimate(
            ray_m + (ground if prompt.is_click else estimate).place_m - ground_m[:2],
            ray.covariance_m2 + placed.extent_error + doubt,
        )
        disagreement_m = float(np.linalg.norm(ray.place_m - estimate.place_m))
        estimate, remark = weigh_with_telemetry(estimate, ray, prior.telemetry)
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
