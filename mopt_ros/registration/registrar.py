"""Finds the frame on the map: near the telemetry first, then ever farther from it."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.engines import Engines
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.rectify import Rectifier, footprint
from mopt_ros.geometry.view import View
from mopt_ros.maps.dem import Dem
from mopt_ros.maps.satellite import SatelliteMap
from mopt_ros.registration.alignment import Aligner, Alignment
from mopt_ros.registration.correlation import PoseHypothesis
from mopt_ros.registration.descriptors import FeatureExtractor
from mopt_ros.registration.evidence import Unmatched, confirmed, continued
from mopt_ros.registration.index import MapIndex
from mopt_ros.registration.other_views import TURNS, other_views
from mopt_ros.registration.prior import Prior, PropagatedPose, settled
from mopt_ros.registration.search import search_index, search_near

INDEXED_ON_FIRST_USE_KM2 = 5.5
"""A map of 5 km2, with room for the corners that its north-up box adds."""
OFF_THE_MAP = "the view is off the map"
_NEAR_TURNS = np.radians([-14, -7, 0, 7, 14]).tolist()
_NEAR_REACH_M, _WIDE_REACH_M, _MAX_REACH_M = 45.0, 130.0, 400.0
_INDEX_GUESSES = 3
# Matching needs this many of the map's pixels across the view.
_MIN_MAP_PIXELS = 48


class Registrar:
    """Registers frames to one map."""

    def __init__(self, engines: Engines, satellite_map: SatelliteMap, dem: Dem | None) -> None:
        self._map, self._dem = satellite_map, dem
        self.extractor = FeatureExtractor(engines, satellite_map)
        self.index = MapIndex(satellite_map, self.extractor, engines.bundle)
        self._indexing = threading.Lock()

    def index_map(self) -> Path:
        """Builds the index unless it exists, and gives its path."""
        with self._indexing:
            if not self.index.exists():
                self.index.build()
        return self.index.path

    def register(
        self, rectifier: Rectifier, prior: Prior, propagated: PropagatedPose | None, thorough: bool
    ) -> Alignment | Unmatched:
        """The view that the map confirms, or why there is none."""
        aligner = Aligner(self.extractor, rectifier, self._map)
        close = propagated.prior.view if propagated and propagated.is_close else None
        if close and (found := continued(aligner, prior, close)):
            return found
        if propagated and (prior.missing or not thorough):
            outcome = self._search(aligner, propagated.prior, thorough=False)
            if isinstance(outcome, Alignment) or not thorough:
                return outcome
        return self._search(aligner, prior, thorough)

    def _search(self, aligner: Aligner, prior: Prior, thorough: bool) -> Alignment | Unmatched:
        points_m = footprint(prior.view)
        if reason := self._hopeless(prior, points_m):
            return Unmatched(reason)
        reach_m = min(3 * float(prior.sigmas[0]), _MAX_REACH_M)
        near = []
        if not prior.missing and reach_m < _WIDE_REACH_M:
            near = search_near(
                aligner, self.extractor, prior.view, max(reach_m, _NEAR_REACH_M), _NEAR_TURNS
            )
        wider = self._wider(aligner, prior, max(reach_m, _WIDE_REACH_M)) if thorough else None
        if outcome := confirmed(aligner, prior, near, wider):
            return outcome
        if not prior.missing and self._charted_share(prior.view, points_m, 0) < 0.3:
            return Unmatched(OFF_THE_MAP)
        return Unmatched("the frame does not match the map")

    def _wider(
        self, aligner: Aligner, prior: Prior, reach_m: float
    ) -> Iterator[list[PoseHypothesis]]:
        for views in other_views(prior):
            if "position" in prior.missing:
                found = search_index(aligner, self.index, views, _INDEX_GUESSES)
                yield [
                    PoseHypothesis(settled(guess.view, self._dem), guess.score) for guess in found
                ]
            else:
                yield [
                    guess
                    for view in views
                    for guess in search_near(aligner, self.extractor, view, reach_m, TURNS)
                ]

    def _hopeless(self, prior: Prior, points_m: Array) -> str:
        if len(points_m) < 3:
            return "the camera looks too near the horizon to be matched"
        if "position" in prior.missing:
            if reason := self._lacks_index():
                return reason
        elif not self._charted_share(
            prior.view, points_m, _MAX_REACH_M if prior.missing else _WIDE_REACH_M
        ):
            return OFF_THE_MAP
        resolution_m = self._map.raster.resolution_m
        widest_m = np.ptp(points_m[:, :2], axis=0).max() * (3 if "height" in prior.missing else 1)
        if widest_m < _MIN_MAP_PIXELS * resolution_m:
            return f"the map, at {resolution_m:.2g} m a pixel, is too coarse for this view"
        return ""

    def _lacks_index(self) -> str:
        if self.index.exists():
            return ""
        if self.index.area_km2 > INDEXED_ON_FIRST_USE_KM2:
            return "there is no position, and no index of this map for this model (run mopt index)"
        self.index_map()
        return ""

    def _charted_share(self, view: View, points_m: Array, margin_m: float) -> float:
        side_m = float(np.ptp(points_m[:, :2], axis=0).max()) + 2 * margin_m
        return self._map.coverage(Grid.centred(view.frame, points_m.mean(axis=0), side_m, 16))
