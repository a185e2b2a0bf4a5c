"""Finds the frame on the map: near the telemetry first, then ever farther from it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mopt_ros.arrays import Array
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.view import View
from mopt_ros.locate.alignment import Aligner, Alignment
from mopt_ros.locate.correlation import POOL, Templates, pooled
from mopt_ros.locate.descriptors import Describer
from mopt_ros.locate.guesses import SCALES, WIDE_TURNS, Guess, other_views
from mopt_ros.locate.prior import Prior
from mopt_ros.locate.rectify import Rectifier, footprint
from mopt_ros.maps.satellite import SatelliteMap

_NEAR_TURNS = np.radians([-14, -7, 0, 7, 14]).tolist()
_NEAR_REACH_M, _WIDE_REACH_M, _MAX_REACH_M = 45.0, 130.0, 400.0
_TRIES = 3
_MIN_AGREEMENT, _MIN_SUPPORT, _HOPELESS = 0.25, 20.0, 0.15
# A second place is checked when it scores this share of the first, and spoils the match when it
# then gathers this share of the first one's support.
_RIVAL_SCORE, _RIVAL_SUPPORT = 0.7, 0.7
# Matching needs this many of the map's pixels across the view.
_MIN_MAP_PIXELS = 48


@dataclass(frozen=True)
class Unmatched:
    """Why a frame was not matched."""

    reason: str


class Registrar:
    """Registers frames to one map."""

    def __init__(self, describer: Describer, chart: SatelliteMap) -> None:
        self._describer, self._chart = describer, chart

    def register(self, rectifier: Rectifier, prior: Prior) -> Alignment | Unmatched:
        """The view that the map confirms, or why there is none."""
        if "position" in prior.missing:
            return Unmatched("the camera's position is unknown")
        points_m = footprint(prior.view)
        if not prior.missing and (reason := self._hopeless(prior.view, points_m)):
            return Unmatched(reason)
        aligner = Aligner(self._describer, rectifier, self._chart.raster.resolution_m)
        tilt_rad = math.radians(15) if "pitch" in prior.missing else max(prior.sigmas[3], 0.02)
        for guesses in self._searches(aligner, prior):
            if outcome := _verified(
                aligner, sorted(guesses, key=lambda guess: -guess.score), tilt_rad
            ):
                return outcome
        if not prior.missing and self._charted_share(prior.view, points_m, 0) < 0.3:
            return Unmatched("the view is off the map")
        return Unmatched("the frame does not match the map")

    def _searches(self, aligner: Aligner, prior: Prior) -> Iterator[list[Guess]]:
        stated_m = min(3 * float(prior.sigmas[0]), _MAX_REACH_M)
        if not prior.missing:
            yield self._guesses(aligner, prior.view, max(stated_m, _NEAR_REACH_M), _NEAR_TURNS)
        reach_m = max(stated_m, _WIDE_REACH_M)
        for views in other_views(prior):
            yield [
                guess
                for view in views
                for guess in self._guesses(aligner, view, reach_m, WIDE_TURNS)
            ]

    def _guesses(
        self, aligner: Aligner, view: View, reach_m: float, turns: Sequence[float]
    ) -> list[Guess]:
        described = aligner.describe(view)
        if described is None:
            return []
        templates = Templates(pooled(described), turns, SCALES)
        cell_m = described.grid.resolution_m
        half_m = reach_m + (templates.radius + 1) * POOL * cell_m
        corners_m = templates.centre_m + np.array([[-half_m], [half_m]])
        chart = pooled(self._describer.of_map(Grid.covering(view.frame, corners_m, cell_m, POOL)))
        return [Guess.at(peak, view, templates.centre_m) for peak in templates.peaks(chart, _TRIES)]

    def _hopeless(self, view: View, points_m: Array) -> str:
        if len(points_m) < 3:
            return "the camera looks too near the horizon to be matched"
        if not self._charted_share(view, points_m, _WIDE_REACH_M):
            return "the view is off the map"
        resolution_m = self._chart.raster.resolution_m
        if np.ptp(points_m[:, :2], axis=0).max() < _MIN_MAP_PIXELS * resolution_m:
            return f"the map, at {resolution_m:.2g} m a pixel, is too coarse for this view"
        return ""

    def _charted_share(self, view: View, points_m: Array, margin_m: float) -> float:
        side_m = float(np.ptp(points_m[:, :2], axis=0).max()) + 2 * margin_m
        grid = Grid.centred(view.frame, points_m.mean(axis=0), side_m, 16)
        return self._chart.coverage(grid)


def _verified(
    aligner: Aligner, guesses: list[Guess], tilt_rad: float
) -> Alignment | Unmatched | None:
    """The one place that holds up under local matching; None when no guess does."""
    confirmed: list[Alignment] = []
    for guess in guesses[:_TRIES]:
        if guess.score < _RIVAL_SCORE * guesses[0].score:
            break
        alignment = aligner.align(guess.view, tilt_rad, _HOPELESS)
        if alignment is not None:
            confirmed.append(alignment)
    best = max(confirmed, key=lambda alignment: alignment.support, default=None)
    if best is None or best.agreement < _MIN_AGREEMENT or best.support < _MIN_SUPPORT:
        return None
    if any(
        other.support > _RIVAL_SUPPORT * best.support and best.differs_from(other)
        for other in confirmed
    ):
        return Unmatched("the frame fits more than one place on the map")
    return best
