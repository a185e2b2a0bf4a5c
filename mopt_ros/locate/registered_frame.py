"""Answers points and boxes in one frame, once its registration has been tried."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.rectify import MAX_MATCHED_PARALLAX
from mopt_ros.geometry.view import View
from mopt_ros.grounding.predictor import MoptPredictor
from mopt_ros.locate.answer import Answer
from mopt_ros.locate.fix import Fix, Status
from mopt_ros.locate.matched_answer import place_by_match
from mopt_ros.locate.placement import place_by_ray
from mopt_ros.locate.prompt import Prompt
from mopt_ros.locate.report import placed_fix
from mopt_ros.registration.alignment import Alignment
from mopt_ros.registration.descriptors import FeatureExtractor
from mopt_ros.registration.evidence import Unmatched
from mopt_ros.registration.prior import Prior, PropagatedPose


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
        return place_by_match(
            self.predictor,
            self.extractor,
            self.match,
            self.prior,
            self.map_covariance,
            prompt,
            text,
            ground_m,
        )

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
