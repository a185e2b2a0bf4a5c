"""Pairs of crops around an object, as MoPT gets them in flight, with the truth about them."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from mopt_ros.core.arrays import Array
from mopt_ros.grounding.mopt import CELLS, CROP_PX
from mopt_ros.grounding.proposals import balanced_lab
from mopt_training.data import augment, vocabulary
from mopt_training.data.corpus import Corpus, pick
from mopt_training.data.descriptions import colour_name
from mopt_training.data.scene import (
    Scene,
    SceneObject,
    crop_transform,
    cut,
    filled,
    misplaced,
    transformed,
)

MAX_OBJECTS = 5
PAIR = np.dtype([
    ("images", "u1", (2, CROP_PX, CROP_PX, 3)),
    ("lean", "f4", 2),
    ("sigma", "f4"),
    ("flow", "f2", (CELLS, CELLS, 2)),  # From each cell of the view to its place on the map.
    ("shown", "?", (CELLS, CELLS)),
    ("bare", "f2", (CELLS, CELLS)),  # How sure it is that a cell shows no object.
    ("count", "u1"),
    ("masks", "u1", (MAX_OBJECTS, 3, CELLS, CELLS)),  # Seen, roof and footprint.
    ("boxes", "f4", (MAX_OBJECTS, 4, 2)),
    ("roof_shifts", "f4", (MAX_OBJECTS, 2)),
    ("on_map", "?", MAX_OBJECTS),
    ("texts", "U48", MAX_OBJECTS),
])  # fmt: skip
"""Places are shares of the crop's side."""

_RARELY_ASKED = {"tree": 0.12, "bush": 0.03, "lawn": 0.3, "field": 0.2, "shed": 0.5}


def make_pair(rng: Generator, corpus: Corpus, held_out: bool) -> Array:
    """One record of PAIR. The first of its objects lies under the crop's centre."""
    while True:
        scene = corpus.object_scene(rng, held_out)
        things = _by_interest(rng, scene)
        pair = _cropped(rng, corpus, scene, things) if things else None
        if pair is not None:
            return pair


def _by_interest(rng: Generator, scene: Scene) -> list[SceneObject]:
    """The objects that lie whole in the scene, in a random order that favours likely prompts."""
    areas = np.bincount(
        scene.ids.ravel(), minlength=1 + max((one.id for one in scene.objects), default=0)
    )
    kinds = [thing.kind for thing in scene.objects]
    whole = [
        thing for thing in scene.objects
        if areas[thing.id] >= 12
        and 2 < thing.outline.min() <= thing.outline.max() < len(scene.ids) - 2
    ]  # fmt: skip
    weights = [
        areas[one.id] ** 0.6 * _RARELY_ASKED.get(one.kind, 1) / kinds.count(one.kind) ** 0.2
        for one in whole
    ]
    return [whole[index] for index in np.argsort(rng.exponential(size=len(whole)) / weights)]


