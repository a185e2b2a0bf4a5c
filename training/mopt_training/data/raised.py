"""Slanted views of real imagery, made by raising its outlined objects off the ground."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from mopt_ros.core.arrays import Array, Image
from mopt_training.data.imagery import Place
from mopt_training.data.labels import Label
from mopt_training.data.scene import Scene, SceneObject, filled

BUILDINGS = frozenset({"house", "building", "roof", "warehouse", "storage tank"})
MOVING = frozenset({"car", "truck", "boat", "aeroplane", "person"})


def raised_scene(rng: Generator, place: Place, labels: Sequence[Label]) -> Scene:
    """One date seen at a random slant, against another date where there is one."""
    dates = list(rng.permutation(len(place.dates)))
    source = place.dates[dates[0]]
    slant = rng.uniform(0, 0.6) if rng.random() < 0.5 else rng.uniform(0.4, 1.6)
    angle = rng.uniform(0, 2 * np.pi)
    parallax = slant * np.array([np.cos(angle), np.sin(angle)])
    view = source.copy()
    heights_px = np.zeros(view.shape[:2], np.float32)
    ids = np.zeros(view.shape[:2], np.uint16)
    objects = [
        SceneObject(number, label.kind, label.outline, label.kind not in MOVING or len(dates) == 1)
        for number, label in enumerate(labels, 1)
    ]
    # The farthest first, so that nearer ones hide them.
    for thing in sorted(objects, key=lambda thing: -float(thing.outline.mean(axis=0) @ parallax)):
        height_px = _height_m(rng, thing, place.resolution_m) / place.resolution_m
        _raise(rng, thing, height_px, parallax, source, (view, heights_px, ids))
    return Scene(
        view, place.dates[dates[-1]], heights_px, np.append(-parallax, 1) * 1e6, ids,
        tuple(objects),
        place.resolution_m, complete=False, same_picture=len(dates) == 1,
    )  # fmt: skip


def _height_m(rng: Generator, thing: SceneObject, resolution_m: float) -> float:
    size_m = np.sqrt(cv2.contourArea(thing.outline)) * resolution_m
    if thing.kind in BUILDINGS:
        return float(min(rng.uniform(0.15, 0.55) * size_m, 25))
    return float(min(rng.uniform(0.3, 0.8) * size_m, 9)) if thing.kind == "tree" else 0.0


def _raise(
    rng: Generator, thing: SceneObject, height_px: float, parallax: Array, source: Image,
    layers: tuple[Image, Array, Array],
) -> None:  # fmt: skip
    """Stacks the footprint pixel by pixel along the parallax as walls, and puts the roof on top."""
    view, heights_px, ids = layers
    left, top, width, height = cv2.boundingRect(thing.outline)
    rows, columns = np.nonzero(filled(thing.outline - (left, top), width, height))
    rows, columns = (rows + top).clip(0, len(view) - 1), (columns + left).clip(0, len(view) - 1)
    roof = source[rows, columns]
    levels = int(height_px * np.abs(parallax).max())
    wall = np.clip(rng.uniform(70, 230) + rng.normal(0, 10, 3), 1, 255)
    window, storey_px = wall * rng.uniform(0.25, 0.9), int(rng.integers(3, 7))
    glazed = ((rows + columns) % 5 < 3)[:, None]
    walls = (wall, np.where(glazed, window, wall))
    if thing.kind == "tree":
        walls = (rng.permutation(roof) * 0.7, roof * 0.9)
    for level in [*range(0, levels, 1 + levels // 12), levels]:
        level_px = height_px * (level / levels if levels else 1)
        dx, dy = np.round(level_px * parallax).astype(int)
        at = ((rows + dy).clip(0, len(view) - 1), (columns + dx).clip(0, len(view) - 1))
        view[at] = roof if level == levels else walls[level % storey_px >= storey_px / 2]
        heights_px[at], ids[at] = level_px, thing.id
