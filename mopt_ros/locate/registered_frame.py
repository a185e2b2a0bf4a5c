"""Answers points and boxes in one frame, once its registration has been tried."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.rectify import MAX_MATCHED_PARALLAX
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.geometry.uncertainty import Estimate, height_covariance
from mopt_ros.geometry.view import View
from mopt_ros.grounding.predictor import MoptPredictor, Prediction
from mopt_ros.locate.fix import Fix, Status
from mopt_ros.locate.placement import Placement, place_by_ray, place_on_map, weigh_with_telemetry
from mopt_ros.locate.prompt import Prompt
from mopt_ros.locate.report import camera_position, placed_fix
from mopt_ros.registration.alignment import Alignment
from mopt_ros.registration.descriptors import FeatureExtractor
from mopt_ros.registration.evidence import Unmatched
from mopt_ros.registration.fit_error import fit_covariance
from mopt_ros.registration.height_sweep import HeightEstimate, estimate_height
from mopt_ros.registration.prior import Prior, PropagatedPose

# Where the fit is less sure than this, a place rests on the view's reach and not on matches.
_MAX_MATCHED_RADIUS_M = 20.0


@dataclass(frozen=True, eq=False)
class Answer:
    """A fix, and what a later view needs to improve on it."""

    fix: Fix
    prediction: Prediction | None = None
    placed: Placement | None = None
    """If `by_match`, this has neither the map's error nor the telemetry in it."""
    by_match: bool = False
    ray: Estimate | None = None
    """The telemetry's own place for the same answer."""
    telemetry: Telemetry = field(default_factory=Telemetry)
    rise: HeightEstimate = field(default_factory=HeightEstimate)


@dataclass(frozen=True, eq=False)
class RegisteredFrame:
    """A frame and the outcome of its registration. `map_covariance` is the map's own error."""

    predictor: MoptPredictor
    extractor: FeatureExtractor
    prior: Prior
    match: Alignment | Unmatched
    map_covariance: Array
    propagated: PropagatedPose | None = None

    @property
    def view(self) -> View | None:
        """The best that is known of the frame; None if it is only guessed."""
        if isinstance(self.match, Alignment):
            return self.match.view
        if self.propagated:
            return self.propagated.prior.view
        return None if self.prior.missing else self.prior.view

    def place(self, prompt: Prompt, text: Array | None) -> Answer:
        """For a prompt that has a point or a box. `text` is the meaning of its words."""
        if isinstance(self.match, Unmatched):
            if self.propagated and _reach_m(self.propagated.prior, prompt) < _reach_m(
                self.prior, prompt
            ):
                reason = f"{self.match.reason}; {self.propagated.remark}"
                return self._cast(prompt, text, self.propagated.prior, reason)
            return self._cast(prompt, text, self.prior, self.match.reason)
        view = self.match.view
        ground_m = view.pixel_to_world(prompt.anchor[None])[0]
        if reason := self._unconfirmable(view, ground_m):
            # The match has corrected the view, though nothing bears it out at this place.
            return self._cast(prompt, text, self.prior.corrected(view, self.map_covariance), reason)
        return self._confirm(prompt, text, self.match, ground_m)

    def _cast(self, prompt: Prompt, text: Array | None, prior: Prior, reason: str) -> Answer:
        if prior.missing:
            lacks = ", ".join(prior.missing)
            return Answer(Fix.refused(f"{reason}, and a ray-cast lacks the {lacks}"))
        ray = prior.ray_cast(prompt.anchor)
        if ray is None:
            return Answer(Fix.refused("the prompt points at the sky, or at ground too far away"))
        prediction = self.predictor.predict(prior.view, prompt.point, prompt.box, text, ray)
        placed = place_by_ray(prediction, ray)
        fix = placed_fix(Status.TELEMETRY, prompt, prediction, placed)
        return Answer(replace(fix, reason=reason), prediction, placed)

    def _confirm(
        self, prompt: Prompt, text: Array | None, match: Alignment, ground_m: Array
    ) -> Answer:
        ground = Estimate(ground_m[:2], fit_covariance(match, prompt.anchor, ground_m))
        prediction = self.predictor.predict(match.view, prompt.point, prompt.box, text, ground)
        rise = HeightEstimate()
        if prompt.box is None:
            is_object = prediction.output.seen_m is not None
            rise = estimate_height(
                self.extractor, self.predictor.rectifier, match, prompt.anchor, is_object
            )
        if rise.height_m:
            raised = match.view.raised(rise.height_m)
            ground = Estimate(
                raised.pixel_to_world(prompt.anchor[None])[0, :2], ground.covariance_m2
            )
            prediction = self.predictor.predict(raised, prompt.point, prompt.box, text, ground)
        placed = place_on_map(prediction, ground)
        doubt = height_covariance(prediction.mopt_input.parallax_per_m, rise.sigma_m)
        placed = replace(placed, estimate=placed.estimate.widened(doubt))
        estimate, remark, disagreement_m = placed.estimate.widened(self.map_covariance), "", None
        if ray := self.prior.ray_cast(prompt.anchor):
            ray_m = match.view.frame.adopted(ray.place_m, self.prior.view.frame)
            ray = Estimate(
                ray_m + (ground if prompt.is_click else estimate).place_m - ground_m[:2],
                ray.covariance_m2 + placed.extent_error + doubt,
            )
            disagreement_m = float(np.linalg.norm(ray.place_m - estimate.place_m))
            estimate, remark = weigh_with_telemetry(estimate, ray, self.prior.telemetry)
        status = Status.MATCHED
        if ground.radius95_m > _MAX_MATCHED_RADIUS_M:
            status, remark = Status.TELEMETRY, "the frame matches the map, but not near the object"
        elif ground.widened(doubt).radius95_m > _MAX_MATCHED_RADIUS_M:
            status, remark = (
                Status.TELEMETRY,
                "the frame matches the map, but the spot may be high up",
            )
        fix = placed_fix(status, prompt, prediction, placed.moved_to(estimate))
        camera = camera_position(match, self.map_covariance)
        fix = replace(fix, reason=remark, camera=camera, disagreement_m=disagreement_m)
        prediction = replace(prediction, view=match.view)
        if status is Status.MATCHED:
            return Answer(
                fix,
                prediction,
                placed,
                by_match=True,
                ray=ray,
                telemetry=self.prior.telemetry,
                rise=rise,
            )
        return Answer(fix, prediction, placed.moved_to(estimate), rise=rise)

    def _unconfirmable(self, view: View, ground_m: Array) -> str:
        """Why a place in a matched frame cannot be confirmed; empty if it can."""
        if not np.linalg.norm(view.parallax_per_m(ground_m)) <= MAX_MATCHED_PARALLAX:
            return "the object is too near the horizon to be matched"
        return (
            ""
            if self.predictor.satellite_map.shows(view.frame, ground_m)
            else "the object is off the map"
        )


def _reach_m(prior: Prior, prompt: Prompt) -> float:
    ray = prior.ray_cast(prompt.anchor)
    return math.inf if ray is None else ray.radius95_m
