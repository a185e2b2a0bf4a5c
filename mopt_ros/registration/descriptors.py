"""Dense descriptors of pictures of any size, and of the map, tile by tile."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from mopt_ros.core.arrays import Array, Image
from mopt_ros.engines import Engines
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.local_frame import LocalFrame
from mopt_ros.maps.satellite import SatelliteMap

STRIDE = 4
CHANNELS = 48
TILE_PX = 320
"""The side of the descriptor graph's input."""
_MARGIN_PX = 32
CORE_PX = TILE_PX - 2 * _MARGIN_PX
_CORE, _MARGIN = CORE_PX // STRIDE, _MARGIN_PX // STRIDE
_CACHED_TILES = 384  # 300 MB
_FINEST_M = 0.15
_RIM_PX = 96


def worthwhile_side_px(side_px: int) -> int:
    """That side, less a rim that is not worth another run of the network."""
    runs = max(1, -(-(side_px - _RIM_PX - 2 * _MARGIN_PX) // CORE_PX))
    return min(side_px, runs * CORE_PX + 2 * _MARGIN_PX)


def on_ladder(resolution_m: float) -> float:
    """The nearest of a few pixel sizes, so that frames from like heights share the map's tiles."""
    return float(_FINEST_M * 2 ** (max(0, round(2 * math.log2(resolution_m / _FINEST_M))) / 2))


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """(h, w, CHANNELS) descriptors on the cells of `grid`, zero where there is no picture."""

    grid: Grid
    vectors: Array

    def along(self, directions: Array) -> FeatureMap:
        """With fewer channels: those along (CHANNELS, n) directions."""
        vectors = self.vectors.reshape(-1, CHANNELS) @ directions
        return FeatureMap(self.grid, vectors.reshape(*self.vectors.shape[:2], -1))


class FeatureExtractor:
    """Runs the descriptor graph."""

    def __init__(self, engines: Engines, satellite_map: SatelliteMap) -> None:
        self._engines, self._map = engines, satellite_map
        self._cached_tile = lru_cache(maxsize=_CACHED_TILES)(self._map_tile)

    def of_view(self, image: Image, grid: Grid) -> FeatureMap:
        """A rectified frame's descriptors; the length of each is how sure the network is of it."""
        rows, columns = (max(1, -(-(side - 2 * _MARGIN_PX) // CORE_PX)) for side in image.shape[:2])
        shape = (rows * CORE_PX + 2 * _MARGIN_PX, columns * CORE_PX + 2 * _MARGIN_PX)
        canvas = np.zeros((*shape, 3), np.uint8)
        canvas[: grid.height, : grid.width] = image
        vectors = np.zeros((shape[0] // STRIDE, shape[1] // STRIDE, CHANNELS), np.float32)
        for row, column in np.ndindex(rows, columns):
            unit, sharpness = self._run(
                canvas[row * CORE_PX :, column * CORE_PX :][:TILE_PX, :TILE_PX]
            )
            top, left = _MARGIN * (row > 0), _MARGIN * (column > 0)
            tile = (unit * sharpness[..., None])[top:, left:]
            vectors[row * _CORE + top :, column * _CORE + left :][: len(tile), : tile.shape[1]] = (
                tile
            )
        cells = grid.coarsened(STRIDE)
        return FeatureMap(cells, vectors[: cells.height, : cells.width])

    def of_map(self, cells: Grid) -> FeatureMap:
        """The map's unit descriptors on cells that lie on whole multiples of their own size."""
        left, top = (
            round(cells.west_m / cells.resolution_m),
            round(-cells.north_m / cells.resolution_m),
        )
        vectors = np.zeros((cells.height, cells.width, CHANNELS), np.float32)
        for row in range(top // _CORE, (top + cells.height - 1) // _CORE + 1):
            for column in range(left // _CORE, (left + cells.width - 1) // _CORE + 1):
                tile = self._cached_tile(cells.frame, cells.resolution_m / STRIDE, row, column)
                y, x = row * _CORE - top, column * _CORE - left
                part = tile[max(-y, 0) : cells.height - y, max(-x, 0) : cells.width - x]
                vectors[max(y, 0) : y + _CORE, max(x, 0) : x + _CORE] = part
        return FeatureMap(cells, vectors)

    def _map_tile(self, frame: LocalFrame, resolution_m: float, row: int, column: int) -> Array:
        """One square of CORE_PX pixels, counted south and east from the origin."""
        side_m = CORE_PX * resolution_m
        core = Grid(frame, column * side_m, -row * side_m, resolution_m, CORE_PX, CORE_PX)
        unit, _ = self._run(self._map.read(core.padded(_MARGIN_PX)))
        return unit[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN].copy()

    def _run(self, tile: Image) -> tuple[Array, Array]:
        size = TILE_PX // STRIDE
        shown = (
            cv2.resize(
                np.minimum(tile[..., 0], 1) * 255, (size, size), interpolation=cv2.INTER_AREA
            )
            == 255
        )
        if not shown.any():
            return np.zeros((size, size, CHANNELS), np.float32), np.zeros((size, size), np.float32)
        out = self._engines.run("descriptor", image=np.ascontiguousarray(tile)[None])
        return out["vectors"][0] * shown[..., None], out["sharpness"][0]
