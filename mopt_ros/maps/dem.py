"""A digital elevation model, as terrain around a place."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.errors import MapError
from mopt_ros.geometry.datum import Datum
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.local_frame import LocalFrame
from mopt_ros.geometry.terrain import Relief, Terrain
from mopt_ros.maps.crs import DEFAULT_ACCURACY_M
from mopt_ros.maps.file_sheet import Header
from mopt_ros.maps.raster import Raster

_SIDE_M, _STEP_M, _MAX_SIZE = 5000.0, 500.0, 1000
# Voids are often marked -9999 or -32768 without being declared as nodata.
_LOWEST_M, _HIGHEST_M = -500, 9000
_UNITS_M = {
    "f(oo|ee)?t": 0.3048,  # The US survey foot differs by 2 parts in a million.
    "^(dm|decimet)": 0.1,
    "^(cm|centimet)": 0.01,
    "^(mm|millimet)": 0.001,
}


class _ElevationDecoder:
    """A DEM's BandDecoder: its first band, in metres unless the band names another unit."""

    role = "DEM"
    crs_remedy = "put a .prj file beside it"
    takes_tiles = False

    def choose(self, headers: Sequence[Header]) -> list[Header]:
        """The elevation files, without the pictures and byte masks that may come with them."""
        bands = [one for one in headers if len(one.colours) < 3]
        if not bands:
            raise MapError("it is a colour picture, not a band of heights")
        bands = [one for one in bands if one.dtype != "uint8"] or bands
        for crs in {one.crs for one in bands if not one.unit}:
            if re.search(r"UNIT\[[^]]*0\.3048|units=(us-)?ft", crs):
                raise MapError(
                    "its CRS is in feet, and it does not say what its heights are in: run "
                    "'rio edit-info --bidx 1 --units ft' on it, or the same with m"
                )
        return bands

    def bands(self, header: Header) -> tuple[int, ...]:  # noqa: ARG002
        """The number of the elevation band, which is the first."""
        return (1,)

    def convert(self, dataset: Any, raw: Array) -> tuple[Array, Array | None]:
        """Metres, and which pixels are no void."""
        unit = (dataset.units[0] or "").lower()
        unit_m = next((size for name, size in _UNITS_M.items() if re.search(name, unit)), 1.0)
        heights = (raw.astype(np.float64) * dataset.scales[0] + dataset.offsets[0]) * unit_m
        valid = (heights > _LOWEST_M) & (heights < _HIGHEST_M)
        return np.where(valid, heights, 0).astype(np.float32), valid[..., 0]


class Dem:
    """A digital elevation model (DEM) in a file or a folder of files.

    It is refused if its horizontal datum cannot be brought to WGS 84 within `accuracy_m`, which is
    the map's, or within one of its own pixels.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        datum: Datum = Datum.SEA_LEVEL,
        *,
        accuracy_m: float = DEFAULT_ACCURACY_M,
    ) -> None:
        self.datum = datum
        self._raster = Raster(Path(path).expanduser(), _ElevationDecoder(), "", accuracy_m)
        self._relief = lru_cache(maxsize=4)(self._read)

    def terrain(self, frame: LocalFrame, place_m: Array) -> Terrain:
        """The ground for 2 km around a place; level where the DEM has nothing there."""
        east, north = np.round(place_m[:2] / _STEP_M) * _STEP_M
        return Terrain(self._relief(frame, east, north))

    def _read(self, frame: LocalFrame, east_m: float, north_m: float) -> Relief | None:
        size = int(np.clip(3 * _SIDE_M / self._raster.resolution_m, 16, _MAX_SIZE))
        grid = Grid.centred(frame, np.array([east_m, north_m]), _SIDE_M, size)
        found = self._raster.read(grid)
        if found is None:
            return None
        heights = found[0][..., 0]
        known = np.ones(heights.shape, bool) if found[1] is None else found[1]
        if not known.any():
            return None
        if not known.all():
            _, nearest = cv2.distanceTransformWithLabels(
                (~known).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
            )
            heights = heights[known][nearest.astype(int) - 1]
        known[[0, -1]] = known[:, [0, -1]] = False
        return Relief(grid, heights, known.astype(np.float32), self.datum)
