"""Finds a rectified frame in a window of the map, over shift, turn and scale, by FFT."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import fft

from mopt_ros.arrays import Array
from mopt_ros.locate.descriptors import Described

POOL = 2
"""The search runs on means of 2x2 descriptors: four times as fast, and kinder to parallax."""
_PEAK_RADIUS = 3
_BACKGROUND = 15


@dataclass(frozen=True, eq=False)
class Peak:
    """The frame fits with its centre at `place_m`, turned anticlockwise and enlarged."""

    place_m: Array
    turn_rad: float
    scale: float
    score: float


def pooled(described: Described) -> Described:
    """Descriptors for the search: pooled, and less what all cells around them have in common."""
    grid = described.grid.coarsened(POOL)
    vectors = described.vectors[: grid.height * POOL, : grid.width * POOL]
    vectors = vectors.reshape(grid.height, POOL, grid.width, POOL, -1).mean(axis=(1, 3))
    shown = vectors.any(axis=2).astype(np.float32)
    size = (_BACKGROUND, _BACKGROUND)
    background = cv2.blur(vectors, size) / np.maximum(cv2.blur(shown, size), 1e-3)[..., None]
    return Described(grid, (vectors - background) * shown[..., None])


class Templates:
    """A frame's pooled descriptors at several turns and scales about the centre of its grid."""

    def __init__(
        self, frame: Described, turns_rad: Sequence[float], scales: Sequence[float]
    ) -> None:
        self.centre_m = frame.grid.corners_m().mean(axis=0)
        self._poses = [(turn, scale) for turn in turns_rad for scale in scales]
        height, width = frame.vectors.shape[:2]
        middle = ((width - 1) / 2, (height - 1) / 2)
        turns = [
            cv2.getRotationMatrix2D(middle, np.degrees(turn), scale) for turn, scale in self._poses
        ]
        shown = np.argwhere(frame.vectors.any(axis=2))[:, ::-1].astype(np.float32)[None]
        self.radius = (
            int(max(np.abs(cv2.transform(shown, turn) - middle).max() for turn in turns)) + 1
        )
        """In cells."""
        side = 2 * self.radius + 1
        images = []
        for matrix in turns:
            matrix[:, 2] += np.subtract(self.radius, middle)
            image = cv2.warpAffine(frame.vectors, matrix, (side, side))
            images.append(image / (np.linalg.norm(image) + 1e-6))
        self._images = np.stack(images)
        self._spectra: dict[tuple[int, int], Array] = {}

    def peaks(self, chart: Described, count: int) -> list[Peak]:
        """The best separate places in a pooled window, of those at least `radius` from its edge."""
        rows, columns = (side - 2 * self.radius for side in chart.vectors.shape[:2])
        shape = tuple(fft.next_fast_len(side, real=True) for side in chart.vectors.shape[:2])
        spectrum = fft.rfft2(chart.vectors, shape, axes=(0, 1))
        if shape not in self._spectra:
            # Transforming one axis at a time skips the rows that are all padding.
            across = fft.rfft(self._images, shape[1], axis=2)
            self._spectra = {shape: fft.fft(across, shape[0], axis=1, overwrite_x=True)}
        products = self._spectra[shape].transpose(1, 2, 0, 3) @ spectrum.conj()[..., None]
        scores = fft.irfft2(products[..., 0].conj(), shape, axes=(0, 1))[:rows, :columns]
        best = scores.max(axis=2)
        around = cv2.dilate(best, np.ones((2 * _PEAK_RADIUS + 1,) * 2, np.uint8))
        ys, xs = np.nonzero((best == around) & (best > 1e-4))
        order = np.argsort(-best[ys, xs])[:count]
        return [
            Peak(
                chart.grid.pixel_to_world(np.array([x, y]) + self.radius + 0.5),
                *self._poses[scores[y, x].argmax()],
                float(best[y, x]),
            )
            for y, x in zip(ys[order], xs[order], strict=True)
        ]
