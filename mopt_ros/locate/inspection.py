"""Cuts the crops for MoPT around a prompt, at a scale that suits the object."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mopt_ros.arrays import Array
from mopt_ros.engines import Engines
from mopt_ros.geometry.grid import Grid, box_corners
from mopt_ros.geometry.uncertainty import Estimate
from mopt_ros.geometry.view import View
from mopt_ros.locate.mopt import CROP_PX, Finding, Question, ask_mopt
from mopt_ros.locate.prompt import Prompt
from mopt_ros.locate.rectify import Rectifier
from mopt_ros.maps.satellite import SatelliteMap

_MIN_SIDE_M, _MAX_SIDE_M = 42.0, 1500.0
_SIDES_PER_OBJECT = 2.3
# A click's first crop spans this share of the frame's width.
_CLICK_SHARE = 0.38
_MAX_LEAN = 30.0
# Above this, there is an object under a click. Missing one costs more than a box on bare ground.
_IS_OBJECT = 0.3


@dataclass(frozen=True, eq=False)
class Inspector:
    """Looks at prompts in one frame."""

    engines: Engines
    chart: SatelliteMap
    rectifier: Rectifier
    view: View

    def inspect(
        self, prompt: Prompt, text: Array | None, ground_m: Array, guess: Estimate
    ) -> Finding:
        """`ground_m` is where the view puts the prompt's anchor, and `guess` is where the map may have it."""
        box_m = None
        if prompt.box is not None:
            box_m = self._onto_ground(box_corners(prompt.box), ground_m)
            side_m = _SIDES_PER_OBJECT * _extent_m(box_m)
        else:
            depth_m = float(self.view.pose.world_to_optical(ground_m)[2])
            side_m = _CLICK_SHARE * depth_m * self.view.camera.width / self.view.camera.fx
        sigma_m = float(np.sqrt(np.linalg.eigvalsh(guess.covariance_m2)[0]))
        point_m = None if prompt.point is None else ground_m[:2]
        question = Question(point_m, box_m, text, self.view.lean(ground_m), sigma_m)
        offset_m = guess.place_m - ground_m[:2]
        side_m = max(side_m, 8 * sigma_m)
        centre_m = ground_m[:2] if box_m is None else box_m.mean(axis=0)
        finding = self._ask(question, centre_m, offset_m, side_m)
        if box_m is None and finding.is_object < _IS_OBJECT:
            return replace(finding, seen_m=None, roof_m=None, footprint_m=None)
        if box_m is None and finding.seen_m is not None:
            # An object that fills its crop probably goes on beyond it.
            extent_m = _extent_m(finding.seen_m)
            if extent_m > 0.55 * max(side_m, _MIN_SIDE_M):
                wider = self._ask(question, centre_m, offset_m, 1.3 * _SIDES_PER_OBJECT * extent_m)
                return replace(wider, spot=finding.spot, is_object=finding.is_object)
        return finding

    def _ask(self, question: Question, centre_m: Array, offset_m: Array, side_m: float) -> Finding:
        side_m = float(np.clip(side_m, _MIN_SIDE_M, _MAX_SIDE_M))
        view_grid, map_grid = (
            Grid.centred(self.view.frame, place_m, side_m, CROP_PX)
            for place_m in (centre_m, centre_m + offset_m)
        )
        picture = self.rectifier.onto(self.view, view_grid, _MAX_LEAN)
        question = replace(
            question, sigma_m=float(np.clip(question.sigma_m, 0.02 * side_m, 0.12 * side_m))
        )
        return ask_mopt(
            self.engines, question, picture, view_grid, self.chart.read(map_grid), map_grid
        )

    def _onto_ground(self, pixels: Array, ground_m: Array) -> Array:
        """Where pixels land; those in the sky are drawn in to a finite distance."""
        places_m = self.view.pixel_to_world(pixels)[:, :2]
        offsets = (
            np.where(np.isnan(places_m), self.view.pixel_to_level(pixels, ground_m[2]), places_m)
            - ground_m[:2]
        )
        reach = np.linalg.norm(offsets, axis=1, keepdims=True) / (_MAX_SIDE_M / 2)
        places: Array = ground_m[:2] + offsets / np.maximum(reach, 1)
        return places


def _extent_m(outline_m: Array) -> float:
    return float(np.ptp(outline_m, axis=0).max())
