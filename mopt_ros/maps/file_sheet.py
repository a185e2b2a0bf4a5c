"""A map sheet in a raster file, which GDAL reads."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from rasterio.enums import ColorInterp, Compression, MaskFlags, Resampling
from rasterio.windows import Window

from mopt_ros.core.arrays import Array
from mopt_ros.errors import MapError
from mopt_ros.maps.datasets import FAULTS, environment, open_dataset
from mopt_ros.maps.sheet import BLOCK_PX, Pixels, Sheet

_OPEN_FILES = 64
# Coarser levels of a file without overviews are sampled, as averaging would take seconds.
_LAST_AVERAGED_LEVEL = 4
_LAST_JPEG_LEVEL = 3


class Header(NamedTuple):
    """A raster file's metadata. `crs` is empty, and `transform` None, if the file has none."""

    name: str
    crs: str
    transform: tuple[float, ...] | None
    width: int
    height: int
    colours: tuple[str, ...]
    dtype: str
    unit: str
    all_valid: bool
    overviews: str
    """Either "stored", "implied" where JPEG can decode at a fraction of the size, or empty."""


def headers_of(name: str) -> list[Header]:
    """The header of a file, or of each of its subdatasets. Call it within `environment`."""
    dataset = open_dataset(name)
    if not dataset.count:
        return [header for layer in dataset.subdatasets for header in headers_of(layer)]
    crs = dataset.crs.to_wkt() if dataset.crs else ""
    if not crs or crs.startswith(("LOCAL_CS", "ENGCRS")):
        # GDAL reads a picture's world file, but not the .prj that comes with it.
        beside = (Path(name).with_suffix(suffix) for suffix in (".prj", ".PRJ"))
        crs = next(
            (path.read_text("utf-8-sig", "replace") for path in beside if path.is_file()), ""
        )
    placed = not (dataset.transform.is_identity or dataset.transform.is_degenerate)
    if not placed and dataset.rpcs:
        # Without the ground's height, the sensor's model is hundreds of metres off.
        raise MapError("it is a raw satellite scene: orthorectify it first (gdalwarp -rpc)")
    overviews = "stored" if dataset.overviews(1) and not dataset.driver.startswith("JP") else ""
    if not overviews and (
        dataset.driver.startswith("JP") or dataset.compression == Compression.jpeg
    ):
        overviews = "implied"
    all_valid = (
        dataset.mask_flag_enums[0] == [MaskFlags.all_valid]
        and dataset.colorinterp[0] != ColorInterp.palette
        and "float" not in dataset.dtypes[0]
    )
    return [
        Header(
            name, crs, tuple(dataset.transform)[:6] if placed else None, dataset.width,
            dataset.height, tuple(colour.name for colour in dataset.colorinterp),
            dataset.dtypes[0], dataset.units[0] or "", all_valid, overviews,
        )
    ]  # fmt: skip


class DatasetPool:
    """The open GDAL datasets of one raster, of which the least recently used are closed."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._open = lru_cache(maxsize=_OPEN_FILES)(open_dataset)

    @contextmanager
    def using(self, name: str) -> Iterator[Any]:
        """A dataset, for this thread alone."""
        try:
            with environment(name):
                yield self._open(name)
        except FAULTS as error:
            raise MapError(f"{self._title} is damaged: {error.__cause__ or error}") from error


@dataclass(frozen=True, eq=False)
class FileSheet(Sheet):
    """A sheet in a raster file. `convert` decodes its `bands`, and may mask more pixels."""

    header: Header
    files: DatasetPool
    bands: tuple[int, ...]
    convert: Callable[[Any, Array], tuple[Array, Array | None]]

    @property
    def all_valid(self) -> bool:
        """Whether every pixel is known to have data."""
        return self.header.all_valid

    def level_for(self, shrink: float) -> tuple[int, int]:
        """The nearest overview, where the file has them."""
        if self.header.overviews == "stored":
            return int(math.log2(shrink)), BLOCK_PX
        return super().level_for(shrink)

    def scale_at(self, level: int) -> tuple[float, float]:
        """A level's pixel size. JPEG's are exact fractions, though GDAL calls them stretched."""
        if self.header.overviews == "implied" and level <= _LAST_JPEG_LEVEL:
            return super().scale_at(level)
        return self._step(level)

    def _step(self, level: int) -> tuple[float, float]:
        """GDAL stretches its levels, so that they end where the file does."""
        width, height = self.shape_at(level)
        stretched = self.width / width, self.height / height
        return super().scale_at(level) if self._halves(level) else stretched

    def decode(self, level: int, left: int, top: int, width: int, height: int) -> Pixels:
        """A window in the level's pixels."""
        sx, sy = self._step(level)
        x, y = left * sx, top * sy
        window = Window(x, y, min(width * sx, self.width - x), min(height * sy, self.height - y))
        halvings = level if self._halves(level) else 0
        shape = (window.height, window.width) if halvings else (height, width)
        with self.files.using(self.header.name) as dataset:
            raw, valid = self.raw(dataset, window, shape)
            values, usable = self.convert(dataset, raw)
        if usable is not None:
            valid = usable if valid is None else valid & usable
        pixels = Pixels.masked(values, valid).extended(width << halvings, height << halvings)
        # OpenCV halves a picture several times as fast as it shrinks one by any other factor.
        for step in reversed(range(halvings)):
            pixels = pixels.resized(width << step, height << step)
        return pixels

    def _halves(self, level: int) -> bool:
        """Whether a level is made here, from all of the file's pixels."""
        return not level or (not self.header.overviews and level <= _LAST_AVERAGED_LEVEL)

    def raw(
        self, dataset: Any, window: Window, shape: tuple[int, int]
    ) -> tuple[Array, Array | None]:
        """The (h, w, bands) values of a window as they are stored, and which have data."""
        blended = self.header.overviews == "stored" and self.header.colours[0] != "palette"
        values = dataset.read(
            self.bands, window=window, out_shape=(len(self.bands), *shape),
            resampling=Resampling.average if blended else Resampling.nearest,
        )  # fmt: skip
        merged = cv2.merge(list(values)) if values.dtype == np.uint8 else np.dstack(values)
        return np.atleast_3d(merged), None if self.all_valid else self._valid(
            dataset, window, shape
        )

    def coarse_mask(self, pixels: Array) -> Array:
        """Which pixels have data, by the file's mask read at about their spacing."""
        low, span = pixels.min(axis=0), np.ptp(pixels, axis=0) + 1
        side = math.isqrt(len(pixels)) + 1
        with self.files.using(self.header.name) as dataset:
            valid = self._valid(dataset, Window(*low, *span), (side, side))
        x, y = ((pixels - low) * side // span).T
        found: Array = valid[y, x]
        return found

    def _valid(self, dataset: Any, window: Window, shape: tuple[int, int]) -> Array:
        # One colour band alone may hold the nodata value in a pixel that has data.
        bands = self.bands[:1] if dataset.nodata is None else self.bands
        masks = dataset.read_masks(bands, window=window, out_shape=(len(bands), *shape))
        valid: Array = masks.any(axis=0)
        return valid
