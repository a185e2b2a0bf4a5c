"""Samples the prompts of the checked flight at random, independently of the answers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage

from mopt_ros.core.arrays import Array, Box
from mopt_ros.locate.prompt import Prompt
from mopt_ros.sim.gazebo.survey import SurveyedObject

# Of an object that a person could fairly box or name: its least side, and the share of its box
# that it fills. One that the picture's edge cuts has no centre to be found.
_MIN_SIDE_PX, _MIN_FILL = 12, 0.3


@dataclass(frozen=True)
class SurveyedPrompt:
    """A prompt about a surveyed object.

    `kind` is click, box or text; `label` and `box` are the target's in the survey.
    """

    label: int
    object_id: int
    about: str
    box: Box
    kind: str
    prompt: Prompt


def sample_prompts(
    labels: Array, targets: Sequence[SurveyedObject], each: int, rng: np.random.Generator
) -> list[SurveyedPrompt]:
    """Up to `each` prompts of every kind, all about different objects, for a picture of labels."""
    seen = {
        label: (targets[label - 1], window)
        for label, window in enumerate(ndimage.find_objects(labels), 1)
        if window
    }
    names = Counter(_words(target) for target, _ in seen.values() if not target.spot)
    pools: dict[str, list[SurveyedPrompt]] = {"text": [], "box": [], "click": []}
    for label, (target, (rows, columns)) in seen.items():
        mask, words = labels[rows, columns] == label, _words(target)
        box = (float(columns.start), float(rows.start), float(columns.stop), float(rows.stop))
        if 0 in box[:2] or rows.stop == labels.shape[0] or columns.stop == labels.shape[1]:
            continue
        surveyed = partial(SurveyedPrompt, label, target.town_object.id, words, box)
        if target.spot:
            y, x = (np.argwhere(mask).mean(axis=0) + 0.5).tolist()
            point = (box[0] + x, box[1] + y)
            pools["click"].append(surveyed("click", Prompt(point=point)))
        elif min(mask.shape) >= _MIN_SIDE_PX and mask.mean() >= _MIN_FILL:
            pools["box"].append(surveyed("box", Prompt(box=box)))
            if names[words] == 1:
                pools["text"].append(surveyed("text", Prompt(text=words)))
    drawn: dict[int, SurveyedPrompt] = {}
    for pool in pools.values():
        fresh = [one for one in pool if one.object_id not in drawn]
        for index in rng.permutation(len(fresh))[:each]:
            drawn[fresh[index].object_id] = fresh[index]
    return list(drawn.values())


def _words(target: SurveyedObject) -> str:
    return f"the {target.town_object.colour} {target.town_object.kind}"
