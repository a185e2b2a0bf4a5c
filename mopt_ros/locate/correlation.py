"""Finds a rectified frame in windows of the map, over shift, turn and scale, by FFT."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import fft

from mopt_ros.arrays import Array
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.view import View
from mopt_ros.locate.descriptors import Described

POOL = 2
"""The search runs on means of 2x2 descriptors: four times as fast, and kinder to parallax."""
BACKGROUND = 15
"""Pooled cells a side over which what they have in common is taken away."""
_PEAK_RADIUS = 3


@dataclass(frozen=True, eq=False)
class Guess:
    """A view that correlation suggests."""

    view: View
    score: float


def pooled(described: Described) -> Described:
    """Descriptors for the search: pooled, and less what all cells around them have in common."""
    grid = described.grid.coarsened(POOL)
    vectors = described.vectors[: grid.height * POOL, : grid.width * POOL]
    vectors = vectors.reshape(grid.height, POOL, grid.width, POOL, -1).mean(axis=(1, 3))
    shown = vectors.any(axis=2).astype(np.float32)
    size = (BACKGROUND, BACKGROUND)
    background = cv2.blur(vectors, size) / np.maximum(cv2.blur(shown, size), 1e-3)[..., None]
    return Described(grid, (vectors - background) * shown[..., None])


@dataclass(frozen=True, eq=False)
class Windows:
    """Pooled windows of the map, all of one size, as (rows, columns, channels, windows) spectra."""

    grids: Sequence[Grid]
    shape: tuple[int, int]
    spectra: Array

    @classmethod
    def of(cls, charts: Sequence[Described]) -> Windows:
        """Transforms the windows once, for any number of templates."""
        rows, columns = (fft.next_fast_len(side, real=True) for side in charts[0].vectors.shape[:2])
        stack = np.stack([chart.vectors for chart in charts], axis=-1)
        spectra = fft.rfft2(stack, (rows, columns), axes=(0, 1))
        return cls([chart.grid for chart in charts], (rows, columns), spectra)


class Templates:
    """A frame as one view lays it down, pooled, at several turns and scales about its centre."""

    def __init__(
        self, view: View, described: Described, turns_rad: Sequence[float], scales: Sequence[float]
    ) -> None:
        frame = pooled(described)
        self._view, self.centre_m = view, frame.grid.corners_m().mean(axis=0)
        self._poses = [(turn, scale) for turn in turns_rad for scale in scales]
        middle = ((frame.grid.width - 1) / 2, (frame.grid.height - 1) / 2)
        matrices = [
            cv2.getRotationMatrix2D(middle, np.degrees(turn), scale) for turn, scale in self._poses
        ]
        shown = np.argwhere(described.vectors.any(axis=2))[None, :, ::-1].astype(np.float32) / POOL
        self.radius = 1 + int(
            max(np.abs(cv2.transform(shown, matrix) - middle).max() for matrix in matrices)
        )
        """In pooled cells."""
        side = 2 * self.radius + 1
        images = []
        for matrix in matrices:
            matrix[:, 2] += np.subtract(self.radius, middle)
            image = cv2.warpAffine(frame.vectors, matrix, (side, side))
            images.append(image / (np.linalg.norm(image) + 1e-6))
        self._images = np.stack(images, axis=2)
        self._spectra: dict[tuple[int, int], Array] = {}

    def guesses(self, windows: Windows, count: int) -> list[Guess]:
        """The best separate places, of those that lie at least `radius` inside their window."""
        shape = windows.shape
        if shape not in self._spectra:
            # Transforming one axis at a time skips the rows that are all padding.
            spectra = fft.fft(fft.rfft(self._images, shape[1], axis=1), shape[0], axis=0)
            self._spectra = {shape: np.conjugate(spectra, out=spectra)}
        scores = fft.irfft2(self._spectra[shape] @ windows.spectra, shape, axes=(0, 1))
        grid = windows.grids[0]
        scores = scores[: grid.height - 2 * self.radius, : grid.width - 2 * self.radius]
        best = scores.max(axis=2)
        around = cv2.dilate(best, np.ones((2 * _PEAK_RADIUS + 1,) * 2, np.uint8)).reshape(
            best.shape
        )
        peaks = (best == around) & (best > 1e-3)
        guesses = []
        for y, x, window in np.argwhere(peaks)[np.argsort(-best[peaks])[:count]]:
            place_m = windows.grids[window].pixel_to_world(np.array([x, y]) + self.radius + 0.5)
            turn, scale = self._poses[scores[y, x, :, window].argmax()]
            view = self._view.carried(self.centre_m, place_m, turn, scale)
            guesses.append(Guess(view, float(best[y, x, window])))
        return guesses
