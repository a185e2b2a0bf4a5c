"""Opens a georeferenced raster and finds the window that a grid on the ground needs."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pyproj
import rasterio
from rasterio.enums import Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from mopt_ros.arrays import Array
from mopt_ros.errors import MapError
from mopt_ros.geometry.grid import Grid, box_corners
from mopt_ros.geometry.local_frame import distance_m

# GDAL's own default is 5% of the machine's memory, which a long flight would fill.
_BLOCK_CACHE_MB = 192


@dataclass(frozen=True, eq=False)
class Piece:
    """A window of a raster: (h, w, bands) values, and which pixels have data."""

    values: Array
    valid: Array
    piece_from_grid: Array

    def onto(self, grid: Grid, values: Array, border: int = cv2.BORDER_CONSTANT) -> Array:
        """An array of this piece's shape, resampled onto the grid that the piece was read for."""
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        size = (grid.width, grid.height)
        return cv2.warpPerspective(
            values, self.piece_from_grid, size, flags=flags, borderMode=border
        )


class Raster:
    """Any raster that GDAL reads, in any CRS. `role` names it in messages."""

    def __init__(self, path: Path, role: str) -> None:
        self.path, self._name = path, f"the {role} {path}"
        self._lock = threading.Lock()
        if not path.exists():
            raise MapError(f"{self._name} does not exist")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", NotGeoreferencedWarning)
                self.dataset = rasterio.open(path.resolve())
            if self.dataset.transform.is_identity and (self.dataset.gcps[0] or self.dataset.rpcs):
                self.dataset = WarpedVRT(self.dataset, resampling=Resampling.bilinear)
        except RasterioError as error:
            raise MapError(f"cannot read {self._name}: {error}") from error
        if not self.dataset.crs or self.dataset.transform.is_identity:
            raise MapError(f"{self._name} is not georeferenced: it needs a CRS and a position")
        try:
            self._to_crs = pyproj.Transformer.from_crs(4326, self.dataset.crs, always_xy=True)
        except pyproj.exceptions.ProjError as error:
            raise MapError(f"the CRS of {self._name} is not tied to the Earth") from error
        middle = np.array([self.dataset.width, self.dataset.height]) / 2
        centre, beside, below = self.pixel_to_geodetic(middle + np.array([[0, 0], [1, 0], [0, 1]]))
        if not (abs(centre[0]) <= 90 and np.isfinite([beside, below]).all()):
            raise MapError(f"the coordinates of {self._name} do not fit its CRS")
        self.centre: tuple[float, float] = (float(centre[0]), float(centre[1]))
        """Latitude and longitude."""
        self.resolution_m = max(distance_m(*centre, *beside), distance_m(*centre, *below))

    def pixel_to_geodetic(self, pixels: Array) -> Array:
        """(n, 2) pixels of the raster to latitude and longitude."""
        x, y = _apply(self.dataset.transform, *pixels.T)
        lon, lat = self._to_crs.transform(x, y, direction="INVERSE")
        return np.stack([lat, lon], axis=1)

    def outline(self) -> Array:
        """The latitude and longitude of the four corners."""
        return self.pixel_to_geodetic(box_corners((0, 0, self.dataset.width, self.dataset.height)))

    def read(self, grid: Grid, bands: Sequence[int], resampling: Resampling) -> Piece | None:
        """The window under `grid`, at no more than twice the grid's detail; None off the raster."""
        lat, lon = grid.frame.to_geodetic(grid.corners_m()).T
        corners = np.stack(
            _apply(~self.dataset.transform, *self._to_crs.transform(lon, lat)), axis=1
        )
        if not np.isfinite(corners).all():
            return None
        low = np.floor(corners.min(axis=0) - 2).clip(0)
        high = np.minimum(np.ceil(corners.max(axis=0) + 2), self.dataset.shape[::-1])
        if (high <= low).any():
            return None
        shrink = max(1.0, np.linalg.norm(corners[1] - corners[0]) / grid.width)
        size = np.ceil((high - low) / (shrink if shrink > 1.5 else 1))
        window = Window(*low, *(high - low))
        shape = (int(size[1]), int(size[0]))
        try:
            with self._lock, rasterio.Env(GDAL_CACHEMAX=_BLOCK_CACHE_MB * 2**20):
                values = self.dataset.read(
                    bands, window=window, out_shape=(len(bands), *shape), resampling=resampling
                )
                # A colour band alone may hold the nodata value in a pixel that has data.
                masks = self.dataset.read_masks(
                    bands, window=window, out_shape=(len(bands), *shape)
                )
        except RasterioError as error:
            raise MapError(f"{self._name} is damaged: {error.__cause__ or error}") from error
        # OpenCV puts pixel centres at whole numbers.
        piece_from_grid = cv2.getPerspectiveTransform(
            (box_corners((0, 0, grid.width, grid.height)) - 0.5).astype(np.float32),
            ((corners - low) * size / (high - low) - 0.5).astype(np.float32),
        )
        return Piece(
            cv2.merge(list(values)).reshape(*shape, -1), masks.any(axis=0), piece_from_grid
        )


def _apply(affine: rasterio.Affine, x: Array, y: Array) -> tuple[Array, Array]:
    with np.errstate(invalid="ignore"):
        return affine.a * x + affine.b * y + affine.c, affine.d * x + affine.e * y + affine.f
