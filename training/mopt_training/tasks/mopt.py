"""Teaches MoPT the prompted object's extent in the drone's view and its place on the map."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from mopt_ros.core.arrays import Array
from mopt_ros.grounding.mopt import CELLS, WINDOW, prompt_inputs
from mopt_training.data.pair_store import PairStore
from mopt_training.data.phrasebook import subject_meanings
from mopt_training.loop import Batch, Sample, Task
from mopt_training.networks.descriptor import Descriptor
from mopt_training.networks.features import VOTERS
from mopt_training.networks.mopt import PATCHES, Mopt
from mopt_training.tasks.descriptor import log_likelihood_at

_INPUTS = ("images", "tokens", "votes", "point", "box", "text", "given", "prior")


def mopt_task(descriptor: Descriptor, store: PairStore) -> Task:
    """The head with its cached pairs and its loss."""
    meanings = subject_meanings(np.unique(store.pairs["texts"]).tolist())
    return Task("mopt", Mopt(), partial(_draw, store, store.votes(descriptor), meanings), _score)


def _draw(
    store: PairStore,
    votes: Callable[[int], Array],
    meanings: Mapping[str, Array],
    rng: Generator,
    held_out: bool,
) -> Sample:
    index = store.index(rng, held_out)
    pair = store.pairs[index]
    slot = 0 if rng.random() < 0.45 else int(rng.integers(pair["count"]))
    masks = pair["masks"][slot] / np.float32(255)
    anywhere = rng.random() < 0.17 and (ground := (pair["bare"] > 0) & pair["shown"]).any()
    has_point = anywhere or rng.random() < 0.62
    has_box = not anywhere and (not has_point or rng.random() < 0.2)
    has_text = not anywhere and rng.random() < 0.3

    weights = (ground if anywhere else masks[0] ** 2).astype(np.float64).ravel()
    spots = np.stack(
        np.divmod(rng.choice(CELLS**2, 3, p=weights / weights.sum()), CELLS)[::-1], axis=1
    )
    # People aim at the middle of a thing, but not always.
    middle = spots.mean(axis=0).round().astype(int)
    x, y = (
        middle if rng.random() < 0.6 and weights[middle[1] * CELLS + middle[0]] > 0.5 else spots[0]
    )
    point = (np.array([x, y]) + 0.5 + rng.uniform(-0.3, 0.3, 2)) / CELLS
    box = _loosened(rng, pair["boxes"][slot])
    if not has_point:
        x, y = (box.mean(axis=0) * CELLS).astype(int).clip(0, CELLS - 1)

    turn = _Turn(rng)
    inputs = prompt_inputs(
        turn.places(point) if has_point else None,
        turn.places(box) if has_box else None,
        meanings[pair["texts"][slot]] if has_text else None,
        turn.vectors(pair["lean"]),
        pair["sigma"] * np.exp(rng.normal(0, 0.25)),
    )
    tokens = store.tokens[index].reshape(2, PATCHES, PATCHES, -1)
    shifts = turn.vectors(np.stack([pair["flow"][y, x], pair["roof_shifts"][slot]]))
    return inputs | {
        "images": turn.grid(pair["images"], 1),
        "tokens": turn.grid(tokens, 1).reshape(2, PATCHES**2, -1),
        "votes": turn.grid(
            turn.grid(votes(index).reshape(VOTERS, VOTERS, WINDOW, WINDOW), 0), 2
        ).reshape(VOTERS**2, -1),
        "masks": turn.grid(masks, 1),
        "shifts": (shifts * CELLS + (WINDOW - 1) / 2).astype(np.float32),
        "is_object": np.array(not anywhere, np.float32),
        "sure": np.array(pair["bare"][y, x] if anywhere else 1, np.float32),
        "on_map": np.array(pair["on_map"][slot], np.float32),
    }


def _loosened(rng: Generator, box: Array) -> Array:
    """A box as a hand or a detector draws it: each side off by some percent, mostly outwards."""
    (x0, x1), (y0, y1) = rng.normal((-0.015, 1.015), 0.05, (2, 2))
    loosened: Array = box[0] + np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]]) @ (
        box[[1, 3]] - box[0]
    )
    return loosened


class _Turn:
    """One of the eight symmetries of a square, applied to cached features as to pictures."""

    def __init__(self, rng: Generator) -> None:
        self._signs, self._swap = rng.choice((-1, 1), 2), rng.random() < 0.5

    def vectors(self, vectors: Array) -> Array:
        turned: Array = (vectors * self._signs)[..., :: -1 if self._swap else 1]
        return turned

    def places(self, places: Array) -> Array:
        return self.vectors(places - 0.5) + 0.5

    def grid(self, values: Array, rows: int) -> Array:
        values = np.flip(values, tuple(rows + np.flatnonzero(self._signs[::-1] < 0)))
        return (values.swapaxes(rows, rows + 1) if self._swap else values).copy()


def _score(network: nn.Module, batch: Batch) -> dict[str, Tensor]:
    inputs = {**batch, "tokens": batch["tokens"].float()}
    logits, shifts, judgements = network(*(inputs[name] for name in _INPUTS))
    truth, is_object = batch["masks"], batch["is_object"]
    chances = torch.sigmoid(logits)
    dice = 1 - (2 * (chances * truth).sum(dim=(2, 3)) + 0.5) / (
        (chances**2 + truth**2).sum(dim=(2, 3)) + 0.5
    )
    pixels = F.binary_cross_entropy_with_logits(logits, truth, reduction="none").mean(dim=(2, 3))
    mask_loss = ((dice + 5 * pixels) @ truth.new_tensor([0.6, 0.8, 1.2])).float() * is_object

    reachable = ((batch["shifts"] >= 0) & (batch["shifts"] < WINDOW - 1)).all(dim=-1).float()
    reachable = reachable * torch.stack([torch.ones_like(is_object), is_object], dim=1)
    shift_loss = (
        -log_likelihood_at(shifts, batch["shifts"].clamp(0, WINDOW - 1.001), WINDOW) * reachable
    )

    overlap = _box_overlap(chances[:, 2].detach(), truth[:, 2])
    targets = torch.stack([is_object, batch["on_map"], overlap], dim=1)
    weights = torch.stack([batch["sure"], is_object, is_object], dim=1)
    judge_loss = F.binary_cross_entropy_with_logits(judgements, targets, weights)
    boxed = batch["given"][:, 1] > 0
    return {
        "loss": mask_loss.mean() + 0.4 * shift_loss.mean() + 0.6 * judge_loss,
        "shift_loss": shift_loss.mean(),
        "iou_box": overlap[boxed].mean(),
        "iou_point": overlap[~boxed & (is_object > 0)].mean(),
    }


def _box_overlap(first: Tensor, second: Tensor) -> Tensor:
    """The intersection over union of the upright boxes around two (n, h, w) masks."""
    solid = torch.stack([first, second])
    solid = solid > 0.47 * solid.amax(dim=(2, 3), keepdim=True)
    spans = torch.stack([solid.any(dim=2), solid.any(dim=3)])
    shared = (spans[:, 0] & spans[:, 1]).sum(dim=-1).prod(dim=0)
    return shared / (spans.sum(dim=-1).prod(dim=0).sum(dim=0) - shared).clamp(min=1)
