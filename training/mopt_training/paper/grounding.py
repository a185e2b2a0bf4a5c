"""Makes pairs out of a grounding set: a picture is the map, and a changed copy the drone's view."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from mopt_training.data.corpus import pick
from mopt_training.paper.pairs import Pair, Picture, Target

# A closer crop would move an object so far that "at the top" or "in the middle" became false.
_SMALLEST_WINDOW = 0.7
_OPPOSITES = {"left": "right", "right": "left"}
_SIDE = re.compile(
    # The "right" of "right next to the door" is no side.
    r"(?<!the )\bright(?= (?:next|beside|behind|above|below|under|in front)\b)"
    r"|\b(left|right)(?=(?:most|hand|side|wards?)?\b)",
    re.IGNORECASE,
)


def mirrored_words(text: str) -> str:
    """What is true of the mirror image: left and right change places."""
    return _SIDE.sub(lambda match: _OPPOSITES[match[1].lower()] if match[1] else match[0], text)


def simulated_pair(rng: Generator, pair: Pair) -> Pair | None:
    """The view of `pair` against a scaled and perhaps flipped copy, or None if it has no boxes."""
    boxed = [(target.texts, target.box) for target in pair.targets if target.box is not None]
    if not boxed:
        return None
    kept = np.reshape(pick(rng, boxed)[1], (2, 2))
    side = max(rng.uniform(_SMALLEST_WINDOW, 1), np.ptp(kept, axis=0).max())
    earliest, latest = (kept[1] - side).clip(0), kept[0].clip(max=1 - side)
    left, top = (earliest + rng.random(2) * (latest - earliest)).tolist()
    mirrored = bool(rng.random() < 0.5)
    targets = []
    for texts, box in boxed:
        moved = (np.subtract(box, (left, top, left, top)) / side).round(6)
        if moved.min() >= 0 and moved.max() <= 1:
            x0, y0, x1, y1 = moved.tolist()
            targets.append(
                Target.boxed(tuple(map(mirrored_words, texts)), (1 - x1, y0, 1 - x0, y1), box)
                if mirrored
                else Target.boxed(texts, (x0, y0, x1, y1), box)
            )
    view = Picture(pair.view.path, (left, top, left + float(side), top + float(side)), mirrored)
    return replace(pair, view=view, map=pair.view, targets=tuple(targets))
