"""A depth buffer in NumPy: which face is nearest at each pixel centre."""

from __future__ import annotations

import numpy as np

from mopt_ros.core.arrays import Array

# Arrays of this many pixels stay in the processor's cache.
_BATCH_PX = 1 << 16


def rasterise(corners: Array, nearness: Array, width: int, height: int) -> tuple[Array, Array]:
    """The index of the visible face (-1 for none) and its nearness, each (height, width).

    `corners` is (n, 4, 3) homogeneous pixels (x w, y w, w), so faces that reach behind the camera
    need no clipping. `nearness` is (n, 4), and what is compared is nearness / w: ones for a
    perspective view, heights for a parallel one. Faces seen from behind are left out.
    """
    edges = np.cross(np.roll(corners, -1, axis=1), corners)
    volume = np.einsum("ij,ij->i", edges[:, 0], corners[:, 2])
    faces = np.flatnonzero(volume > 1e-9)
    corners, edges, nearness = corners[faces], edges[faces], nearness[faces]
    planes = (
        nearness[:, :1] * edges[:, 1]
        + nearness[:, 1:2] * np.cross(corners[:, 0], corners[:, 2])
        + nearness[:, 2:3] * edges[:, 0]
    ) / volume[faces, None]

    owner, row, first, count = _spans(corners, edges, width, height)
    slope = planes[owner, 0]
    start = slope * (first + 0.5) + planes[owner, 1] * (row + 0.5) + planes[owner, 2]
    start, slope = start.astype(np.float32), slope.astype(np.float32)
    offset, label = row * width + first, faces[owner] + 1

    # Positive floats sort as their bits do, so one maximum over (nearness, face) finds both.
    keys: Array = np.zeros(width * height, np.int64)
    cuts = np.searchsorted(np.cumsum(count), np.arange(_BATCH_PX, count.sum(), _BATCH_PX))
    for low, high in zip((0, *cuts), (*cuts, len(count)), strict=True):
        span, step = _expand(count[low:high])
        span += low
        near = start[span] + slope[span] * step.astype(np.float32)
        packed = near.view(np.int32).astype(np.int64) << 32 | label[span]
        np.maximum.at(keys, offset[span] + step, packed)
    keys = keys.reshape(height, width)
    return keys.astype(np.int32) - 1, (keys >> 32).astype(np.int32).view(np.float32)


def _spans(corners: Array, edges: Array, width: int, height: int) -> tuple[Array, ...]:
    """Face, row, first column and length of each run of covered pixels."""
    # Corner-major copies, since NumPy reduces slowly over a short last axis.
    _, y, w = np.ascontiguousarray(corners.T)
    ahead = w > 1e-6
    y = y / np.where(ahead, w, 1)
    whole = ahead.all(axis=0)
    top = np.ceil(np.where(whole, y.min(axis=0), 0) - 0.5).clip(0, height).astype(np.intp)
    end = np.ceil(np.where(whole, y.max(axis=0), height) - 0.5).clip(0, height).astype(np.intp)
    owner, step = _expand((end - top) * ahead.any(axis=0))
    row = top[owner] + step
    centre = row + 0.5
    left, right = np.zeros(len(row)), np.full(len(row), float(width))
    for rise, b, c in edges.transpose(1, 2, 0):
        # A level edge becomes all but level; a triangle's empty edge then bounds nothing.
        a = np.where(np.abs(rise) < 1e-12, 1e-12, rise)
        x = (-b / a)[owner] * centre + (-c / a)[owner]
        opens = (a > 0)[owner]
        left = np.maximum(left, np.where(opens, x, 0))
        right = np.minimum(right, np.where(opens, width, x))
    first = np.ceil(left - 0.5)
    count = np.ceil(right - 0.5) - first
    keep = np.flatnonzero(count > 0)
    return owner[keep], row[keep], first[keep].astype(np.intp), count[keep].astype(np.intp)


def _expand(counts: Array) -> tuple[Array, Array]:
    """For runs of these lengths: each element's run, and its place within it."""
    run = np.repeat(np.arange(len(counts)), counts)
    return run, np.arange(len(run)) - (np.cumsum(counts) - counts)[run]
