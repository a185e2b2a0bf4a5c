"""What an alignment's block matches say for it: the measurements that acceptance weighs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.registration.descriptors import FeatureMap
from mopt_ros.registration.flow import BLOCK, Flow

# A block is distinctive when its best shift is e to this power times as likely as one at random.
_DISTINCTIVE = 2.5


@dataclass(frozen=True)
class Evidence:
    """Counts are of the blocks that both frame and map show."""

    block_count: int
    distinctive_count: int
    """The blocks that have one clear match, wherever it is."""
    inlier_count: int
    """Those of them whose match is where the fitted view puts it."""
    agreement: float
    """The share of all blocks' weight whose best match is there."""
    gain_sum: float
    """Of the blocks' positive log-likelihood ratios at the fit. Changed ground says nothing."""
    peak_sum: float
    """Of each block's best log-likelihood ratio."""
    variety: float
    """The variance of the frame's unit descriptors: low on fields and water, which match poorly."""
    cell_m: float
    edge_peak: float | None = None
    """The edges' correlation at the fit and elsewhere, once they have been measured."""
    edge_rival: float | None = None

    @classmethod
    def of(
        cls, features: FeatureMap, flow: Flow, weights: Array, agreeing: Array, shifts_m: Array
    ) -> Evidence:
        """For a fit that shifts each block by `shifts_m`."""
        shown = weights > 0
        peaks, votes = flow.votes.max(axis=(1, 2)), flow.votes_at(shifts_m)[shown]
        distinctive = shown & (peaks > _DISTINCTIVE)
        x, y = (flow.blocks[shown] * BLOCK + BLOCK // 2).T
        vectors = features.vectors[y, x]
        vectors = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6)
        return cls(
            block_count=int(shown.sum()),
            distinctive_count=int(distinctive.sum()),
            inlier_count=int((distinctive & agreeing).sum()),
            agreement=float(weights[agreeing].sum() / weights.sum()),
            gain_sum=float(votes.clip(0).sum()),
            peak_sum=float(peaks[shown].sum()),
            variety=float(vectors.var(axis=0).sum()),
            cell_m=flow.cells.resolution_m,
        )
