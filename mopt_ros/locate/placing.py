"""Answers points and boxes in one frame, once its registration has been tried."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mopt_ros.arrays import Array
from mopt_ros.geometry.uncertainty import Estimate
from mopt_ros.geometry.view import View
from mopt_ros.locate.alignment import Alignment
from mopt_ros.locate.evidence import Unmatched
from mopt_ros.locate.fit_error import fit_error
from mopt_ros.locate.fix import Fix, Status
from mopt_ros.locate.inspection import Inspector
from mopt_ros.locate.prior import Prior
from mopt_ros.locate.prompt import Prompt
from mopt_ros.locate.rectify import MAX_LEAN
from mopt_ros.locate.report import camera_position, placed_fix
from mopt_ros.locate.verify import place_by_ray, place_on_map, weigh_with_telemetry

# Where the fit is less sure than this, a place rests on the view's reach and not on matches.
_MAX_MATCHED_RADIUS_M = 20.0


@dataclass(frozen=True, eq=False)
class Placer:
    """`map_error` is the covariance of the map's own georeference."""

    inspector: Inspector
    prior: Prior
    match: Alignment | Unmatched
    map_error: Array

    def place(self, prompt: Prompt, text: Array | None) -> Fix:
        """The fix for a prompt that has a point or a box. `text` is the meaning of its words."""
        if isinstance(self.match, Unmatched):
            return self._cast(prompt, text, self.prior, self.match.reason)
        view = self.match.view
        ground_m = view.pixel_to_world(prompt.anchor[None])[0]
        if reason := self._unconfirmable(view, ground_m):
            # The match has corrected the view, though nothing bears it out at this place.
            return self._cast(prompt, text, self.prior.corrected(view, self.map_error), reason)
        return self._confirm(prompt, text, self.match, ground_m)

    def _cast(self, prompt: Prompt, text: Array | None, prior: Prior, reason: str) -> Fix:
        if prior.missing:
            return Fix.refused(f"{reason}, and a ray-cast lacks the {', '.join(prior.missing)}")
        ray = prior.ray_cast(prompt.anchor)
        if ray is None:
            return Fix.refused("the prompt points at the sky, or at ground too far away")
        sighting = self.inspector.inspect(prior.view, prompt, text, ray)
        return replace(
            placed_fix(Status.TELEMETRY, sighting, place_by_ray(sighting, ray)), reason=reason
        )

    def _confirm(
        self, prompt: Prompt, text: Array | None, match: Alignment, ground_m: Array
    ) -> Fix:
        ground = Estimate(ground_m[:2], fit_error(match, prompt.anchor, ground_m))
        sighting = self.inspector.inspect(match.view, prompt, text, ground)
        placed = place_on_map(sighting, ground)
        estimate, remark, disagreement_m = placed.estimate.widened(self.map_error), "", None
        if ray := self.prior.ray_cast(prompt.anchor):
            if not prompt.is_click:
                ray = Estimate(
                    ray.place_m + estimate.place_m - ground.place_m,
                    ray.covariance_m2 + placed.extent_error,
                )
            disagreement_m = float(np.linalg.norm(ray.place_m - estimate.place_m))
            estimate, remark = weigh_with_telemetry(estimate, ray, self.prior.told)
        status = Status.MATCHED
        if ground.radius95_m > _MAX_MATCHED_RADIUS_M:
            status, remark = Status.TELEMETRY, "the frame matches the map, but not near the object"
        fix = placed_fix(status, sighting, placed.moved_to(estimate))
        camera = camera_position(match, self.map_error)
        return replace(fix, reason=remark, camera=camera, disagreement_m=disagreement_m)

    def _unconfirmable(self, view: View, ground_m: Array) -> str:
        """Why a place in a matched frame cannot be confirmed; empty if it can."""
        if not np.linalg.norm(view.lean(ground_m)) <= MAX_LEAN:
            return "the object is too near the horizon to be matched"
        return (
            "" if self.inspector.chart.shows(view.frame, ground_m) else "the object is off the map"
        )
