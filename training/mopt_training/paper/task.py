"""The training task of the paper's model, over mixed prompts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator
from torch import Tensor, nn

from mopt_ros.errors import InputError
from mopt_ros.locate.prompt import Prompt
from mopt_training.data.corpus import pick
from mopt_training.loop import Batch, Sample, Task
from mopt_training.paper.config import Loss
from mopt_training.paper.losses import detection_loss, token_loss
from mopt_training.paper.pairs import Pair
from mopt_training.paper.prompts import Combination, network_inputs, prompt_for, supports
from mopt_training.paper.store import Store


def paper_task(
    name: str,
    network: nn.Module,
    store: Store,
    combinations: Sequence[Combination],
    objects_per_pair: int,
    loss: Loss,
    settings: Mapping[str, object],
) -> Task:
    """Each object of a batch gets one of the `combinations` that it has the prompts for."""
    splits = {
        held_out: [
            pair
            for pair in pairs
            if any(supports(target, one) for target in pair.targets for one in combinations)
        ]
        for held_out, pairs in store.splits.items()
    }
    if not all(splits.values()):
        raise InputError(f"{name} needs a {combinations[0][0]} prompt in both splits of its data")

    def draw(rng: Generator, held_out: bool) -> Sample:
        return _sample(rng, store, pick(rng, splits[held_out]), combinations, objects_per_pair)

    return Task(name, network, draw, partial(_score, loss), settings)


def _sample(
    rng: Generator, store: Store, pair: Pair, combinations: Sequence[Combination], count: int
) -> Sample:
    prompts, map_boxes = [Prompt()] * count, np.zeros((count, 4), np.float32)
    slot = 0
    for index in rng.permutation(len(pair.targets)):
        target = pair.targets[index]
        if slot < count and (possible := [one for one in combinations if supports(target, one)]):
            wording = int(rng.integers(len(target.texts) or 1))
            prompts[slot] = prompt_for(target, pick(rng, possible), wording)
            map_boxes[slot] = target.map_box
            slot += 1
    return network_inputs(store.patches_of(pair), prompts, store.meanings) | {"truth": map_boxes}


def _score(loss: Loss, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
    used = batch["given"].any(dim=-1)
    outputs = network(**{name: value for name, value in batch.items() if name != "truth"})
    boxes, after_view, after_map = (output[used] for output in outputs)
    detection = detection_loss(boxes, batch["truth"][used])
    token = token_loss(after_view, after_map, loss.temperature)
    return {"loss": detection + loss.token_weight * token, "detection": detection, "token": token}
