"""Teaches the text token to choose the proposal that generated words describe."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import tqdm

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.boxes import box_overlaps
from mopt_ros.grounding.clauses import clause_rows
from mopt_ros.grounding.words import word_inputs
from mopt_training.cache import cached
from mopt_training.config import Config
from mopt_training.data.corpus import HELD_OUT_TOWNS, Corpus, pick
from mopt_training.data.descriptions import Describer
from mopt_training.data.frames import DetectedFrame, real_frames, town_frames
from mopt_training.data.phrasebook import Phrasebook
from mopt_training.data.towns import FIRST_SEED
from mopt_training.loop import Batch, Sample, Task
from mopt_training.networks.encoders import Detector, owl_vit
from mopt_training.networks.ranker import Ranker
from mopt_training.processes import device

_TEXTS_PER_FRAME = 48
_ABSENT_SHARE = 0.08
_CLAUSES = 5


@dataclass(frozen=True, eq=False)
class _Example:
    frame: DetectedFrame
    rows: Array
    box: Array | None


def ranker_task(config: Config, corpus: Corpus) -> Task:
    """The ranker with its described frames and its loss."""
    book = Phrasebook()
    rng = np.random.default_rng(config.seed)
    examples = {
        held_out: [
            example for frame in frames if frame.sights for example in _examples(rng, frame, book)
        ]
        for held_out, frames in _frames(config, corpus).items()
    }
    book.learn(example.rows for side in examples.values() for example in side)
    return Task("ranker", Ranker(), partial(_draw, examples, book), _score)


def _frames(config: Config, corpus: Corpus) -> dict[bool, list[DetectedFrame]]:
    detector = cache(lambda: Detector(owl_vit()).to(device()))

    def of_town(seed: int, count: int) -> list[DetectedFrame]:
        return cached(
            config.run_dir,
            "town-frames",
            (seed, count),
            lambda: list(town_frames(detector(), seed, count)),
        )

    def of_imagery(held_out: bool, count: int) -> list[DetectedFrame]:
        key = (count, [place.name for place in corpus.labelled[held_out]])
        return cached(
            config.run_dir,
            "real-frames",
            key,
            lambda: list(
                tqdm(real_frames(detector(), corpus, held_out, count), "detecting", count)
            ),
        )

    frames: dict[bool, list[DetectedFrame]] = {False: [], True: []}
    for index in tqdm(range(HELD_OUT_TOWNS + config.towns), "detecting in towns"):
        frames[index < HELD_OUT_TOWNS] += of_town(FIRST_SEED + index, config.frames_per_town)
    return {
        held_out: side + of_imagery(held_out, len(side) * 2 // 3)
        for held_out, side in frames.items()
    }


def _examples(rng: Generator, frame: DetectedFrame, book: Phrasebook) -> list[_Example]:
    examples = []
    for axes in ((), (0,), (1,), (0, 1)):
        mirrored = _mirrored(frame, axes)
        describer = Describer(rng, mirrored.sights, frame.proposals.aspect, book.fillers)
        for _ in range(_TEXTS_PER_FRAME // 4):
            text, target = describer.describe()
            if absent := rng.random() < _ABSENT_SHARE:
                text = describer.describe_absent(frame.complete)
            rows = clause_rows(text, book.tokenizer)[:_CLAUSES]
            examples.append(_Example(mirrored, rows, None if absent else target.box))
    return examples


def _mirrored(frame: DetectedFrame, axes: Sequence[int]) -> DetectedFrame:
    """The same things in other places, without running the detector again."""

    def flipped(boxes: Array) -> Array:
        boxes = boxes.copy()
        for axis in axes:
            boxes[..., [axis, axis + 2]] = 1 - boxes[..., [axis + 2, axis]]
        return boxes

    sights = tuple(replace(sight, box=flipped(sight.box)) for sight in frame.sights)
    return replace(
        frame,
        proposals=replace(frame.proposals, boxes=flipped(frame.proposals.boxes)),
        sights=sights,
    )


def _draw(
    examples: dict[bool, list[_Example]], book: Phrasebook, rng: Generator, held_out: bool
) -> Sample:
    example = pick(rng, examples[held_out])
    inputs = example.frame.proposals.ranker_inputs(book.meanings(example.rows[:, 1:]))
    inputs |= word_inputs(example.rows[:, 0], book.word_vectors[example.rows[:, 0]])
    for name in ("words", "spoken", "logits"):
        inputs[name] = inputs[name][:_CLAUSES]
    box = np.zeros(4) if example.box is None else example.box
    overlaps = box_overlaps(box[None], inputs["boxes"])[0].astype(np.float32)
    return inputs | {"overlaps": overlaps, "absent": np.array([example.box is None], np.float32)}


def _score(network: nn.Module, batch: Batch) -> dict[str, Tensor]:
    names = ("words", "spoken", "boxes", "kinds", "colours", "logits", "aspect")
    with torch.autocast(batch["boxes"].device.type, enabled=False):
        scores, nothing = network(*(batch[name] for name in names))
    overlaps, absent = batch["overlaps"], batch["absent"][:, 0] > 0
    proposed = overlaps.amax(dim=1) > 0.4
    # Any box that fits will do, and a tighter one counts for more.
    likelihood = (scores + 3 * torch.log(overlaps + 1e-4) - 20 * (overlaps < 0.3)).logsumexp(dim=1)
    doubt = F.binary_cross_entropy_with_logits(nothing, batch["absent"])
    first = overlaps.gather(1, scores.argmax(dim=1, keepdim=True))[~absent]
    return {
        "loss": -(likelihood * proposed).sum() / proposed.sum().clamp(min=1) + doubt,
        "acc25": (first > 0.25).float().mean(),
        "acc50": (first > 0.5).float().mean(),
        "absent_refused": (nothing[absent] > 0).float().mean(),
        "present_refused": (nothing[~absent] > 0).float().mean(),
    }
