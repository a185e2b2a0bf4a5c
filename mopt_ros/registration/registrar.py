"""Registers a frame to the map: searches in rounds until one alignment is accepted."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.engines import Engines, shipped_models_dir
from mopt_ros.errors import MoptError
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.rectify import Rectifier, footprint
from mopt_ros.geometry.view import View
from mopt_ros.maps.dem import Dem
from mopt_ros.maps.satellite import SatelliteMap
from mopt_ros.registration import acceptance
from mopt_ros.registration.alignment import Aligner, Alignment
from mopt_ros.registration.descriptors import FeatureExtractor
from mopt_ros.registration.index import MapIndex
from mopt_ros.registration.prior import Alternative, Prior, PropagatedPose
from mopt_ros.registration.ranking import Ranking, is_accepted
from mopt_ros.registration.residuals import Residuals, pose_masses
from mopt_ros.registration.search import Search
from mopt_ros.registration.telemetry_check import TelemetryCheck
from mopt_ros.registration.telemetry_model import Value
from mopt_ros.registration.unmatched import Unmatched

INDEXED_ON_FIRST_USE_KM2 = 5.5
"""A map of 5 km2, with room for the corners that its north-up box adds."""
OFF_THE_MAP = "the view is off the map"
_NO_INDEX = "there is no position, and no index of this map for this model (run mopt index)"
# Cheap and common faults first.
_DOUBTS = (Value.HEADING, Value.HEIGHT, Value.PITCH, Value.POSITION, Value.ZOOM)
# Matching needs this many of the map's pixels across the view.
_MIN_MAP_PIXELS = 48
_KEPT_PLACES = 3
# A searched pitch is this near to the true one.
_SEARCHED_TILT_RAD = math.radians(15)


@dataclass(frozen=True, eq=False)
class Matched:
    """The accepted alignment, and what it shows about the telemetry."""

    alignment: Alignment
    check: TelemetryCheck


class Registrar:
    """Registers frames to one map, whose own error is `map_covariance`."""

    def __init__(
        self, engines: Engines, satellite_map: SatelliteMap, dem: Dem | None, map_covariance: Array
    ) -> None:
        self._map, self._dem, self._map_covariance = satellite_map, dem, map_covariance
        self.extractor = FeatureExtractor(engines, satellite_map)
        self.index = MapIndex(satellite_map, self.extractor, engines.bundle)
        self._indexing = threading.Lock()

    @cached_property
    def acceptance(self) -> acceptance.Acceptance:
        """The fitted model that accepts alignments."""
        return acceptance.Acceptance.read(shipped_models_dir() / acceptance.FILE)

    def index_map(self) -> Path:
        """Builds the index unless it exists, and gives its path."""
        with self._indexing:
            if not self.index.exists():
                self.index.build()
        return self.index.path

    def register(
        self, rectifier: Rectifier, reported: Prior, expected: Prior,
        propagated: PropagatedPose | None, thorough: bool,
    ) -> Matched | Unmatched:  # fmt: skip
        """The view that the map confirms, or why there is none.

        `expected` is the `reported` prior, as other frames' matches have corrected it. Only a
        `thorough` search doubts the telemetry, or makes up for missing values.
        """

        priors = [*([propagated.prior] if propagated else []), expected, reported]
        is_close = bool(propagated and propagated.is_close)
        aligner = Aligner(self.extractor, rectifier, self._map)
        ranking = Ranking(
            aligner, self.acceptance, partial(self.log_prior, set(priors)), expected.track_record
        )
        for views, tilt_rad in self.rounds(aligner, priors, is_close, thorough):
            ranking.add(views, tilt_rad)
            if found := ranking.winner:
                return self._matched(aligner, found, reported, tilt_rad)
        return self._unmatched(expected, ranking, thorough)

    def reconsider(
        self, rectifier: Rectifier, reported: Prior, expected: Prior, failure: Unmatched
    ) -> Matched | Unmatched:
        """A thorough search's failure again, now that other frames have corrected the prior."""
        if not _is_near(expected.view, reported.view):
            found = self.register(rectifier, reported, expected, None, thorough=False)
            return found if isinstance(found, Matched) else replace(found, was_thorough=True)
        gained = expected.track_record - failure.expected.track_record
        gain = math.exp(self.acceptance.edges["track_record"] * gained)
        places = tuple(replace(place, odds=place.odds * gain) for place in failure.places)
        if is_accepted([math.log(place.odds) for place in places]):
            aligner, tilt_rad = Aligner(self.extractor, rectifier, self._map), _tilt_rad(expected)
            if alignment := aligner.align(places[0].view, tilt_rad):
                return self._matched(aligner, alignment, reported, tilt_rad)
        return replace(failure, expected=expected, places=places)

    def rounds(
        self, aligner: Aligner, priors: Sequence[Prior], is_close: bool, thorough: bool
    ) -> Iterator[tuple[list[View], float]]:
        """Views to align, with the sigma of their tilt. The last prior is the reported one."""
        reported = priors[-1]
        open_index = partial(self._open_index, is_needed=Value.POSITION in reported.missing)
        search = Search(aligner, self.extractor, self._dem, open_index, self._map_covariance)
        if is_close:
            yield [priors[0].view], _tilt_rad(priors[0])
        searched: list[View] = []
        others = [replace(reported, view=one.view) for one in reported.alternatives]
        for prior in (*priors, *others):
            if not prior.missing and not any(_is_near(prior.view, view) for view in searched):
                searched.append(prior.view)
                yield search.near(prior), _tilt_rad(prior)
        if not thorough or (Value.POSITION in reported.missing and not open_index()):
            return
        doubts = [value for value in _DOUBTS if value not in reported.missing]
        if Value.POSITION not in reported.missing and not self._is_near_map(reported.view):
            doubts = [Value.POSITION]
        elif reported.missing:
            yield from ((views, _tilt_rad(reported)) for views in search.doubting(reported, None))
        for doubted in doubts:
            tilt_rad = _SEARCHED_TILT_RAD if doubted is Value.PITCH else _tilt_rad(reported)
            yield from ((views, tilt_rad) for views in search.doubting(reported, doubted))

    def log_prior(self, priors: Iterable[Prior], alignment: Alignment) -> float:
        """The log probability of an alignment's pose, by the prior that expects it most."""
        return max(
            sum(math.log(sum(pair) + 1e-30) for pair in self._masses(prior, alignment).values())
            for one in priors
            for prior in (one, *(replace(one, view=other.view) for other in one.alternatives))
        )

    def _matched(
        self, aligner: Aligner, alignment: Alignment, reported: Prior, tilt_rad: float
    ) -> Matched:
        check = TelemetryCheck.of(reported, alignment.view, self._masses(reported, alignment))
        return Matched(aligner.refined(alignment, tilt_rad), check)

    def _masses(self, prior: Prior, alignment: Alignment) -> dict[Value, tuple[float, float]]:
        covariance = alignment.covariance.copy()
        covariance[:2, :2] += self._map_covariance
        return pose_masses(prior, alignment.view, covariance, self.index.area_km2 * 1e6)

    def _open_index(self, is_needed: bool) -> MapIndex | None:
        """A frame that has a position is not refused for an index that cannot be written."""
        if self.index.area_km2 <= INDEXED_ON_FIRST_USE_KM2:
            with suppress(*() if is_needed else (MoptError,)):
                self.index_map()
        return self.index if self.index.exists() else None

    def _unmatched(self, prior: Prior, ranking: Ranking, thorough: bool) -> Unmatched:
        if Value.POSITION in prior.missing and not self.index.exists():
            return Unmatched(_NO_INDEX, prior, self._map_covariance)
        points_m, places = footprint(prior.view), ranking.places[:_KEPT_PLACES]
        mapped = 1 if prior.missing else self._mapped_share(prior.view, points_m, 0)
        return Unmatched(
            self._why_unmatched(prior, ranking, points_m, mapped),
            prior,
            self._map_covariance,
            thorough,
            self.acceptance.matchability(places[0].alignment.evidence) if places else 0,
            mapped,
            tuple(
                Alternative(
                    one.alignment.view, math.exp(one.log_odds), "the frame may lie elsewhere"
                )
                for one in places
            ),
        )

    def _why_unmatched(self, prior: Prior, ranking: Ranking, points_m: Array, mapped: float) -> str:
        if sum(place.log_odds > 0 for place in ranking.places) > 1:
            return "the frame fits more than one place on the map"
        if ranking.probability > 0.5:
            return "the frame matches the map only faintly"
        if len(points_m) < 3:
            return "the camera looks too near the horizon to be matched"
        has_position = Value.POSITION not in prior.missing
        if mapped < 0.3 or (has_position and not self._is_near_map(prior.view)):
            return OFF_THE_MAP
        resolution_m = self._map.raster.resolution_m
        if np.ptp(points_m[:, :2], axis=0).max() < _MIN_MAP_PIXELS * resolution_m:
            return f"the map, at {resolution_m:.2g} m a pixel, is too coarse for this view"
        return "the frame does not match the map"

    def _is_near_map(self, view: View) -> bool:
        """Whether the camera could see the map from there, whatever its other values."""
        margin_m = 200 + 3 * view.height_m
        return self._mapped_share(view, np.tile(view.pose.position_m, (3, 1)), margin_m) > 0

    def _mapped_share(self, view: View, points_m: Array, margin_m: float) -> float:
        if len(points_m) < 3:
            return 0
        side_m = float(np.ptp(points_m[:, :2], axis=0).max()) + 2 * margin_m
        return self._map.coverage(Grid.centred(view.frame, points_m.mean(axis=0), side_m, 16))


def _tilt_rad(prior: Prior) -> float:
    is_missing = Value.PITCH in prior.missing
    return _SEARCHED_TILT_RAD if is_missing else max(float(prior.sigmas[3]), 0.02)


def _is_near(view: View, other: View) -> bool:
    """Whether a search around one of the views covers the other."""
    found = Residuals.between(view, other)
    scale = abs(math.log(found.zoom * found.reported_height_m / found.height_m))
    angle_rad = max(abs(found.turn_rad), 2 * found.tilt_rad)
    return bool(np.linalg.norm(found.shift_m) < 20 and scale < 0.15 and angle_rad < 0.2)
