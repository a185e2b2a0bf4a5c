"""Correlation of gradient orientations between frame and map, as a check on a doubtful match.

It sees fine detail that the descriptor's cells blur, and owes nothing to training, so the two
seldom make the same mistake.
"""

from __future__ import annotations

import cv2
import numpy as np

from mopt_ros.core.arrays import Array, Image

MARGIN_PX = 40
_NEAR_PX, _FAR_PX = 4, 7


def edge_correlation(view: Image, map_image: Image) -> tuple[float, float]:
    """The edges' correlation at no shift, and the best elsewhere, in sigmas over all shifts.

    `map_image` is padded by MARGIN_PX.
    """
    scores = cv2.matchTemplate(_directions(map_image), _directions(view), cv2.TM_CCORR)
    steps = np.abs(np.arange(len(scores)) - MARGIN_PX)
    shifts_px = np.maximum(steps, steps[:, None])
    here, elsewhere = scores[shifts_px <= _NEAR_PX].max(), scores[shifts_px > _FAR_PX].max()
    sigma = float(scores.std()) + 1e-3
    return float(here) / sigma, float(elsewhere) / sigma


def _directions(image: Image) -> Array:
    """Each edge's direction as a doubled angle, which is the same whichever side is dark."""
    smooth = cv2.GaussianBlur(np.sqrt(image, dtype=np.float32), (0, 0), 0.8)
    x, y = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    shown = cv2.erode(np.minimum(image[..., 0], 1), np.ones((9, 9), np.uint8))[..., None]
    energy = (x * x + y * y).sum(axis=2, keepdims=True) * shown
    strength = np.sqrt(energy * (energy + energy.sum() / max(int(shown.sum()), 1))) + 1e-6
    field = (
        np.dstack([(x * x - y * y).sum(axis=2), (2 * x * y).sum(axis=2)]) * shown / strength
    ).astype(np.float32)
    # A road's long straight edges would match anywhere along it.
    directions: Array = (field - cv2.GaussianBlur(field, (0, 0), 5)) * shown
    return directions
