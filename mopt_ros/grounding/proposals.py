"""The detector's boxes in one frame, prepared for the ranker in flight and in training alike."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from mopt_ros.core.arrays import Array, Image
from mopt_ros.grounding.clauses import MAX_CLAUSES

DETECTOR_PX = 768
SHORTLIST = 128
_SAMPLES = np.linspace(0.18, 0.82, 8)
_HUES = np.radians(np.arange(0, 360, 30))
# Lab: greys, then rings of faint, medium and strong colour at three lightnesses.
PALETTE = np.array(
    [(light, 0, 0) for light in range(10, 101, 15)]
    + [
        (light, chroma * np.cos(hue), chroma * np.sin(hue))
        for light in (28, 54, 80)
        for chroma, step in ((11, 2), (24, 1), (45, 1))
        for hue in _HUES[::step]
    ],
    np.float32,
)


def detector_input(image: Image) -> Image:
    """The frame squeezed into the detector's square, as that was trained."""
    shrinking = min(image.shape[:2]) > 1.3 * DETECTOR_PX
    method = cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
    return cv2.resize(image, (DETECTOR_PX, DETECTOR_PX), interpolation=method)


def balanced_lab(image: Image) -> Array:
    """Lab colours without haze and cast, as an eye sees them: white roofs stay white at dusk."""
    black, white = np.percentile(image[::6, ::6].reshape(-1, 3), (0.3, 99.7), axis=0)
    black, white = 0.7 * np.minimum(black, 70), np.maximum(white, 170)
    lab: Array = cv2.cvtColor(
        ((image - black) / (white - black)).clip(0, 1).astype(np.float32), cv2.COLOR_RGB2Lab
    )
    return lab


@dataclass(frozen=True, eq=False)
class Proposals:
    """Boxes from 0 to 1, with the detector's looks and logits, and their shares of the PALETTE."""

    boxes: Array
    looks: Array
    kinds: Array
    colours: Array
    aspect: float
    """The frame's width over its height."""

    @classmethod
    def of(
        cls, square: Image, aspect: float, boxes: Array, looks: Array, kinds: Array
    ) -> Proposals:
        """From the detector's input and its three outputs."""
        lab = balanced_lab(cv2.resize(square, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        spots = boxes[:, :2, None] + (boxes[:, 2:] - boxes[:, :2])[..., None] * _SAMPLES
        x, y = (spots * (len(lab) - 1)).round().astype(int).transpose(1, 0, 2)
        samples = lab[y[:, :, None], x[:, None]].reshape(len(boxes), -1, 3)
        scale = np.array([0.08, 0.14, 0.14], np.float32)
        closeness = samples * scale @ (PALETTE * scale).T - ((PALETTE * scale) ** 2).sum(axis=1) / 2
        shares = np.exp(2 * (closeness - closeness.max(axis=-1, keepdims=True)))
        colours = (shares / shares.sum(axis=-1, keepdims=True)).mean(axis=1)
        return cls(boxes, looks, kinds, colours, aspect)

    def ranker_inputs(self, meanings: Array) -> dict[str, Array]:
        """The shortlist for (clauses, 2, width) meanings of each clause's phrase and last word."""
        looks = self.looks.astype(np.float32)
        cosines = (meanings.reshape(-1, meanings.shape[-1]) @ looks[:, :-2].T).reshape(
            len(meanings), 2, -1
        )
        logits = np.zeros((MAX_CLAUSES, 2, len(looks)), np.float32)
        logits[: len(meanings)] = (cosines + looks[:, -2]) * looks[:, -1]
        # The best for the object's own words, for any other clause, and as objects at all.
        orders = (
            logits[0].mean(axis=0),
            logits[: len(meanings), 0].max(axis=0),
            self.kinds.max(axis=1),
        )
        ranks = np.argsort(np.argsort(-np.stack(orders), axis=1), axis=1).min(axis=0)
        chosen = np.argsort(ranks, kind="stable")[:SHORTLIST]
        inputs = {
            "boxes": self.boxes[chosen], "kinds": self.kinds[chosen],
            "colours": self.colours[chosen], "logits": logits[..., chosen],
            "aspect": np.array([self.aspect]),
        }  # fmt: skip
        return {name: np.ascontiguousarray(values, np.float32) for name, values in inputs.items()}