def _cropped(
    rng: Generator, corpus: Corpus, scene: Scene, things: list[SceneObject]
) -> Array | None:
    spots = np.argwhere(scene.ids == things[0].id)[:, ::-1] + 0.5
    extent_px = float(np.ptp(spots, axis=0).max())
    side_px = extent_px * np.exp(rng.uniform(np.log(1.6), np.log(6)))
    side_px = np.clip(
        side_px, max(38 / scene.resolution_m, 85) * rng.uniform(1, 1.25), 1.1 * len(scene.ids)
    )
    centre = spots[rng.integers(len(spots), size=2)].mean(axis=0)
    scene_from_view = crop_transform(centre, side_px, rng.uniform(0, 2 * np.pi), CROP_PX, False)
    view_from_scene = np.linalg.inv(scene_from_view)
    lean = view_from_scene[:2, :2] @ scene.parallax(centre) * side_px / CROP_PX
    # Mostly as exact as after registration, which fits a level between ground and roofs.
    rough = rng.random() < 0.25
    sigma = rng.uniform(0.05, 0.12) if rough else rng.uniform(0.012, 0.05)
    scene_from_map = misplaced(
        rng, scene_from_view, CROP_PX, sigma * CROP_PX, 4 if rough else 1.2, 0.06 if rough else 0.02
    )
    scene_from_map[:2, 2] -= scene.parallax(centre) * rng.uniform(-1, 4) / scene.resolution_m
    map_from_scene = np.linalg.inv(scene_from_map)

    view, satellite = (
        cut(scene.view, scene_from_view, CROP_PX),
        cut(scene.map, scene_from_map, CROP_PX),
    )
    seen = cut(np.ones_like(scene.ids), scene_from_view, CROP_PX, smooth=False) > 0
    if rng.random() < 0.15:
        seen &= augment.edge_of_view(rng, CROP_PX)
    ids = cut(scene.ids, scene_from_view, CROP_PX, smooth=False) * seen
    pair = np.zeros((), PAIR)
    lab = balanced_lab(view)
    for thing in things:
        if pair["count"] < MAX_OBJECTS and (visible := ids == thing.id).sum() >= 6:
            _add_object(
                rng, pair, scene, thing, visible, lab, lean, view_from_scene, map_from_scene
            )
    if not pair["count"]:
        return None

    bare = (ids == 0) * (1.0 if scene.complete else 0.15)
    if not scene.complete and rng.random() < 0.25:
        region = augment.large_region(rng, CROP_PX) * (
            cv2.dilate(ids, np.ones((9, 9))) == 0
        ).astype(np.uint8)
        cv2.copyTo(augment.plain_ground(rng, corpus.plain_tile(rng), CROP_PX), region, view)
        bare[region > 0] = 1
    if scene.same_picture or rng.random() < 0.3:
        satellite = augment.recolour_regions(rng, augment.reshuffle_grain(rng, satellite))
    if rng.random() < 0.1:
        satellite = augment.paste_patch(rng, satellite, scene.map[::-1])
    pair["images"][0] = augment.degrade(rng, augment.relight(rng, view, 0.6), 0.7) * seen[..., None]
    pair["images"][1] = augment.degrade(rng, augment.relight(rng, satellite, 0.8), 2.0) * (
        rng.random() > 0.02
    )
    cells = (np.stack(np.meshgrid(*[np.arange(CELLS)] * 2), axis=-1) + 0.5) * CROP_PX / CELLS
    in_scene = transformed(scene_from_view, cells)
    pair["flow"] = (transformed(map_from_scene, scene.view_to_map(in_scene)) - cells) / CROP_PX
    pair["shown"] = _to_cells(seen) > 0.9
    pair["bare"], pair["lean"], pair["sigma"] = (
        _to_cells(bare) * (_to_cells(ids > 0) == 0),
        lean,
        sigma,
    )
    return pair


def _add_object(
    rng: Generator, pair: Array, scene: Scene, thing: SceneObject, visible: Array, lab: Array,
    lean: Array, view_from_scene: Array, map_from_scene: Array,
) -> None:  # fmt: skip
    height_px = float(np.percentile(scene.heights_px[scene.ids == thing.id].astype(np.float32), 88))
    camera = scene.camera_px
    roof = transformed(
        view_from_scene,
        (thing.outline * camera[2] - height_px * camera[:2]) / (camera[2] - height_px),
    )
    footprint = transformed(map_from_scene, thing.outline)
    if np.abs(roof / CROP_PX - 0.5).max() > (0.5 if pair["count"] else 0.8):
        return
    if visible.sum() < 0.45 * cv2.contourArea(roof.astype(np.float32)):
        return
    # A box is square to the frame, whose upward direction in a slanted view is about the lean's.
    angle = np.arctan2(lean[1], lean[0]) + rng.normal(0, 0.3 / (0.05 + lean @ lean))
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    turned = (np.argwhere(visible)[:, ::-1] + 0.5) @ axes.T
    (x0, y0), (x1, y1) = turned.min(axis=0) - 0.5, turned.max(axis=0) + 0.5
    colour = f"{colour_name(rng, np.median(lab[visible], axis=0))} " * (rng.random() < 0.5)
    slot = int(pair["count"])
    masks = (visible, filled(roof, CROP_PX, CROP_PX), filled(footprint, CROP_PX, CROP_PX))
    pair["masks"][slot] = [np.round(255 * _to_cells(mask)) for mask in masks]
    pair["boxes"][slot] = np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]]) @ axes / CROP_PX
    pair["roof_shifts"][slot] = (footprint - roof).mean(axis=0) / CROP_PX
    pair["on_map"][slot] = thing.on_map
    pair["texts"][slot] = f"the {colour}{pick(rng, vocabulary.NOUNS[thing.kind])}"
    pair["count"] += 1


def _to_cells(mask: Array) -> Array:
    return cv2.resize(mask.astype(np.float32), (CELLS, CELLS), interpolation=cv2.INTER_AREA)
