"""Block matching: a cost volume of each block of a rectified frame against shifts on the map."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.grid import Grid
from mopt_ros.registration.descriptors import FeatureMap

REACH = 8
"""The greatest shift, in cells."""
BLOCK = 4
"""Cells a side that vote together."""
SPAN = 2 * REACH + 1
SHIFTS = np.stack(np.meshgrid(np.arange(SPAN) - REACH, REACH - np.arange(SPAN)), axis=-1)
"""(SPAN, SPAN, 2) cells east and north for each entry of a vote."""
_SIDE = BLOCK + 2 * REACH
_BESIDE = np.argwhere(np.ones((3, 3))) - 1
# The share of cells taken to show something that the map lacks. It caps what one cell can veto.
_CHANGED = 0.3


@dataclass(frozen=True, eq=False)
class Flow:
    """Each block's mean log-likelihood ratio for each shift, against a shift at random."""

    cells: Grid
    blocks: Array
    """(n, 2) column and row of the blocks that both frame and map show."""
    votes: Array
    """(n, SPAN, SPAN)."""

    @classmethod
    def between(cls, frame: FeatureMap, map_features: FeatureMap) -> Flow:
        """`map_features` has REACH more cells than `frame` on every side."""
        rows, columns = frame.grid.height // BLOCK, frame.grid.width // BLOCK
        # Column by column, so that a block's window in a strip of the map is one run of memory.
        blocks = frame.vectors.reshape(rows, BLOCK, columns, BLOCK, -1).transpose(0, 2, 3, 1, 4)
        on_map = map_features.vectors[REACH + 2 : -REACH : BLOCK, REACH + 2 : -REACH : BLOCK].any(
            axis=2
        )
        shown = ((blocks[..., 0] != 0).mean(axis=(2, 3)) >= 0.5) & on_map
        votes = [np.empty((0, SPAN, SPAN), np.float32)]
        for row in np.flatnonzero(shown.any(axis=1)):
            (used,) = np.nonzero(shown[row])
            first, last = used[0], used[-1] + 1
            strip = map_features.vectors[row * BLOCK :, first * BLOCK :][
                :_SIDE, : (last - first - 1) * BLOCK + _SIDE
            ]
            votes.append(_votes(blocks[row, first:last], strip)[used - first])
        return cls(frame.grid, np.argwhere(shown)[:, ::-1], np.concatenate(votes))

    def matches(self) -> tuple[Array, Array, Array]:
        """Each block's (n, 2) centre, its likeliest (n, 2) shift in metres, and its strength."""
        flat = self.votes.reshape(len(self.votes), SPAN * SPAN)
        beside = np.stack(np.divmod(flat.argmax(axis=1), SPAN), axis=1)[:, None] + _BESIDE
        y, x = beside.clip(0, SPAN - 1).transpose(2, 0, 1)
        weights = np.exp(2 * np.take_along_axis(flat, y * SPAN + x, axis=1))
        weights *= (beside[..., 0] == y) & (beside[..., 1] == x)
        shifts = (weights[..., None] * SHIFTS[y, x]).sum(axis=1) / weights.sum(axis=1)[:, None]
        centres_m = self.cells.pixel_to_world((self.blocks + 0.5) * BLOCK)
        return centres_m, shifts * self.cells.resolution_m, flat.max(axis=1)

    def votes_at(self, shifts_m: Array) -> Array:
        """Each block's vote for its own one of (n, 2) shifts, which are cut to the reach."""
        east, north = np.rint(shifts_m / self.cells.resolution_m).clip(-REACH, REACH).astype(int).T
        votes: Array = self.votes[np.arange(len(self.votes)), REACH - north, REACH + east]
        return votes


def _votes(blocks: Array, strip: Array) -> Array:
    """For a row of (n, x, y, channels) blocks, and the strip of the map that they may lie in."""
    strip = np.ascontiguousarray(strip.swapaxes(0, 1))
    count, channels = len(blocks), strip.shape[2]
    steps = (BLOCK * strip.strides[0], *strip.strides[1:])
    windows = as_strided(strip, (count, _SIDE * _SIDE, channels), steps)
    scores = blocks.reshape(count, BLOCK * BLOCK, channels) @ windows.swapaxes(1, 2)
    # Each cell's own shifts start at that cell's place in the block.
    block, x, y, across, down = scores.reshape(count, BLOCK, BLOCK, _SIDE, _SIDE).strides
    shape, steps = (count, BLOCK, BLOCK, SPAN, SPAN), (block, x + across, y + down, across, down)
    odds = as_strided(scores, shape, steps).reshape(count, BLOCK * BLOCK, SPAN * SPAN)
    np.exp(odds, out=odds)  # Sharpness is below 40, so this cannot overflow.
    odds *= (1 - _CHANGED) / odds.mean(axis=2, keepdims=True)
    odds += _CHANGED
    # Each is below 203, so neither can their product.
    votes: Array = np.log(odds.prod(axis=1)).reshape(count, SPAN, SPAN).swapaxes(1, 2) / BLOCK**2
    return votes
