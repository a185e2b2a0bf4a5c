"""Reads a folder of overhead pictures as square tiles, grouped by the place that they show."""

from __future__ import annotations

import warnings
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.warp import transform

from mopt_ros.core.arrays import Image
from mopt_ros.errors import InputError
from mopt_ros.geometry.local_frame import distance_m

TILE_PX = 256
_SUFFIXES = {".tif", ".tiff", ".jp2", ".jpg", ".jpeg", ".png"}
# Also assumed for pictures with no georeference. Satellite maps are rarely finer.
_FINEST_M = 0.3
# Two dates that disagree by more than this show different ground.
_MAX_SHIFT_PX = 4


@dataclass(frozen=True, eq=False)
class Place:
    """One tile of ground on one or more dates, aligned to the first."""

    name: str
    dates: tuple[Image, ...]
    resolution_m: float
    held_out: bool
    """Kept for validation. All tiles of one file, and all dates of one place, are on one side."""

    @property
    def busyness(self) -> float:
        """Contrast at the size of a house: low on fields, water and forest."""
        small = cv2.resize(self.dates[0], (32, 32), interpolation=cv2.INTER_AREA)
        return float(np.abs(cv2.Laplacian(small, cv2.CV_32F)).mean())


def read_places(folders: Sequence[Path]) -> list[Place]:
    """All tiles of the pictures under `folders`. Files with equal bounds are dates of one place."""
    groups: dict[object, list[tuple[str, Image, float]]] = defaultdict(list)
    for folder in folders:
        paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in _SUFFIXES)
        if not paths:
            raise InputError(f"there are no pictures under {folder}")
        for path in paths:
            key, image, resolution_m = _read(path)
            name = path.relative_to(folder.parent).as_posix()
            groups[key].append((name, image, resolution_m))
    return [place for group in groups.values() for place in _tiles(group)]


def _read(path: Path) -> tuple[object, Image, float]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            source = rasterio.open(path)
        with source:
            if source.count < 3 or source.dtypes[0] != "uint8":
                raise InputError(f"{path} is not an 8-bit colour picture")
            key: object = path
            resolution_m = _FINEST_M
            if source.crs:
                xs, ys = zip(source.xy(0, 0), source.xy(0, 1), strict=True)
                lon, lat = transform(source.crs, "EPSG:4326", xs, ys)
                resolution_m = distance_m(lat[0], lon[0], lat[1], lon[1])
                key = (round(lat[0], 5), round(lon[0], 5), source.shape)
            scale = min(1.0, resolution_m / _FINEST_M)
            shape = (3, round(source.height * scale), round(source.width * scale))
            bands = source.read(
                (1, 2, 3), out_shape=shape, resampling=rasterio.enums.Resampling.average
            )
    except RasterioError as error:
        raise InputError(f"cannot read {path}: {error}") from error
    return key, np.ascontiguousarray(bands.transpose(1, 2, 0)), resolution_m / scale


def _tiles(group: list[tuple[str, Image, float]]) -> Iterator[Place]:
    name, first, resolution_m = group[0]
    if min(first.shape[:2]) < 0.9 * TILE_PX:
        return
    held_out = zlib.crc32(name.encode()) % 12 == 0
    for top in _starts(first.shape[0]):
        for left in _starts(first.shape[1]):
            cut = np.s_[top : top + TILE_PX, left : left + TILE_PX]
            base, *others = (cv2.resize(image[cut], (TILE_PX, TILE_PX)) for _, image, _ in group)
            if (base.max(axis=2) < 8).mean() < 0.1:
                dates = (base, *_aligned(base, others))
                yield Place(f"{name}:{left},{top}", dates, resolution_m, held_out)


def _starts(length: int) -> list[int]:
    count = max(1, round(length / TILE_PX))
    return [int(start) for start in np.linspace(0, max(0, length - TILE_PX), count)]


def _aligned(base: Image, others: list[Image]) -> Iterator[Image]:
    for other in others:
        (dx, dy), _ = cv2.phaseCorrelate(_edges(base), _edges(other))
        if max(abs(dx), abs(dy)) <= _MAX_SHIFT_PX:
            shift = np.array([[1.0, 0, -round(dx)], [0, 1, -round(dy)]])
            yield cv2.warpAffine(other, shift, (TILE_PX, TILE_PX), borderMode=cv2.BORDER_REFLECT)


def _edges(image: Image) -> Image:
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    edges = cv2.magnitude(cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1))
    return cv2.multiply(edges - edges.mean(), cv2.createHanningWindow(grey.shape[::-1], cv2.CV_32F))
