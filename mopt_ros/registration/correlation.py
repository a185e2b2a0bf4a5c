"""Finds a rectified frame in windows of the map, over shift, turn and scale."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.view import View
from mopt_ros.registration.descriptors import FeatureMap
from mopt_ros.registration.fourier import pictures_of, spectra_of

POOL = 2
"""The search runs on means of 2x2 descriptors: four times as fast, and kinder to parallax."""
BACKGROUND = 15
"""Pooled cells a side over which what they have in common is taken away."""
_PEAK_RADIUS = 3


@dataclass(frozen=True, eq=False)
class PoseHypothesis:
    """A view that correlation suggests."""

    view: View
    score: float


def main_channels(described: FeatureMap, count: int) -> Array:
    """The (channels, count) directions in which a picture's pooled descriptors differ most."""
    vectors = pooled(described).vectors.reshape(-1, described.vectors.shape[2])
    directions: Array = np.linalg.eigh(vectors.T @ vectors)[1][:, -count:].copy()
    return directions


def pooled(described: FeatureMap) -> FeatureMap:
    """Descriptors for the search: pooled, and less what all cells around them have in common."""
    grid = described.grid.coarsened(POOL)
    whole = described.vectors[: grid.height * POOL, : grid.width * POOL]
    vectors: Array = cv2.resize(whole, (grid.width, grid.height))  # For a POOL of 2, the mean.
    shown = np.asarray(vectors.any(axis=2), np.float32)
    size = (BACKGROUND, BACKGROUND)
    background = cv2.blur(vectors, size) / np.maximum(cv2.blur(shown, size), 1e-3)[..., None]
    return FeatureMap(grid, (vectors - background) * shown[..., None])


@dataclass(frozen=True, eq=False)
class Windows:
    """Pooled windows of the map, all of one size, as (rows, columns, channels, windows) spectra."""

    grids: Sequence[Grid]
    shape: tuple[int, int]
    spectra: Array
    mapped_cells: int

    @classmethod
    def of(cls, map_windows: Sequence[FeatureMap]) -> Windows:
        """Transforms the windows once, for any number of templates."""
        stack = np.stack([map_features.vectors for map_features in map_windows], axis=-1)
        shape = (stack.shape[0], stack.shape[1])
        return cls(
            [map_features.grid for map_features in map_windows],
            shape,
            spectra_of(stack, shape),
            int(np.count_nonzero(stack[:, :, 0])),
        )


class Templates:
    """A frame as one view lays it down, pooled, at several turns and scales about its centre."""

    def __init__(
        self, view: View, described: FeatureMap, turns_rad: Sequence[float], scales: Sequence[float]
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

    def peaks(self, windows: Windows, count: int) -> list[PoseHypothesis]:
        """The best separate places, of those that lie at least `radius` inside their window."""
        shape = windows.shape
        if shape not in self._spectra:
            spectra = spectra_of(self._images, shape)
            self._spectra = {shape: np.conjugate(spectra, out=spectra)}
        inside = (shape[0] - 2 * self.radius, shape[1] - 2 * self.radius)
        product = self._spectra[shape] @ windows.spectra
        scores = pictures_of(product, shape, inside)
        # Scores count in sigmas of chance, by Parseval's theorem, so that views can be compared.
        energy = 2 * float(np.linalg.norm(product[:, :, 0])) ** 2 / (shape[0] * shape[1])
        best = scores.max(axis=2) / (math.sqrt(energy / max(windows.mapped_cells, 1)) + 1e-2)
        around = cv2.dilate(best, np.ones((2 * _PEAK_RADIUS + 1,) * 2, np.uint8)).reshape(
            best.shape
        )
        is_peak = (best == around) & (best > 1e-3)
        peaks = []
        for y, x, window in np.argwhere(is_peak)[np.argsort(-best[is_peak])[:count]]:
            place_m = windows.grids[window].pixel_to_world(np.array([x, y]) + self.radius + 0.5)
            turn, scale = self._poses[scores[y, x, :, window].argmax()]
            view = self._view.similarity_transformed(self.centre_m, place_m, turn, scale)
            peaks.append(PoseHypothesis(view, float(best[y, x, window])))
        return peaks
