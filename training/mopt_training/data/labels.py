"""Model-made labels for overhead tiles: OWL-ViT proposes and names boxes, and SAM outlines them."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from tqdm import tqdm
from transformers import SamModel

from mopt_ros.core.arrays import Array, Image
from mopt_ros.grounding.proposals import detector_input
from mopt_training.data.imagery import TILE_PX, Place
from mopt_training.networks.encoders import (
    IMAGENET,
    KINDS,
    Detector,
    normalised,
    owl_vit,
)
from mopt_training.networks.pretrained import SAM, pretrained
from mopt_training.processes import device, mixed_precision

_MAX_OBJECTS = 28
# SAM runs at 28 x 28 patches, five times as fast as at its own 64 x 64, and still above our tiles.
_SAM_GRID = 28


@dataclass(frozen=True, eq=False)
class Label:
    """One outlined object. `score` is the detector's, and `outline` is (n, 2) tile pixels."""

    kind: str
    score: float
    outline: Array


def read_labels(path: Path) -> dict[str, list[Label]]:
    """The labels of each place in a file that `label_places` wrote; torn lines are left out."""
    labels = {}
    for line in path.read_text().splitlines() if path.exists() else ():
        with suppress(json.JSONDecodeError):
            name, rows = json.loads(line)
            labels[name] = [
                Label(kind, score, np.array(outline, np.float32)) for kind, score, outline in rows
            ]
    return labels


def label_places(places: Sequence[Place], count: int, path: Path) -> dict[str, list[Label]]:
    """Labels for the first date of the `count` busiest places, added to `path` one by one."""
    done = read_labels(path)
    busiest = sorted(places, key=lambda place: place.busyness, reverse=True)[:count]
    missing = [place for place in busiest if place.name not in done]
    if missing:
        labeller = _Labeller()
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", buffering=1) as file:
            print(file=file)  # Ends a line that a kill may have torn.
            for place in tqdm(missing, desc="labelling"):
                labels = labeller.label(place.dates[0])
                rows = [(one.kind, one.score, one.outline.round(1).tolist()) for one in labels]
                print(json.dumps([place.name, rows]), file=file)
    return read_labels(path)


class _Labeller:
    def __init__(self) -> None:
        self._detector = Detector(owl_vit()).to(device())
        self._sam = pretrained(SamModel, SAM).to(device())

    @torch.no_grad()
    def label(self, tile: Image) -> list[Label]:
        boxes, scores, kinds = self._propose(tile)
        if not len(boxes):
            return []
        labels: list[Label] = []
        taken = np.zeros((2 * TILE_PX, 2 * TILE_PX), bool)
        for logits, quality, score, kind in zip(
            *self._segment(tile, boxes), scores, kinds, strict=True
        ):
            mask = cv2.resize(logits, taken.shape, interpolation=cv2.INTER_CUBIC) > 0
            contours, _ = cv2.findContours(
                mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
            )
            if quality < 0.75 or not contours or taken[mask].mean() > 0.5:
                continue
            contour = max(contours, key=cv2.contourArea)
            area = cv2.contourArea(contour)
            # Ragged or scattered masks are texture, not objects.
            if area > max(0.8 * mask.sum(), 0.65 * cv2.contourArea(cv2.convexHull(contour)), 60):
                taken |= mask
                outline = (cv2.approxPolyDP(contour, 1.0, True)[:, 0] + 0.5) / 2
                labels.append(Label(KINDS[kind], round(score, 4), outline))
        return labels

    def _propose(self, tile: Image) -> tuple[torch.Tensor, list[float], list[int]]:
        with mixed_precision():
            outputs = self._detector(torch.from_numpy(detector_input(tile))[None].to(device()))
        boxes, (scores, kinds) = outputs[0][0], outputs[2][0].sigmoid().max(dim=1)
        size = boxes[:, 2:] - boxes[:, :2]
        scores *= (size.amax(1) < 0.7) & (size.amin(1) > 0.015)
        corner_and_size = torch.cat([boxes[:, :2], size], dim=1).tolist()
        kept = list(cv2.dnn.NMSBoxes(corner_and_size, scores.tolist(), 0.008, 0.35))[:_MAX_OBJECTS]
        return boxes[kept], scores[kept].tolist(), kinds[kept].tolist()

    def _segment(self, tile: Image, boxes: torch.Tensor) -> tuple[Array, list[float]]:
        """Runs SAM on the top-left corner of its canvas, so that its position codes still hold."""
        sam, grid = self._sam, _SAM_GRID
        encoder = sam.vision_encoder
        resized = cv2.resize(tile, (16 * grid, 16 * grid), interpolation=cv2.INTER_CUBIC)
        pixels = normalised(torch.from_numpy(resized)[None].to(device()), *IMAGENET)
        sparse, dense = sam.prompt_encoder(None, None, boxes[None] * 16 * grid, None)
        with mixed_precision():
            hidden = encoder.patch_embed.projection(pixels).permute(0, 2, 3, 1)
            hidden = hidden + encoder.pos_embed[:, :grid, :grid]
            for layer in encoder.layers:
                hidden = layer(hidden)
            masks, quality = sam.mask_decoder(
                image_embeddings=encoder.neck(hidden).float(),
                image_positional_embeddings=sam.get_image_wide_positional_embeddings()[
                    ..., :grid, :grid
                ],
                sparse_prompt_embeddings=sparse,
                dense_prompt_embeddings=dense[..., :grid, :grid],
                multimask_output=False,
            )[:2]
        return masks[0, :, 0].float().cpu().numpy(), quality[0, :, 0].tolist()
