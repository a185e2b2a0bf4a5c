"""Answers points and boxes in one frame, once its registration has been tried."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.rectify import MAX_MATCHED_PARALLAX
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.geometry.terrain import MAX_RANGE_M
from mopt_ros.geometry.view import View
from mopt_ros.grounding.predictor import MoptPredictor
from mopt_ros.locate.answer import Answer
from mopt_ros.locate.fix import Fix, Status
from mopt_ros.locate.matched_answer import place_by_match
from mopt_ros.locate.placement import place_by_ray
from mopt_ros.locate.prompt import Prompt
from mopt_ros.locate.report import placed_fix
from mopt_ros.registration.descriptors import FeatureExtractor
from mopt_ros.registration.prior import Prior, PropagatedPose
from mopt_ros.registration.ray_cast import widened_for_faults
from mopt_ros.registration.registrar import Matched
from mopt_ros.registration.unmatched import Unmatched


@dataclass(frozen=True, eq=False)
class RegisteredFrame:
    """A frame and the outcome of its registration. `map_covariance` is the map's own error."""

    predictor: MoptPredictor
    extractor: FeatureExtractor | None
    match: Matched | Unmatched
    map_covariance: Array
    propagated: PropagatedPose | None = None

    @property
    def view(self) -> View | None:
        """The best that is known of the frame; None if it is only guessed."""
        if isinstance(self.match, Matched):
            return self.match.alignment.view
        if self.propagated:
            return self.propagated.prior.view
        return None if self.match.prior.missing else self.match.prior.view

    def place(self, prompt: Prompt, text: Array | None) -> Answer:
        """For a prompt that has a point or a box. `text` is the meaning of its words."""
        if isinstance(self.match, Unmatched):
            return self._place_unmatched(self.match, prompt, text)
        alignment, check = self.match.alignment, self.match.check
        view, prior = alignment.view, check.reported
        ground_m = view.pixel_to_world(prompt.anchor[None])[0]
        if reason := self._unconfirmable(view, ground_m):
            # The match has corrected the view, though nothing bears it out at this place.
            answer = self._cast(prompt, text, prior.corrected(view, self.map_covariance), reason)
        else:
            assert self.extractor
            if check.faults:
                prior = replace(prior, telemetry=Telemetry())  # Its stated accuracies are void.
            answer = place_by_match(
                self.predictor, self.extractor, alignment, prior, self.map_covariance, prompt,
                text, ground_m,
            )  # fmt: skip
        return replace(answer, fix=answer.fix.remarked(check.remark))

    def _place_unmatched(self, failure: Unmatched, prompt: Prompt, text: Array | None) -> Answer:
        reason = "; ".join(filter(None, (failure.reason, failure.expected.remark)))
        if self.propagated:
            prior = self.propagated.prior
            if prior.fault_odds:  # It rests on the telemetry that the failure has put in doubt.
                prior = failure.updated(prior)
            if _radius_m(prior, prompt) < _radius_m(failure.prior, prompt):
                return self._cast(prompt, text, prior, f"{reason}; {self.propagated.remark}")
        return self._cast(prompt, text, failure.prior, reason)

    def _cast(self, prompt: Prompt, text: Array | None, prior: Prior, reason: str) -> Answer:
        if prior.missing:
            lacks = ", ".join(prior.missing)
            return Answer(Fix.refused(f"{reason}, and a ray-cast lacks the {lacks}"))
        ray = prior.ray_cast(prompt.anchor)
        if ray is None:
            return Answer(Fix.refused("the prompt points at the sky, or at ground too far away"))
        prediction = self.predictor.predict(prior.view, prompt.point, prompt.box, text, ray)
        ray, doubt = widened_for_faults(ray, prior, prompt.anchor)
        if ray.radius95_m > MAX_RANGE_M:
            return Answer(Fix.refused(reason).remarked(doubt))
        placed = place_by_ray(prediction, ray)
        fix = placed_fix(Status.TELEMETRY, prompt, prediction, placed)
        return Answer(fix.remarked(reason).remarked(doubt), prediction, placed)

    def _unconfirmable(self, view: View, ground_m: Array) -> str:
        """Why a place in a matched frame cannot be confirmed; empty if it can."""
        if not np.linalg.norm(view.parallax_per_m(ground_m)) <= MAX_MATCHED_PARALLAX:
            return "the object is too near the horizon to be matched"
        satellite_map = self.predictor.satellite_map
        is_shown = satellite_map and satellite_map.shows(view.frame, ground_m)
        return "" if is_shown else "the object is off the map"


def _radius_m(prior: Prior, prompt: Prompt) -> float:
    ray = prior.ray_cast(prompt.anchor)
    return math.inf if ray is None else widened_for_faults(ray, prior, prompt.anchor)[0].radius95_m
