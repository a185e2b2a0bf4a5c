"""Guesses at the view by correlation: around a position, or over the whole map's index."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.view import View
from mopt_ros.registration.alignment import Aligner
from mopt_ros.registration.correlation import (
    POOL,
    PoseHypothesis,
    Templates,
    Windows,
    main_channels,
    pooled,
)
from mopt_ros.registration.descriptors import FeatureExtractor
from mopt_ros.registration.index import MapIndex
from mopt_ros.registration.other_views import SCALES, TURNS

_PER_VIEW = 3
# Near a position there are few places to tell apart, and this many channels do it.
_NEAR_CHANNELS = 16
_INDEX_SCALES = (0.84, 1.0, 1.19)
# Only this many pixels around the middle of a wide view are sought in the index, to bound memory.
_INDEX_VIEW_PX = 352
_WINDOW, _WINDOWS_AT_ONCE = 128, 16


def search_near(
    aligner: Aligner,
    extractor: FeatureExtractor,
    view: View,
    reach_m: float,
    turns_rad: Sequence[float],
) -> list[PoseHypothesis]:
    """The best few places within `reach_m` of where `view` puts the frame."""
    described = aligner.describe(view)
    if described is None:
        return []
    channels = main_channels(described, _NEAR_CHANNELS)
    templates = Templates(view, described.along(channels), turns_rad, SCALES)
    cell_m = described.grid.resolution_m
    half_m = reach_m + (templates.radius + 1) * POOL * cell_m
    corners_m = templates.centre_m + np.array([[-half_m], [half_m]])
    map_features = extractor.of_map(Grid.covering(view.frame, corners_m, cell_m, POOL)).along(
        channels
    )
    return templates.guesses(Windows.of([pooled(map_features)]), _PER_VIEW)


def search_index(
    aligner: Aligner, index: MapIndex, views: Sequence[View], count: int
) -> list[PoseHypothesis]:
    """The best places on the whole map for views over level ground in the index's frame."""
    described = (
        (view, aligner.describe(view, resolution_m=index.resolution_m, max_side_px=_INDEX_VIEW_PX))
        for view in views
    )
    templates = [Templates(view, one, TURNS, _INDEX_SCALES) for view, one in described if one]
    if not templates:
        return []
    guesses: list[PoseHypothesis] = []
    map_windows = index.windows(_WINDOW, max(one.radius for one in templates))
    while batch := list(itertools.islice(map_windows, _WINDOWS_AT_ONCE)):
        windows = Windows.of(batch)
        guesses += [guess for one in templates for guess in one.guesses(windows, count)]
    return sorted(guesses, key=lambda guess: -guess.score)[:count]
