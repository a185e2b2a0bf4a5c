"""The height of a clicked spot that may stand too far above the fitted ground for MoPT.

The frame around the spot is laid on levels ever higher up its ray. On the right one, a roof has
the size and the place that the map gives it. Walls match on none, and leave the height in doubt.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.rectify import Rectifier
from mopt_ros.geometry.uncertainty import SIGMAS_95_LINE
from mopt_ros.geometry.view import View
from mopt_ros.registration.alignment import Alignment
from mopt_ros.registration.descriptors import STRIDE, TILE_PX, FeatureExtractor, FeatureMap
from mopt_ros.registration.flow import BLOCK, REACH, Flow

_LOW_M = 9.0
"""MoPT finds lower heights by itself."""
_HIGHEST_M, _HIGHEST_SHARE = 70.0, 0.7
_MIN_PARALLAX = 0.05
# Votes above which the ground's own match settles it, for an object and for any other spot.
_OBJECT_PLAIN, _OTHER_PLAIN = 2.2, 1.5
# A height is taken when it has this vote, and those within a few metres this share of the chances.
_CLEAR, _NEAR_M, _SURE = 1.4, 5.0, 0.6
# Before the votes: the odds that an object is high, or any other spot; and the further height
# that is e times as rare.
_OBJECT_ODDS, _OTHER_ODDS, _RARER_M, _VOTE_WEIGHT = 0.33, 0.02, 15.0, 2.0
# Four levels share one run of the descriptor. A crop's outer blocks are only surroundings.
_LEVELS, _SLOT_PX, _BLOCK_PX = 4, TILE_PX // 2, STRIDE * BLOCK
_AROUND_BLOCKS, _OUTER_BLOCKS = 4, 2


@dataclass(frozen=True)
class HeightEstimate:
    """How far above the fitted ground to look again, and the doubt that is left about that."""

    height_m: float = 0.0
    sigma_m: float = 0.0


def estimate_height(
    extractor: FeatureExtractor,
    rectifier: Rectifier,
    match: Alignment,
    pixel: Array,
    is_object: bool,
) -> HeightEstimate:
    """For a pixel whose ray meets the ground. A roof that fills MoPT's crop is no object to it."""
    view = match.view
    ground_m = view.pixel_to_world(pixel[None])[0]
    low = _votes(match.flow, match.flow_view, pixel, np.linspace(-_LOW_M, _LOW_M, 11)).max()
    span_m = min(_HIGHEST_M, _HIGHEST_SHARE * (view.pose.position_m[2] - ground_m[2])) - _LOW_M
    is_plain = low > (_OBJECT_PLAIN if is_object else _OTHER_PLAIN)
    if is_plain or span_m <= 0 or np.hypot(*view.parallax_per_m(ground_m)) < _MIN_PARALLAX:
        return HeightEstimate()
    steps_m = np.linspace(-0.5, 0.5, 10, endpoint=False) * span_m / _LEVELS
    levels_m = _LOW_M + (np.arange(_LEVELS) + 0.5) * span_m / _LEVELS
    views = [view.raised(level_m) for level_m in levels_m]
    flows = _flows(extractor, rectifier, views, pixel, match.flow.cells.resolution_m)
    votes = np.concatenate(
        [_votes(*level, pixel, steps_m) for level in zip(flows, views, strict=True)]
    )
    heights_m = (levels_m[:, None] + steps_m).ravel()
    usual = np.exp(-heights_m / _RARER_M)
    usual *= (_OBJECT_ODDS if is_object else _OTHER_ODDS) / usual.sum()
    odds = np.exp(_VOTE_WEIGHT * (votes - low)) * usual
    best = int(odds.argmax())
    near = odds[abs(heights_m - heights_m[best]) <= _NEAR_M].sum() / (1 + odds.sum())
    height_m = float(heights_m[best]) if votes[best] > _CLEAR and near > _SURE else 0.0
    # What holds 95% of the chances. The low heights together have odds of 1.
    gaps_m, odds = abs(np.append(heights_m, 0) - height_m), np.append(odds, 1)
    order = gaps_m.argsort()
    reach_m = gaps_m[order][np.searchsorted(odds[order].cumsum(), 0.95 * odds.sum())]
    return HeightEstimate(height_m, float(reach_m) / SIGMAS_95_LINE)


def _flows(
    extractor: FeatureExtractor,
    rectifier: Rectifier,
    views: list[View],
    pixel: Array,
    cell_m: float,
) -> list[Flow]:
    """For each view, that of the few blocks around the pixel."""
    tile, slots = np.zeros((TILE_PX, TILE_PX, 3), np.uint8), []
    for index, view in enumerate(views):
        place_m = np.nan_to_num(view.pixel_to_world(pixel[None]))
        grid = Grid.covering(view.frame, place_m, cell_m / STRIDE, _BLOCK_PX)
        grid = grid.padded(_AROUND_BLOCKS * _BLOCK_PX)
        top, left = (_SLOT_PX * at for at in divmod(index, 2))
        tile[top : top + grid.height, left : left + grid.width] = rectifier.onto(view, grid)
        slots.append((grid, top, left))
    vectors = extractor.of_view(tile, grid.part(0, 0, TILE_PX, TILE_PX)).vectors
    flows, outer = [], _OUTER_BLOCKS * BLOCK
    for grid, top, left in slots:
        cells = grid.coarsened(STRIDE).padded(-outer)
        own = vectors[top // STRIDE + outer :, left // STRIDE + outer :]
        described = FeatureMap(cells, own[: cells.height, : cells.width])
        flows.append(Flow.between(described, extractor.of_map(cells.padded(REACH))))
    return flows


def _votes(flow: Flow, laid: View, pixel: Array, rises_m: Array) -> Array:
    """How well the blocks around a pixel match, if they stand that far above where they lie."""
    ground_m = np.nan_to_num(laid.pixel_to_world(pixel[None])[0])
    apart = flow.blocks + 0.5 - flow.cells.world_to_pixel(ground_m) / BLOCK
    weights = np.exp(-(apart**2).sum(axis=1) / 2) / math.tau
    # A cell's play, since maps show tall things leaning a little too.
    votes = cv2.dilate(np.tensordot(weights, flow.votes, 1), np.ones((3, 3), np.uint8))
    shifts = np.rint(-rises_m[:, None] * laid.parallax_per_m(ground_m) / flow.cells.resolution_m)
    x, y = shifts.clip(-REACH, REACH).astype(int).T
    return np.where(abs(shifts).max(axis=1) <= REACH, votes[REACH - y, REACH + x], 0)
