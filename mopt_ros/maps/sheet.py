"""A map sheet, which is one source raster of a mosaic, and its resampling onto a grid."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.boxes import box_corners
from mopt_ros.geometry.grid import Grid

BLOCK_PX = 256
# Below this, the blocks that close-ups need serve for the search as well.
_LEAST_SHRINK_FOR_LEVELS = 8


class Pixels(NamedTuple):
    """An image of (h, w, bands) `values` with premultiplied alpha, which is `weights`."""

    values: Array
    weights: Array | None = None
    """How much of each pixel has data, from 0 to 255; None when all have."""

    @classmethod
    def masked(cls, values: Array, valid: Array | None) -> Pixels:
        """From plain values, and which of them have data."""
        if valid is None or valid.all():
            return cls(values)
        weights = valid * np.uint8(255)
        return cls(cv2.bitwise_and(values, values, mask=weights).reshape(values.shape), weights)

    def resized(self, width: int, height: int) -> Pixels:
        """Averaged down to a size."""
        if self.values.shape[:2] == (height, width):
            return self
        return self.each(lambda part: cv2.resize(part, (width, height), None, 0, 0, cv2.INTER_AREA))

    def extended(self, width: int, height: int) -> Pixels:
        """Brought up to a size, with copies of the last row and column."""
        edges = (0, height - self.values.shape[0], 0, width - self.values.shape[1])
        if not any(edges):
            return self
        return self.each(lambda part: cv2.copyMakeBorder(part, *edges, cv2.BORDER_REPLICATE))

    def each(self, change: Callable[[Array], Array]) -> Pixels:
        """With the same change made to values and weights."""
        weights = None if self.weights is None else change(self.weights)
        return Pixels(np.atleast_3d(change(self.values)), weights)


@dataclass(frozen=True, eq=False)
class Sheet(ABC):
    """One source raster of a mosaic: a file, or one zoom of a folder of tiles.

    It is decoded in blocks, from a pyramid in which level n has pixels 2^n times as wide.
    """

    crs: str
    transform: tuple[float, ...]
    """The two rows of the affine matrix from pixels to the CRS."""
    width: int
    height: int

    @abstractmethod
    def decode(self, level: int, left: int, top: int, width: int, height: int) -> Pixels | None:
        """A window in the level's pixels; None may stand for one with no data."""

    @abstractmethod
    def coarse_mask(self, pixels: Array) -> Array:
        """Roughly which of (n, 2) whole pixels have data, at little cost however far apart."""

    @property
    def all_valid(self) -> bool:
        """Whether every pixel is known to have data."""
        return False

    def level_for(self, shrink: float) -> tuple[int, int]:
        """The level from which to make pixels `shrink` times as wide, and its blocks' side."""
        if shrink < _LEAST_SHRINK_FOR_LEVELS:
            return 0, BLOCK_PX
        # Twice the detail, so that averaging in two steps blurs little more than in one.
        return int(math.log2(shrink / 2)), BLOCK_PX // 2

    def shape_at(self, level: int) -> tuple[int, int]:
        """A level's width and height."""
        return -(-self.width >> level), -(-self.height >> level)

    def scale_at(self, level: int) -> tuple[float, float]:
        """The width and height of a level's pixel, in the sheet's own."""
        return 2**level, 2**level

    def block(self, level: int, side: int, row: int, column: int) -> Pixels | None:
        """One of the squares into which a level is cut."""
        (width, height), left, top = self.shape_at(level), column * side, row * side
        return self.decode(level, left, top, min(side, width - left), min(side, height - top))

    def to_pixels(self, points: Array) -> Array:
        """(n, 2) points of the CRS to pixels."""
        a, b, c, d, e, f = self.transform
        pixels: Array = (points - (c, f)) @ (np.array([[e, -d], [-b, a]]) / (a * e - b * d))
        return pixels


Blocks = Callable[[Sheet, int, int, int, int], Pixels | None]
"""`Sheet.block` behind a cache."""


def resampled(sheet: Sheet, blocks: Blocks, grid: Grid, corners: Array) -> Pixels | None:
    """A sheet warped onto a grid whose `corners` are given in its pixels; None for no data."""
    shrink = max(1.0, math.dist(corners[0], corners[1]) / grid.width)
    level, side = sheet.level_for(shrink)
    corners, shrink = corners / sheet.scale_at(level), shrink / 2**level
    low = np.maximum(np.floor(corners.min(axis=0) - 2), 0)
    high = np.minimum(np.ceil(corners.max(axis=0) + 2), sheet.shape_at(level))
    if (high <= low).any():
        return None
    piece = window(sheet, blocks, level, side, *map(int, (*low, *high)))
    if piece is None:
        return None
    size = np.ceil((high - low) / (shrink if shrink > 1.5 else 1))
    piece = piece.resized(int(size[0]), int(size[1]))
    # OpenCV puts pixel centres at whole numbers.
    piece_from_grid = cv2.getPerspectiveTransform(
        (box_corners((0, 0, grid.width, grid.height)) - 0.5).astype(np.float32),
        ((corners - low) * size / (high - low) - 0.5).astype(np.float32),
    )
    inside = ((corners >= low + 2) & (corners <= high - 2)).all()
    if piece.weights is None and not inside:
        piece = Pixels(piece.values, np.full(piece.values.shape[:2], 255, np.uint8))
    flags, shape = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (grid.width, grid.height)
    border = cv2.BORDER_REPLICATE if inside else cv2.BORDER_CONSTANT
    return piece.each(
        lambda part: cv2.warpPerspective(part, piece_from_grid, shape, None, flags, border)
    )


def window(sheet: Sheet, blocks: Blocks, level: int, side: int, *edges: int) -> Pixels | None:
    """A level's pixels between the left, top, right and bottom `edges`, put together."""
    left, top, right, bottom = edges
    found = {
        (row * side - top, column * side - left): blocks(sheet, level, side, row, column)
        for row in range(top // side, (bottom - 1) // side + 1)
        for column in range(left // side, (right - 1) // side + 1)
    }
    return pasted(found, right - left, bottom - top)


def pasted(parts: dict[tuple[int, int], Pixels | None], width: int, height: int) -> Pixels | None:
    """A window joined from `parts`, keyed by their corner's row and column; None for no data."""
    first = next(filter(None, parts.values()), None)
    if first is None:
        return None
    all_valid = all(part and part.weights is None for part in parts.values())
    shape = (height, width, first.values.shape[2])
    values = (np.empty if all_valid else np.zeros)(shape, first.values.dtype)
    weights = None if all_valid else np.zeros((height, width), np.uint8)
    for (y, x), part in parts.items():
        if part:
            source = np.s_[max(-y, 0) : height - y, max(-x, 0) : width - x]
            rows, columns = part.values.shape[:2]
            target = np.s_[max(y, 0) : y + rows, max(x, 0) : x + columns]
            values[target] = part.values[source]
            if weights is not None:
                weights[target] = 255 if part.weights is None else part.weights[source]
    return Pixels(values, weights)
