"""Axis-aligned boxes, as x0, y0, x1, y1."""

from __future__ import annotations

import numpy as np

from mopt_ros.core.arrays import Array


def box_corners(box: tuple[float, float, float, float]) -> Array:
    """The (4, 2) corners of x0, y0, x1, y1, in order around it."""
    x0, y0, x1, y1 = box
    return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]], np.float64)


def box_overlaps(first: Array, second: Array) -> Array:
    """The (n, m) intersection over union of (n, 4) and (m, 4) boxes."""
    low = np.maximum(first[:, None, :2], second[:, :2])
    shared = (np.minimum(first[:, None, 2:], second[:, 2:]) - low).clip(0).prod(axis=-1)
    areas = [(boxes[:, 2:] - boxes[:, :2]).prod(axis=-1) for boxes in (first, second)]
    overlaps: Array = shared / np.maximum(areas[0][:, None] + areas[1] - shared, 1e-20)
    return overlaps


def extent_m(outline_m: Array) -> float:
    """The longer side of an outline's north-up box."""
    return float(np.ptp(outline_m, axis=0).max())
