"""The satellite map, as RGB pictures on any grid."""

from __future__ import annotations

from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from mopt_ros.core.arrays import Array, Image
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.local_frame import LocalFrame
from mopt_ros.maps.colours import ColourDecoder
from mopt_ros.maps.crs import DEFAULT_ACCURACY_M, named_crs
from mopt_ros.maps.raster import Raster


class SatelliteMap:
    """The reference imagery, read by window: a file, a folder of files or tiles, or a URL.

    `crs` is for files that name none: a code, WKT, or a file that holds one. `bands` names red,
    green and blue, as in "3,2,1". A map whose datum cannot be brought to WGS 84 within
    `accuracy_m` is refused.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        crs: str = "",
        bands: str = "",
        *,
        accuracy_m: float = DEFAULT_ACCURACY_M,
    ) -> None:
        colours = ColourDecoder(bands, lambda: self.raster.sheets)
        self.raster: Raster = Raster(
            Path(path).expanduser(), colours, crs and named_crs(crs), accuracy_m
        )

    def read(self, grid: Grid) -> Image:
        """The map on `grid`. Pure black means no data, and nothing else is pure black."""
        found = self.raster.read(grid)
        if found is None:
            return np.zeros((grid.height, grid.width, 3), np.uint8)
        values, valid = found
        image: Image = cv2.threshold(values, 0, 1, cv2.THRESH_BINARY_INV)[1] | values
        return image if valid is None else cv2.bitwise_and(image, image, mask=valid.view(np.uint8))

    def coverage(self, grid: Grid) -> float:
        """The share of `grid` for which the map has data."""
        return float(self.raster.covers(grid).mean())

    def shows(self, frame: LocalFrame, place_m: Array) -> bool:
        """Whether the map has data at a place."""
        return self.coverage(Grid.centred(frame, place_m, 4 * self.raster.resolution_m, 4)) > 0
