"""A digital elevation model, as terrain around a place."""

from __future__ import annotations

from functools import lru_cache
from os import PathLike
from pathlib import Path

import cv2
import numpy as np
from rasterio.enums import Resampling

from mopt_ros.arrays import Array
from mopt_ros.errors import MapError
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.local_frame import LocalFrame
from mopt_ros.geometry.terrain import Datum, Relief, Terrain
from mopt_ros.maps.raster import Raster

_SIDE_M, _STEP_M, _MAX_SIZE = 5000.0, 500.0, 1000
# Voids are often marked -9999 or -32768 without being declared as nodata.
_LOWEST_M, _HIGHEST_M = -500, 9000
_FEET = {"ft", "foot", "feet", "us survey foot", "ftus", "us-ft"}


class Dem:
    """Heights in the first band, in metres unless the file says feet."""

    def __init__(self, path: str | PathLike[str], datum: Datum = Datum.SEA_LEVEL) -> None:
        self.datum = datum
        self._raster = Raster(Path(path).expanduser(), "DEM")
        dataset = self._raster.dataset
        if dataset.count >= 3 and dataset.dtypes[0] == "uint8":
            raise MapError(f"the DEM {path} is a colour picture, not a band of heights")
        unit_m = 0.3048 if (dataset.units[0] or "").lower() in _FEET else 1.0
        self._scale, self._offset = dataset.scales[0] * unit_m, dataset.offsets[0] * unit_m
        self._relief = lru_cache(maxsize=4)(self._read)

    def terrain(self, frame: LocalFrame, place_m: Array) -> Terrain:
        """The ground for 2 km around a place; level where the DEM has nothing there."""
        east, north = np.round(place_m[:2] / _STEP_M) * _STEP_M
        return Terrain(self._relief(frame, east, north))

    def _read(self, frame: LocalFrame, east_m: float, north_m: float) -> Relief | None:
        size = int(np.clip(3 * _SIDE_M / self._raster.resolution_m, 16, _MAX_SIZE))
        grid = Grid.centred(frame, np.array([east_m, north_m]), _SIDE_M, size)
        piece = self._raster.read(grid, [1], Resampling.average)
        if piece is None:
            return None
        heights = piece.values[..., 0].astype(np.float64) * self._scale + self._offset
        valid = piece.valid & (heights > _LOWEST_M) & (heights < _HIGHEST_M)
        if not valid.any():
            return None
        _, nearest = cv2.distanceTransformWithLabels(
            (~valid).astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
        )
        filled = heights[valid][nearest - 1].astype(np.float32)
        known = piece.onto(grid, valid.astype(np.float32))
        known[[0, -1]] = known[:, [0, -1]] = 0
        return Relief(grid, piece.onto(grid, filled, cv2.BORDER_REPLICATE), known, self.datum)
