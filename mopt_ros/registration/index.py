"""The index for global localisation: the whole map's pooled descriptors, cached on disk."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
from tqdm import tqdm

from mopt_ros.core.arrays import Array
from mopt_ros.core.atomic import write_npy
from mopt_ros.core.cache import cache_dir
from mopt_ros.engines import Bundle
from mopt_ros.errors import MapError
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.local_frame import LocalFrame
from mopt_ros.maps.satellite import SatelliteMap
from mopt_ros.registration.correlation import BACKGROUND, POOL, pooled
from mopt_ros.registration.descriptors import (
    CHANNELS,
    CORE_PX,
    STRIDE,
    FeatureExtractor,
    FeatureMap,
    on_ladder,
)

FORMAT = 1
MAX_AREA_KM2 = 2500
_RESOLUTION_M = 0.85
_STEP = 1 / 200
"""Descriptors are kept as signed bytes of this size."""
_BLOCK = 4 * CORE_PX // STRIDE // POOL
_MARGIN = BACKGROUND // 2 + 1


class MapIndex:
    """A memory-mapped grid of a map's pooled descriptors, for frames with no position.

    Its file is named by a hash of the map and of the descriptor, so a stale one is never opened.
    """

    def __init__(
        self, satellite_map: SatelliteMap, extractor: FeatureExtractor, bundle: Bundle
    ) -> None:
        self._map, self._extractor, self._bundle = satellite_map, extractor, bundle
        self.resolution_m = on_ladder(max(_RESOLUTION_M, satellite_map.raster.resolution_m))

    @cached_property
    def grid(self) -> Grid:
        """The grid over the map, with one pixel for each pooled cell."""
        frame = LocalFrame.near(*self._map.raster.centre)
        corners_m = frame.to_local(*self._map.raster.outline().T)
        corners_m = np.nan_to_num(corners_m).clip(-2e7, 2e7)
        return Grid.covering(frame, corners_m, self.resolution_m * STRIDE * POOL, 1)

    @property
    def area_km2(self) -> float:
        """The area of the map's north-up bounding box."""
        return self.grid.width * self.grid.height * self.grid.resolution_m**2 / 1e6

    @cached_property
    def path(self) -> Path:
        """Where this map's index for this model is, or would be."""
        descriptor = self._bundle.files[self._bundle.graph("descriptor").onnx_file].sha256
        parts = (self._map.raster.fingerprint, descriptor, self.grid)
        key = hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
        return cache_dir() / "indexes" / f"v{FORMAT}-{key}.npy"

    def exists(self) -> bool:
        """Whether the index is there, and whole."""
        try:
            return bool(self._cells().shape == (self.grid.height, self.grid.width, CHANNELS))
        except (OSError, ValueError, EOFError):
            return False

    def build(self) -> None:
        """Computes and stores the descriptors of the whole map, with a progress bar."""
        if self.area_km2 > MAX_AREA_KM2:
            raise MapError(
                f"the map covers {self.area_km2:.0f} km2, and an index at most {MAX_AREA_KM2}: "
                "cut it to the flight's region"
            )
        shape = (self.grid.height, self.grid.width, CHANNELS)
        write_npy(self.path, shape, np.dtype(np.int8), self._strips())

    def _strips(self) -> Iterator[Array]:
        """The quantised descriptors, one row of blocks after the other."""
        grid = self.grid
        tops, lefts = range(0, grid.height, _BLOCK), range(0, grid.width, _BLOCK)
        with tqdm(desc="indexing the map", total=len(tops) * len(lefts), unit="block") as progress:
            for top in tops:
                strip = np.empty((min(_BLOCK, grid.height - top), grid.width, CHANNELS), np.int8)
                for left in lefts:
                    part = strip[:, left : left + _BLOCK]
                    wide = grid.part(left, top, part.shape[1], part.shape[0]).padded(_MARGIN)
                    vectors = pooled(self._extractor.of_map(wide.refined(POOL))).vectors
                    inner = vectors[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
                    part[:] = (inner / _STEP).round().clip(-127, 127)
                    progress.update()
                yield strip

    def windows(self, side: int, overlap: int) -> Iterator[FeatureMap]:
        """Squares of `side` cells whose middles, `overlap` from their edges, tile the map."""
        cells, step = self._cells(), side - 2 * overlap
        for top in range(-overlap, self.grid.height - overlap, step):
            for left in range(-overlap, self.grid.width - overlap, step):
                part = cells[max(top, 0) : top + side, max(left, 0) : left + side]
                if part.any():
                    vectors = np.zeros((side, side, CHANNELS), np.float32)
                    vectors[max(-top, 0) :, max(-left, 0) :][: len(part), : part.shape[1]] = part
                    yield FeatureMap(
                        self.grid.part(left, top, side, side), vectors * np.float32(_STEP)
                    )

    def _cells(self) -> Array:
        cells: Array = np.load(self.path, mmap_mode="r")
        return cells
