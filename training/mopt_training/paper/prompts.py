"""The seven combinations of prompts, and prompts as the network's inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.locate.prompt import Prompt
from mopt_training.networks.encoders import CLIP_WIDTH
from mopt_training.paper.pairs import Target

Combination = tuple[str, ...]
KINDS: Combination = ("text", "box", "point")
COMBINATIONS: tuple[Combination, ...] = tuple(
    combination for count in (1, 2, 3) for combination in combinations(KINDS, count)
)
"""In the order of the paper's Table 2."""


def supports(target: Target, combination: Combination) -> bool:
    """Whether an object has all of these prompts."""
    prompts = {"text": target.texts, "box": target.box, "point": target.point}
    return all(prompts[kind] for kind in combination)


def prompt_for(target: Target, combination: Combination, wording: int = 0) -> Prompt:
    """Only these prompts of an object. `wording` chooses among its texts."""
    return Prompt(
        target.point if "point" in combination else None,
        target.box if "box" in combination else None,
        target.texts[wording] if "text" in combination else "",
    )


def network_inputs(
    patches: Array, prompts: Sequence[Prompt], meanings: Mapping[str, Array]
) -> dict[str, Array]:
    """The arguments of `PaperMopt.forward` for one pair. An empty prompt fills an unused place."""
    silence = np.zeros(CLIP_WIDTH, np.float32)
    return {
        "patches": patches,
        "text": np.stack([meanings[one.text] if one.text else silence for one in prompts]),
        "box": np.array([one.box or (0, 0, 0, 0) for one in prompts], np.float32),
        "point": np.array([one.point or (0, 0) for one in prompts], np.float32),
        "given": np.array([[bool(getattr(one, kind)) for kind in KINDS] for one in prompts]),
    }
