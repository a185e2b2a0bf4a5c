"""Pose hypotheses by correlation: near the telemetry first, then with each value in doubt."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.pose import Pose
from mopt_ros.geometry.terrain import Terrain
from mopt_ros.geometry.uncertainty import Estimate
from mopt_ros.geometry.view import View
from mopt_ros.maps.dem import Dem
from mopt_ros.registration.alignment import Aligner
from mopt_ros.registration.correlation import (
    POOL,
    PoseHypothesis,
    Templates,
    Windows,
    main_channels,
    pooled,
)
from mopt_ros.registration.descriptors import FeatureExtractor, on_ladder
from mopt_ros.registration.hypotheses import SCALES, TURNS, refocused, rounds
from mopt_ros.registration.index import MapIndex
from mopt_ros.registration.prior import Prior, settled
from mopt_ros.registration.telemetry_model import Value


@dataclass(frozen=True)
class SearchSettings:
    """The hand-set numbers of the search. They decide its time, and not what is accepted."""

    near_turns_deg: tuple[float, ...] = (-14, -7, 0, 7, 14)
    near_reach_m: float = 45.0
    """Around a sound position: four times its 95% bound, which also takes in an error of tilt."""
    wide_reach_m: float = 130.0
    """Around a doubted one, in full detail."""
    max_reach_m: float = 450.0
    """The farthest that a stated accuracy, or a doubted position with no index, is searched."""
    coarse_m: float = 0.85
    """The pixel size at which that farthest search is made."""
    near_channels: int = 16
    """Near a position there are few places to tell apart, and this many channels do it."""
    peaks: int = 12
    """Kept from each correlation."""
    aligned: int = 3
    """The most of a round's peaks that are aligned."""
    rival_score: float = 0.75
    """A peak is aligned only if it scores this share of its round's best."""
    equal_score: float = 0.9
    """Peaks that score this share of the best are as good as equal."""
    close_sigmas: float = 2.5
    """A faint peak this near to the telemetry is aligned too, as it needs less evidence."""
    index_scales: tuple[float, ...] = (0.84, 1.0, 1.19)
    index_view_px: int = 352
    """Only the middle of a wide view is sought in the index, to bound memory."""


SETTINGS = SearchSettings()
_WINDOW, _WINDOWS_AT_ONCE = 128, 16


