"""Whole frames with their objects and the detector's proposals, for the ranking of words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage

from mopt_ros.core.arrays import Array, Image
from mopt_ros.geometry.camera import Camera
from mopt_ros.grounding.proposals import Proposals, balanced_lab, detector_input
from mopt_ros.sim.town import Renderer, Town
from mopt_training.data import augment
from mopt_training.data.corpus import Corpus, pick
from mopt_training.data.descriptions import Sight
from mopt_training.data.raised import raised_scene
from mopt_training.data.towns import looking_at, pick_object
from mopt_training.networks.encoders import Detector
from mopt_training.processes import device, mixed_precision

# The detector sees 32-pixel patches, and finds little that is smaller than this share of a frame.
_MIN_SIDE = 0.012


@dataclass(frozen=True, eq=False)
class DetectedFrame:
    """`complete` says that `sights` lists everything in view."""

    proposals: Proposals
    sights: tuple[Sight, ...]
    complete: bool


def town_frames(detector: Detector, seed: int, count: int) -> Iterator[DetectedFrame]:
    """Views of one generated town from 40 to 220 m."""
    rng = np.random.default_rng([seed, 1])
    town = Town.generate(seed)
    renderer = Renderer(town)
    kinds = {thing.id: thing.kind for thing in town.objects}
    for _ in range(count):
        camera = Camera.from_hfov(
            *pick(rng, ((1120, 630), (1120, 630), (960, 720))), rng.uniform(60, 88)
        )
        place_m = 0.7 * pick_object(rng, town).centre_m + rng.normal(0, 15, 2)
        rendering = renderer.render(camera, looking_at(rng, place_m, 40 * 5.5 ** rng.beta(2.5, 2)))
        yield _detected(rng, detector, rendering.image, rendering.object_ids, kinds, complete=True)


def real_frames(
    detector: Detector, corpus: Corpus, held_out: bool, count: int
) -> Iterator[DetectedFrame]:
    """Labelled tiles, with their buildings raised."""
    rng = np.random.default_rng([held_out, 2])
    places = [place for place in corpus.labelled[held_out] if len(corpus.labels[place.name]) >= 6]
    for index in rng.permutation(len(places))[:count]:
        scene = raised_scene(rng, places[index], corpus.labels[places[index].name])
        rows = int(len(scene.view) * rng.uniform(0.6, 1))
        kinds = {thing.id: thing.kind for thing in scene.objects}
        yield _detected(rng, detector, scene.view[:rows], scene.ids[:rows], kinds, complete=False)


def _detected(
    rng: Generator,
    detector: Detector,
    image: Image,
    ids: Array,
    kinds: Mapping[int, str],
    complete: bool,
) -> DetectedFrame:
    lab = balanced_lab(image)
    size = np.array(image.shape[1::-1] * 2)
    sights = []
    for number, region in enumerate(ndimage.find_objects(ids), 1):
        if region is not None:
            rows, columns = region
            box = np.array([columns.start, rows.start, columns.stop, rows.stop]) / size
            if (box[2:] - box[:2]).min() > _MIN_SIDE:
                sights.append(
                    Sight(kinds[number], box, _main_colour(lab[region], ids[region] == number))
                )
    square = detector_input(augment.degrade(rng, augment.relight(rng, image, 0.35), 0.5))
    with torch.no_grad(), mixed_precision():
        outputs = detector(torch.from_numpy(square)[None].to(device()))
    boxes, looks, logits = (output[0].cpu().numpy() for output in outputs)
    proposals = Proposals.of(square, size[0] / size[1], boxes, looks.astype(np.float16), logits)
    return DetectedFrame(proposals, tuple(sights), complete)


def _main_colour(lab: Array, mask: Array) -> Array:
    """The colour of the inside, and of the upper part, which in a slanted view is the roof."""
    depth = cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_L1, 3)[1:-1, 1:-1]
    inner = lab[depth >= 0.3 * depth.max()]
    colour: Array = np.median(inner[: 1 + 2 * len(inner) // 3], axis=0)
    return colour
