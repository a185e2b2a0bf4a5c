"""Scores a model on the held-out scenes, for each combination of prompts."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.boxes import box_overlaps
from mopt_training.paper.network import PaperMopt
from mopt_training.paper.pairs import Pair
from mopt_training.paper.predictor import predict
from mopt_training.paper.prompts import COMBINATIONS, Combination, prompt_for, supports
from mopt_training.paper.store import Store


@dataclass(frozen=True, eq=False)
class Overlaps:
    """The IoU of each test object, with its scene."""

    values: Array
    scenes: Array

    @classmethod
    def of(cls, scored: Iterable[tuple[float, str]]) -> Overlaps:
        """From at least one IoU and its scene."""
        values, scenes = zip(*scored, strict=True)
        return cls(np.array(values), np.array(scenes))

    @property
    def outcomes(self) -> tuple[Array, Array, Array]:
        """The values, one an object, whose means are Acc@0.25, Acc@0.5 and mean IoU."""
        return self.values >= 0.25, self.values >= 0.5, self.values

    def margin95(self, values: Array) -> float:
        """Half the 95% interval of the mean of one value an object.

        Objects of one scene fail together, so scenes are the independent draws.
        """
        sums = np.bincount(np.unique(self.scenes, return_inverse=True)[1], values - values.mean())
        if len(sums) < 2:
            return math.nan
        return 1.96 * math.sqrt((sums**2).sum() * len(sums) / (len(sums) - 1)) / len(values)


Scores = dict[Combination, Overlaps]
"""Only the combinations that some test object has the prompts for."""


def evaluate(network: PaperMopt, store: Store) -> Scores:
    """Each held-out object is prompted once with each combination that it has."""
    scored: dict[Combination, list[tuple[float, str]]] = {one: [] for one in COMBINATIONS}
    for pair in store.splits[True]:
        asked = [(it, one) for it in pair.targets for one in COMBINATIONS if supports(it, one)]
        prompts = [prompt_for(target, combination) for target, combination in asked]
        boxes = predict(network, store.patches_of(pair), prompts, store.meanings)
        overlaps = box_overlaps(boxes, np.array([target.map_box for target, _ in asked]))
        for (_, combination), overlap in zip(asked, overlaps.diagonal(), strict=True):
            scored[combination].append((overlap, pair.scene))
    return {combination: Overlaps.of(rows) for combination, rows in scored.items() if rows}


def copied_boxes(pairs: Sequence[Pair]) -> Overlaps | None:
    """What a box prompt scores when it is simply copied onto the map, if there are any."""
    scored = [
        (box_overlaps(np.array([target.box]), np.array([target.map_box]))[0, 0], pair.scene)
        for pair in pairs
        for target in pair.targets
        if target.box is not None
    ]
    return Overlaps.of(scored) if scored else None