class Search:
    """Searches the map for one frame. `open_index` gives the map's index, or None without one."""

    def __init__(
        self, aligner: Aligner, extractor: FeatureExtractor, dem: Dem | None,
        open_index: Callable[[], MapIndex | None], map_covariance: Array,
    ) -> None:  # fmt: skip
        self._aligner, self._extractor, self._dem = aligner, extractor, dem
        self._open_index, self._map_covariance = open_index, map_covariance
        self._near_score = 0.0

    def near(self, prior: Prior) -> list[View]:
        """The views for a prior that lacks nothing: the best peaks, and the best close one."""
        turns_rad = np.radians(SETTINGS.near_turns_deg).tolist()
        peaks = self._around(prior.view, self._reach_m(prior), turns_rad)
        self._near_score = max([self._near_score, *(peak.score for peak in peaks)])
        sigmas = cache(lambda peak: self._sigmas_from(peak, prior))
        # Among equal peaks, as on rows, the rivals that matter are those nearest the telemetry.
        equal = [peak for peak in peaks if peak.score >= SETTINGS.equal_score * peaks[0].score]
        nearest = sorted(equal, key=sigmas)[: SETTINGS.aligned]
        best = self._strongest(nearest + peaks[len(equal) :])
        close = (peak.view for peak in peaks if sigmas(peak) < SETTINGS.close_sigmas)
        return best + [view for view in itertools.islice(close, 1) if view not in best]

    def doubting(self, prior: Prior, doubted: Value | None) -> Iterator[list[View]]:
        """Rounds of views for all that the prior lacks, with one more value taken to be false."""
        if doubted is Value.POSITION:
            for views in rounds(prior):
                yield self._contenders(self._all_around(views, SETTINGS.wide_reach_m))
            prior = replace(prior, missing=(*prior.missing, doubted))
        for views in rounds(prior, None if doubted is Value.POSITION else doubted):
            if Value.POSITION not in prior.missing:
                peaks = self._all_around(views, self._reach_m(prior))
                found = self._contenders(peaks) if doubted else self._strongest(peaks)
            else:
                # Far from any position, a place must be seen to lead even its weak rivals.
                peaks = sorted(self._anywhere(views), key=lambda peak: -peak.score)
                found = [peak.view for peak in peaks[: SETTINGS.aligned]]
            if Value.ZOOM in (doubted, *prior.missing) and Value.HEIGHT not in prior.missing:
                found = [refocused(view, prior.view.height_m) for view in found]
            yield found

    def _reach_m(self, prior: Prior) -> float:
        sigma_m = np.sqrt(prior.covariance[0, 0] + self._map_covariance[0, 0])
        return float(np.clip(3 * sigma_m, SETTINGS.near_reach_m, SETTINGS.max_reach_m))

    def _sigmas_from(self, peak: PoseHypothesis, prior: Prior) -> float:
        """The Mahalanobis distance between a peak and the prior's place for the same pixel."""
        place_m = np.array(peak.view.terrain.pivot_m)
        ray = prior.ray_cast(peak.view.world_to_pixel(peak.view.terrain.draped(place_m)))
        return ray.sigmas_from(Estimate(place_m, self._map_covariance)) if ray else math.inf

    def _strongest(self, peaks: list[PoseHypothesis]) -> list[View]:
        best = sorted(peaks, key=lambda peak: -peak.score)[: SETTINGS.aligned]
        return [peak.view for peak in best if peak.score >= SETTINGS.rival_score * best[0].score]

    def _contenders(self, peaks: list[PoseHypothesis]) -> list[View]:
        """A round of doubt's best peak, and those others that beat the best near the telemetry."""
        best = sorted(peaks, key=lambda peak: -peak.score)
        return self._strongest(best[:1] + [one for one in best[1:] if one.score > self._near_score])

    def _anywhere(self, views: Sequence[View]) -> list[PoseHypothesis]:
        if index := self._open_index():
            return self._in_index(index, views)
        return self._all_around(views, SETTINGS.max_reach_m, on_ladder(SETTINGS.coarse_m))

    def _all_around(
        self, views: Sequence[View], reach_m: float, resolution_m: float | None = None
    ) -> list[PoseHypothesis]:
        return [peak for view in views for peak in self._around(view, reach_m, TURNS, resolution_m)]

    def _around(
        self, view: View, reach_m: float, turns_rad: Sequence[float],
        resolution_m: float | None = None,
    ) -> list[PoseHypothesis]:  # fmt: skip
        """The best few places within `reach_m` of where `view` puts the frame, best first."""
        features = self._aligner.describe(view, resolution_m=resolution_m)
        if features is None:
            return []
        channels = main_channels(features, SETTINGS.near_channels)
        templates = Templates(view, features.along(channels), turns_rad, SCALES)
        cell_m = features.grid.resolution_m
        half_m = reach_m + (templates.radius + 1) * POOL * cell_m
        corners_m = templates.centre_m + np.array([[-half_m], [half_m]])
        window = self._extractor.of_map(Grid.covering(view.frame, corners_m, cell_m, POOL))
        return templates.peaks(Windows.of([pooled(window.along(channels))]), SETTINGS.peaks)

    def _in_index(self, index: MapIndex, views: Sequence[View]) -> list[PoseHypothesis]:
        """The best places on the whole map."""
        templates = []
        for view in views:
            pose = Pose(np.array([0, 0, view.height_m]), view.pose.enu_from_optical)
            level = View(index.grid.frame, view.camera, pose, Terrain())
            if features := self._aligner.describe(
                level, resolution_m=index.resolution_m, max_side_px=SETTINGS.index_view_px
            ):
                templates.append(Templates(level, features, TURNS, SETTINGS.index_scales))
        if not templates:
            return []
        peaks: list[PoseHypothesis] = []
        map_windows = index.windows(_WINDOW, max(one.radius for one in templates))
        while batch := list(itertools.islice(map_windows, _WINDOWS_AT_ONCE)):
            windows = Windows.of(batch)
            peaks += [peak for one in templates for peak in one.peaks(windows, SETTINGS.aligned)]
        best = sorted(peaks, key=lambda peak: -peak.score)[: SETTINGS.aligned]
        return [replace(peak, view=settled(peak.view, self._dem)) for peak in best]
