"""The agent's map as the Web Mercator tiles that Leaflet shows."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from mopt_ros.geometry.boxes import box_corners
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.local_frame import LocalFrame, distance_m
from mopt_ros.maps.satellite import SatelliteMap
from mopt_ros.maps.tiles import WORLD_M

SIZE = 256
_CACHED = 1024  # about 20 MB
_LOWEST_ZOOM = 8  # a tile is drawn as a plane, which at this zoom is true to a pixel


class TileRenderer:
    """Renders Web Mercator tiles of a map on demand, with an LRU cache."""

    def __init__(self, satellite: SatelliteMap) -> None:
        self._map = satellite
        raster = satellite.raster
        lat, lon = raster.outline().T
        lon = raster.centre[1] + (lon - raster.centre[1] + 180) % 360 - 180
        self.bounds = [[float(lat.min()), float(lon.min())], [float(lat.max()), float(lon.max())]]
        """South-west and north-east. Across the antimeridian a longitude passes 180."""
        world_m = WORLD_M * math.cos(math.radians(raster.centre[0]))
        finest = math.ceil(math.log2(world_m / SIZE / raster.resolution_m))
        finest = max(finest, _LOWEST_ZOOM)
        whole = math.floor(math.log2(world_m / distance_m(*self.bounds[0], *self.bounds[1])))
        self._zooms = range(min(max(whole, _LOWEST_ZOOM), finest), finest + 1)
        self.tile = lru_cache(_CACHED)(self._draw)
        """A tile as WebP, clear where the map has no data; None for a tile that is not offered."""

    @property
    def layer_options(self) -> dict[str, Any]:
        """For Leaflet's tile layer, which scales the tiles beyond these zooms."""
        return {
            "bounds": self.bounds,
            "minNativeZoom": self._zooms[0],
            "maxNativeZoom": self._zooms[-1],
            "maxZoom": self._zooms[-1] + 2,
        }

    def _draw(self, zoom: int, x: int, y: int) -> bytes | None:
        if zoom not in self._zooms or not (0 <= x < 2**zoom and 0 <= y < 2**zoom):
            return None
        across, down = (box_corners((x, y, x + 1, y + 1)) / 2**zoom).T
        lat, lon = np.degrees(np.arctan(np.sinh(np.pi * (1 - 2 * down)))), across * 360 - 180
        frame = LocalFrame.near(lat.mean(), lon.mean())
        corners_m = frame.to_local(lat, lon)
        resolution_m = math.dist(corners_m[0], corners_m[1]) / SIZE
        grid = Grid.covering(frame, corners_m, resolution_m, 1).padded(2)
        rgb = self._map.read(grid)
        # OpenCV puts pixel centres at whole numbers.
        tile_from_grid = cv2.getPerspectiveTransform(
            (grid.world_to_pixel(corners_m) - 0.5).astype(np.float32),
            (box_corners((0, 0, SIZE, SIZE)) - 0.5).astype(np.float32),
        )
        bgra = np.dstack([rgb[..., ::-1], (rgb[..., 0] > 0) * np.uint8(255)])
        bgra = cv2.warpPerspective(bgra, tile_from_grid, (SIZE, SIZE))
        return cv2.imencode(".webp", bgra, [cv2.IMWRITE_WEBP_QUALITY, 85])[1].tobytes()
