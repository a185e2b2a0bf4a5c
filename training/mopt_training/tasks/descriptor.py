"""Trains the descriptor to match each cell of a drone's view to its cell of the map."""

from __future__ import annotations

from functools import partial

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from mopt_ros.core.arrays import Array
from mopt_training.data import augment
from mopt_training.data.corpus import Corpus
from mopt_training.data.scene import crop_transform, cut, misplaced, transformed
from mopt_training.loop import Batch, Sample, Task
from mopt_training.networks.descriptor import Descriptor

_SIZE, _STRIDE = 128, 4
_GRID = _SIZE // _STRIDE
_QUERIES = 320


def descriptor_task(corpus: Corpus) -> Task:
    """The descriptor with its pairs and its loss."""
    return Task("descriptor", Descriptor(), partial(_draw, corpus), _score)


def _draw(corpus: Corpus, rng: Generator, held_out: bool) -> Sample:
    scene = corpus.any_scene(rng, held_out)
    full = len(scene.view)
    side = min(
        _SIZE * np.exp(rng.uniform(np.log(0.28), np.log(1.3))) / scene.resolution_m, 0.88 * full
    )
    centre = full / 2 + rng.uniform(-1, 1, 2) * max(full - 1.15 * side, 0) / 2
    scene_from_map = crop_transform(
        centre, side, rng.uniform(0, 2 * np.pi), _SIZE, rng.random() < 0.5
    )
    scene_from_view = misplaced(rng, scene_from_map, _SIZE, shift_px=7, turn_deg=6.5, scale=0.1)
    view, satellite = cut(scene.view, scene_from_view, _SIZE), cut(scene.map, scene_from_map, _SIZE)
    seen, mapped = (np.asarray(image.any(axis=2)) for image in (view, satellite))
    if rng.random() < 0.3:
        seen &= augment.edge_of_view(rng, _SIZE)
    if rng.random() < 0.05:
        mapped &= augment.edge_of_view(rng, _SIZE)
    if scene.same_picture:
        view = augment.reshuffle_grain(rng, view)
    if rng.random() < 0.35:
        # The same field on both sides, with another crop: only its edge can be matched.
        region = augment.large_region(rng, _SIZE)
        seen_region = cut(
            region, np.linalg.inv(scene_from_map) @ scene_from_view, _SIZE, smooth=False
        )
        cv2.copyTo(augment.plain_ground(rng, corpus.plain_tile(rng), _SIZE), region, satellite)
        cv2.copyTo(augment.plain_ground(rng, corpus.plain_tile(rng), _SIZE), seen_region, view)
    if rng.random() < 0.25:
        view = augment.paste_patch(rng, view, scene.map[::-1])
    for _ in range(rng.poisson(1.5 if scene.same_picture else 0.5)):
        view = augment.recolour_regions(rng, view)
    view = augment.degrade(rng, augment.relight(rng, view), 1.0) * seen[..., None]
    satellite = augment.degrade(rng, augment.relight(rng, satellite), 2.2) * mapped[..., None]

    cells = rng.choice(_GRID * _GRID, _QUERIES, replace=False)
    pixels = (np.stack([cells % _GRID, cells // _GRID], axis=1) + 0.5) * _STRIDE
    on_map = scene.view_to_map(transformed(scene_from_view, pixels))
    targets = transformed(np.linalg.inv(scene_from_map), on_map)
    inside = ((targets > _STRIDE / 2) & (targets < _SIZE - _STRIDE / 2)).all(axis=1)
    inside &= ((on_map > 0) & (on_map < full)).all(axis=1)
    usable = inside & _at(seen, pixels) & _at(mapped, targets)
    targets = (targets / _STRIDE - 0.5).clip(0, _GRID - 1.001).astype(np.float32)
    return {"view": view, "map": satellite, "cells": cells, "targets": targets, "usable": usable}


def _at(mask: Array, pixels: Array) -> Array:
    x, y = pixels.astype(int).clip(0, _SIZE - 1).T
    values: Array = mask[y, x]
    return values


def _score(network: nn.Module, batch: Batch) -> dict[str, Tensor]:
    count = len(batch["view"])
    vectors, sharpness = network(torch.cat([batch["view"], batch["map"]]))
    rows = torch.arange(count, device=vectors.device)[:, None]
    queries = (vectors[:count] * sharpness[:count, ..., None]).flatten(1, 2)[rows, batch["cells"]]
    own = vectors[count:].flatten(1, 2)
    # Cells of other places make the descriptor distinct across a whole map, not just one crop.
    others = vectors[count:, 1::2, 1::2].flatten(1, 2)
    keys = torch.cat([own, others.roll(1, 0), others.roll(2, 0)], dim=1)
    with torch.autocast(vectors.device.type, enabled=False):
        logits = queries @ keys.mT
    likelihood = log_likelihood_at(logits.log_softmax(dim=-1), batch["targets"], _GRID)
    best = logits.detach().argmax(dim=-1)
    error = (torch.stack([best % _GRID, best // _GRID], dim=-1) - batch["targets"]).norm(dim=-1)
    usable = batch["usable"]
    return {"loss": -likelihood[usable].mean(), "found": (error[usable] < 1.5).float().mean()}


def log_likelihood_at(log_odds: Tensor, targets: Tensor, grid: int) -> Tensor:
    """(..., cells) of a square grid, read bilinearly at (..., 2) cell positions x, y."""
    corner = targets.floor()
    fx, fy = (targets - corner).unbind(dim=-1)
    first = (corner[..., 1] * grid + corner[..., 0]).long()
    cells = torch.stack([first, first + 1, first + grid, first + grid + 1], dim=-1)
    weights = torch.stack([(1 - fx) * (1 - fy), fx * (1 - fy), (1 - fx) * fy, fx * fy], dim=-1)
    return (log_odds.gather(-1, cells) * weights).sum(dim=-1)
