"""Answers points and boxes in one frame, once its registration has been tried."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np

from mopt_ros.arrays import Array
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.geometry.uncertainty import Estimate, height_error
from mopt_ros.geometry.view import View
from mopt_ros.locate.alignment import Alignment
from mopt_ros.locate.descriptors import Describer
from mopt_ros.locate.evidence import Unmatched
from mopt_ros.locate.fit_error import fit_error
from mopt_ros.locate.fix import Fix, Status
from mopt_ros.locate.inspection import Inspector, Sighting
from mopt_ros.locate.prior import Carried, Prior
from mopt_ros.locate.prompt import Prompt
from mopt_ros.locate.rectify import MAX_LEAN
from mopt_ros.locate.report import camera_position, placed_fix
from mopt_ros.locate.sweep import Rise, find_rise
from mopt_ros.locate.verify import Placed, place_by_ray, place_on_map, weigh_with_telemetry

# Where the fit is less sure than this, a place rests on the view's reach and not on matches.
_MAX_MATCHED_RADIUS_M = 20.0


@dataclass(frozen=True, eq=False)
class Answer:
    """A fix, and what a later view needs to improve on it."""

    fix: Fix
    sighting: Sighting | None = None
    placed: Placed | None = None
    """If `by_match`, this has neither the map's error nor the telemetry in it."""
    by_match: bool = False
    ray: Estimate | None = None
    """The telemetry's own place for the same answer."""
    told: Telemetry = field(default_factory=Telemetry)
    rise: Rise = field(default_factory=Rise)


@dataclass(frozen=True, eq=False)
class Placer:
    """`map_error` is the covariance of the map's own georeference."""

    inspector: Inspector
    describer: Describer
    prior: Prior
    match: Alignment | Unmatched
    map_error: Array
    carried: Carried | None = None

    @property
    def view(self) -> View | None:
        """The best that is known of the frame; None if it is only guessed."""
        if isinstance(self.match, Alignment):
            return self.match.view
        if self.carried:
            return self.carried.prior.view
        return None if self.prior.missing else self.prior.view

    def place(self, prompt: Prompt, text: Array | None) -> Answer:
        """For a prompt that has a point or a box. `text` is the meaning of its words."""
        if isinstance(self.match, Unmatched):
            if self.carried and _reach_m(self.carried.prior, prompt) < _reach_m(self.prior, prompt):
                reason = f"{self.match.reason}; {self.carried.remark}"
                return self._cast(prompt, text, self.carried.prior, reason)
            return self._cast(prompt, text, self.prior, self.match.reason)
        view = self.match.view
        ground_m = view.pixel_to_world(prompt.anchor[None])[0]
        if reason := self._unconfirmable(view, ground_m):
            # The match has corrected the view, though nothing bears it out at this place.
            return self._cast(prompt, text, self.prior.corrected(view, self.map_error), reason)
        return self._confirm(prompt, text, self.match, ground_m)

    def _cast(self, prompt: Prompt, text: Array | None, prior: Prior, reason: str) -> Answer:
        if prior.missing:
            lacks = ", ".join(prior.missing)
            return Answer(Fix.refused(f"{reason}, and a ray-cast lacks the {lacks}"))
        ray = prior.ray_cast(prompt.anchor)
        if ray is None:
            return Answer(Fix.refused("the prompt points at the sky, or at ground too far away"))
        sighting = self.inspector.inspect(prior.view, prompt, text, ray)
        placed = place_by_ray(sighting, ray)
        fix = placed_fix(Status.TELEMETRY, sighting, placed)
        return Answer(replace(fix, reason=reason), sighting, placed)

    def _confirm(
        self, prompt: Prompt, text: Array | None, match: Alignment, ground_m: Array
    ) -> Answer:
        ground = Estimate(ground_m[:2], fit_error(match, prompt.anchor, ground_m))
        sighting = self.inspector.inspect(match.view, prompt, text, ground)
        rise = Rise()
        if prompt.box is None:
            is_object = sighting.finding.seen_m is not None
            rise = find_rise(
                self.describer, self.inspector.rectifier, match, prompt.anchor, is_object
            )
        if rise.height_m:
            raised = match.view.raised(rise.height_m)
            ground = Estimate(
                raised.pixel_to_world(prompt.anchor[None])[0, :2], ground.covariance_m2
            )
            sighting = self.inspector.inspect(raised, prompt, text, ground)
        placed = place_on_map(sighting, ground)
        doubt = height_error(sighting.question.lean, rise.sigma_m)
        placed = replace(placed, estimate=placed.estimate.widened(doubt))
        estimate, remark, disagreement_m = placed.estimate.widened(self.map_error), "", None
        if ray := self.prior.ray_cast(prompt.anchor):
            ray_m = match.view.frame.adopted(ray.place_m, self.prior.view.frame)
            ray = Estimate(
                ray_m + (ground if prompt.is_click else estimate).place_m - ground_m[:2],
                ray.covariance_m2 + placed.extent_error + doubt,
            )
            disagreement_m = float(np.linalg.norm(ray.place_m - estimate.place_m))
            estimate, remark = weigh_with_telemetry(estimate, ray, self.prior.told)
        status = Status.MATCHED
        if ground.radius95_m > _MAX_MATCHED_RADIUS_M:
            status, remark = Status.TELEMETRY, "the frame matches the map, but not near the object"
        elif ground.widened(doubt).radius95_m > _MAX_MATCHED_RADIUS_M:
            status, remark = (
                Status.TELEMETRY,
                "the frame matches the map, but the spot may be high up",
            )
        fix = placed_fix(status, sighting, placed.moved_to(estimate))
        camera = camera_position(match, self.map_error)
        fix = replace(fix, reason=remark, camera=camera, disagreement_m=disagreement_m)
        sighting = replace(sighting, view=match.view)
        if status is Status.MATCHED:
            return Answer(
                fix, sighting, placed, by_match=True, ray=ray, told=self.prior.told, rise=rise
            )
        return Answer(fix, sighting, placed.moved_to(estimate), rise=rise)

    def _unconfirmable(self, view: View, ground_m: Array) -> str:
        """Why a place in a matched frame cannot be confirmed; empty if it can."""
        if not np.linalg.norm(view.lean(ground_m)) <= MAX_LEAN:
            return "the object is too near the horizon to be matched"
        return (
            "" if self.inspector.chart.shows(view.frame, ground_m) else "the object is off the map"
        )


def _reach_m(prior: Prior, prompt: Prompt) -> float:
    ray = prior.ray_cast(prompt.anchor)
    return math.inf if ray is None else ray.radius95_m
