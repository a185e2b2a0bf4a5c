"""How far each part of a roughly placed frame still lies from its place on the map."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mopt_ros.arrays import Array
from mopt_ros.geometry.grid import Grid
from mopt_ros.locate.descriptors import Described

REACH = 8
"""The greatest shift, in cells."""
BLOCK = 4
"""Cells a side that vote together."""
SPAN = 2 * REACH + 1
SHIFTS = np.stack(np.meshgrid(np.arange(SPAN) - REACH, REACH - np.arange(SPAN)), axis=-1)
"""(SPAN, SPAN, 2) cells east and north for each entry of a vote."""
# The share of cells taken to show something that the map lacks. It caps what one cell can veto.
_CHANGED = 0.3
# True matches reach 0.76 of their peak that far away, where tall things smear them along the lean.
_SLIDING = 0.85


@dataclass(frozen=True, eq=False)
class Flow:
    """Each block's mean log-likelihood ratio for each shift, against a shift at random."""

    cells: Grid
    blocks: Array
    """(n, 2) column and row of the blocks that both frame and map show."""
    votes: Array
    """(n, SPAN, SPAN)."""

    @classmethod
    def between(cls, frame: Described, chart: Described) -> Flow:
        """`chart` has REACH more cells than `frame` on every side."""
        rows, columns = frame.grid.height // BLOCK, frame.grid.width // BLOCK
        blocks = frame.vectors.reshape(rows, BLOCK, columns, BLOCK, -1).swapaxes(1, 2)
        charted = chart.vectors[REACH + 2 : -REACH : BLOCK, REACH + 2 : -REACH : BLOCK].any(axis=2)
        ys, xs = np.nonzero((blocks.any(axis=-1).mean(axis=(2, 3)) >= 0.5) & charted)
        side = BLOCK + 2 * REACH
        windows = sliding_window_view(chart.vectors, (side, side), axis=(0, 1)).transpose(
            0, 1, 3, 4, 2
        )
        windows = windows[ys * BLOCK, xs * BLOCK].reshape(len(ys), side * side, blocks.shape[-1])
        scores = blocks[ys, xs].reshape(
            len(ys), BLOCK * BLOCK, blocks.shape[-1]
        ) @ windows.swapaxes(1, 2)
        scores = scores.reshape(len(ys), BLOCK, BLOCK, side, side)
        votes = np.empty((len(ys), BLOCK, BLOCK, SPAN, SPAN), np.float32)
        for y, x in np.ndindex(BLOCK, BLOCK):
            votes[:, y, x] = scores[:, y, x, y : y + SPAN, x : x + SPAN]
        np.exp(votes, out=votes)  # Sharpness is below 40, so this cannot overflow.
        votes *= (1 - _CHANGED) / votes.mean(axis=(3, 4), keepdims=True)
        return cls(
            frame.grid, np.stack([xs, ys], axis=1), np.log(votes + _CHANGED).mean(axis=(1, 2))
        )

    def matches(self) -> tuple[Array, Array, Array]:
        """Each block's (n, 2) centre, its likeliest (n, 2) shift in metres, and its strength."""
        votes = self.votes
        flat = votes.reshape(len(votes), SPAN * SPAN)
        best = SHIFTS.reshape(-1, 2)[flat.argmax(axis=1)]
        beside = (np.abs(SHIFTS - best[:, None, None]) <= 1).all(axis=-1)
        weights = np.exp(2 * votes) * beside
        shifts = np.tensordot(weights, SHIFTS, 2) / weights.sum(axis=(1, 2))[:, None]
        centres_m = self.cells.pixel_to_world((self.blocks + 0.5) * BLOCK)
        return centres_m, shifts * self.cells.resolution_m, flat.max(axis=1)

    def slides(self) -> bool:
        """Whether the whole frame fits about as well some cells away: on rows, or along a road."""
        total = cv2.blur(np.maximum(self.votes - 1, 0).sum(axis=0), (3, 3))
        total -= np.median(total)
        away = np.linalg.norm(SHIFTS - SHIFTS.reshape(-1, 2)[total.argmax()], axis=-1) > 3.5
        return bool(total[away].max() > _SLIDING * total.max())
