"""The satellite map, as RGB pictures on any grid."""

from __future__ import annotations

from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
from rasterio.enums import ColorInterp, Resampling

from mopt_ros.arrays import Array, Image
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.local_frame import LocalFrame
from mopt_ros.maps.raster import Raster

_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)


class SatelliteMap:
    """A colour, grey or palette raster of any depth. It is never loaded whole."""

    def __init__(self, path: str | PathLike[str], crs: str = "", bands: str = "") -> None:
        self.raster = Raster(Path(path).expanduser(), "map")
        dataset = self.raster.dataset
        colours = dataset.colorinterp
        self._palette: Array | None = None
        if all(colour in colours for colour in _RGB):
            self._bands = [colours.index(colour) + 1 for colour in _RGB]
        else:
            self._bands = [1, 2, 3] if dataset.count >= 3 else [1, 1, 1]
        if colours[0] == ColorInterp.palette:
            table = dataset.colormap(1)
            self._palette = np.array([table[index][:3] for index in range(len(table))], np.uint8)

    def read(self, grid: Grid) -> Image:
        """The map on `grid`. Pure black means no data, and nothing else is pure black."""
        resampling = Resampling.average if self._palette is None else Resampling.nearest
        piece = self.raster.read(grid, self._bands, resampling)
        if piece is None:
            return np.zeros((grid.height, grid.width, 3), np.uint8)
        values = piece.values
        if self._palette is not None:
            values = self._palette.take(values[..., 0], axis=0, mode="clip")
        elif values.dtype != np.uint8:
            low, high = self._range
            values = (
                (np.nan_to_num(values - low) * (255 / (high - low))).clip(0, 255).astype(np.uint8)
            )
        valid = piece.onto(grid, piece.valid * np.uint8(255)) == 255
        image: Image = np.maximum(piece.onto(grid, values), 1) * valid[..., None]
        return image

    def coverage(self, grid: Grid) -> float:
        """The share of `grid` for which the map has data."""
        return float(self.read(grid)[..., 0].astype(bool).mean())

    def shows(self, frame: LocalFrame, place_m: Array) -> bool:
        """Whether the map has data at a place."""
        return self.coverage(Grid.centred(frame, place_m, 4 * self.raster.resolution_m, 4)) > 0

    @cached_property
    def _range(self) -> tuple[float, float]:
        """Black and white for a map of more than 8 bits, the same for all its windows."""
        dataset = self.raster.dataset
        steps = np.linspace(0.1, 0.9, 5)
        spots = np.array([(x * dataset.width, y * dataset.height) for x in steps for y in steps])
        samples = [np.empty(0)]
        for lat, lon in self.raster.pixel_to_geodetic(spots):
            frame = LocalFrame.near(lat, lon)
            grid = Grid.centred(
                frame, frame.to_local(lat, lon), 128 * self.raster.resolution_m, 128
            )
            if piece := self.raster.read(grid, self._bands, Resampling.nearest):
                samples.append(piece.values[piece.valid].ravel())
        values = np.concatenate(samples)
        values = values[np.isfinite(values)]
        low, high = np.percentile(values, (0.5, 99.5)) if values.size else (0, 0)
        return float(low), float(high if high > low else low + 1)
