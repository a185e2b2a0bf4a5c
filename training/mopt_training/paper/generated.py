"""Writes a table of pairs like those that an aircraft gets from its telemetry alone.

The view is a north-up crop of a frame laid on the ground, and the map's crop is misplaced as by a
wrong pose. All outlines are generated or model-labelled, and all words are generated.
"""

from __future__ import annotations

import csv
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from tqdm import trange

from mopt_ros.core.arrays import Array, Image
from mopt_ros.core.atomic import replacing
from mopt_ros.files.images import write_image
from mopt_ros.grounding.proposals import balanced_lab
from mopt_training.data import augment
from mopt_training.data.corpus import Corpus
from mopt_training.data.descriptions import Describer, Sight
from mopt_training.data.scene import Scene, crop_transform, cut, misplaced, transformed
from mopt_training.paper.readers.table import MAP_BOX

_SHIFT, _TURN_DEG, _SCALE = (0.05, 0.12), 4, 0.05
"""The errors of telemetry: the shift's root mean square as a share of the side, and two sigmas."""
# About one patch of a small picture. Less than that cannot be found again.
_MIN_EXTENT = 0.08
_MAX_OBJECTS = 6
_DESCRIPTIONS = 16
_FILLERS = ("old", "new", "plain", "ordinary", "main", "modern")


@dataclass(frozen=True, eq=False)
class _Crops:
    view: Image
    map: Image
    objects: list[tuple[str, Array, Array]]
    """Words, the box in the view and the box on the map, from 0 to 1."""


def write_pairs(
    path: Path, corpus: Corpus, seed: tuple[int, ...], pairs: int, test_pairs: int, size: int
) -> None:
    """Writes pictures of `size` pixels beside `path`, and then the table."""
    rows: list[list[object]] = [
        ["scene", "split", "file", "map", "text", "x0", "y0", "x1", "y1", *MAP_BOX]
    ]
    for index in trange(test_pairs + pairs, desc="generating pairs", mininterval=2):
        rng, held_out = np.random.default_rng([*seed, index]), index < test_pairs
        crops = None
        while crops is None:
            scene = corpus.object_scene(rng, held_out)
            crops = _cropped(rng, scene, size)
        split, names = "test" if held_out else "train", (f"{index}_view.png", f"{index}_map.png")
        write_image(path.with_name(names[0]), crops.view)
        write_image(path.with_name(names[1]), crops.map)
        place = f"{split}-{zlib.crc32(scene.map.tobytes()):08x}"
        for text, *boxes in crops.objects:
            rows.append([place, split, *names, text, *(np.concatenate(boxes) * size).round(2)])
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def _cropped(rng: Generator, scene: Scene, size: int) -> _Crops | None:
    """A square anywhere in the scene, if it holds at least two objects to choose between."""
    side_px = len(scene.ids) * np.exp(rng.uniform(np.log(0.35), np.log(0.95)))
    centre = rng.uniform(side_px / 2, len(scene.ids) - side_px / 2, 2)
    scene_from_view = crop_transform(centre, side_px, 0, size, False)
    shift_px = rng.uniform(*_SHIFT) * size / np.sqrt(2)
    scene_from_map = misplaced(rng, scene_from_view, size, shift_px, _TURN_DEG, _SCALE)
    map_from_scene = np.linalg.inv(scene_from_map)
    ids = cut(scene.ids, scene_from_view, size, smooth=False)
    regions = dict(enumerate(ndimage.find_objects(ids), 1))
    boxes, map_boxes = {}, {}
    for thing in scene.objects:
        if (region := regions.get(thing.id)) is not None:
            rows, columns = region
            boxes[thing] = np.array([columns.start, rows.start, columns.stop, rows.stop]) / size
            footprint = transformed(map_from_scene, thing.outline) / size
            map_box = np.concatenate([footprint.min(axis=0), footprint.max(axis=0)])
            if thing.on_map and _is_findable(boxes[thing]) and _is_findable(map_box):
                map_boxes[thing] = map_box
    if len(map_boxes) < 2:
        return None

    view, satellite = cut(scene.view, scene_from_view, size), cut(scene.map, scene_from_map, size)
    lab = balanced_lab(view)
    things = {
        Sight(thing.kind, box, np.median(lab[ids == thing.id], axis=0)): thing
        for thing, box in boxes.items()
    }
    describer = Describer(rng, list(things), 1, _FILLERS)
    texts = {sight: text for text, sight in (describer.describe() for _ in range(_DESCRIPTIONS))}
    objects = [
        (text, sight.box, map_boxes[things[sight]])
        for sight, text in texts.items()
        if things[sight] in map_boxes
    ]
    if len(objects) < 2:
        return None
    if scene.same_picture:
        satellite = augment.reshuffle_grain(rng, satellite)
    if rng.random() < 0.3:
        satellite = augment.recolour_regions(rng, satellite)
    return _Crops(
        augment.degrade(rng, augment.relight(rng, view, 0.4), 0.7),
        augment.degrade(rng, augment.relight(rng, satellite, 0.8), 1.5),
        objects[:_MAX_OBJECTS],
    )


def _is_findable(box: Array) -> bool:
    """Whether a box is large enough, and whole in its picture."""
    return bool(box.min() > 0 and box.max() < 1 and np.prod(box[2:] - box[:2]) >= _MIN_EXTENT**2)
