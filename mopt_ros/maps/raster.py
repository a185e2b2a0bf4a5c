"""A mosaic of one georeferenced sheet or thousands, resampled onto any grid on the ground."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

import cv2
import numpy as np
import pyproj

from mopt_ros.core.arrays import Array
from mopt_ros.errors import MapError
from mopt_ros.geometry.boxes import box_corners
from mopt_ros.geometry.grid import Grid
from mopt_ros.maps.crs import Projection
from mopt_ros.maps.sheet import BLOCK_PX, Pixels, Sheet, resampled, window
from mopt_ros.maps.sources import BandDecoder, find_sheets

# The resampling and mosaicking are our own, on OpenCV over cached blocks. For tiles and crops,
# rasterio's WarpedVRT and merge take 2 to 3 times the CPU time at first, and 4 to 15 times once the
# blocks are cached. A WarpedVRT that is kept open serves one scale, and each crop has its own.

_CACHED_BLOCKS = 768  # 150 MB of colours
# A sheet with this many times the detail that is asked for is read only where no other has data.
_WASTEFUL = 32


class Raster:
    """A mosaic of the sheets in a file, folder or URL, in any CRSs. It is thread-safe.

    A sheet is refused if its datum's shift to WGS 84 may be wrong by more than both `accuracy_m`
    and its own pixel.
    """

    def __init__(self, path: Path, decoder: BandDecoder, crs: str, accuracy_m: float) -> None:
        self.path = path
        self.sheets, self._hash_files = find_sheets(path, decoder, crs)
        by_crs = defaultdict(list)
        for sheet in self.sheets:
            by_crs[sheet.crs].append(sheet)
        try:
            self._groups = [_CrsGroup(sheets, accuracy_m) for sheets in by_crs.values()]
        except MapError as error:
            raise MapError(f"cannot place the {decoder.role} {path}: {error}") from error
        self._blocks = lru_cache(maxsize=_CACHED_BLOCKS)(Sheet.block)
        self.resolution_m = min(float(group.resolutions_m.min()) for group in self._groups)
        """The ground sample distance of the finest sheet."""
        places = np.concatenate([group.places for group in self._groups])
        self._outline, (lat, lon) = places[0, :4], places[0, 4]
        if len(places) > 1:
            places = places[:, :4].reshape(-1, 2)
            places = places[np.isfinite(places).all(axis=1)]
            places[:, 1] = (places[:, 1] - lon + 180) % 360 - 180 + lon
            (south, west), (north, east) = places.min(axis=0), places.max(axis=0)
            self._outline = box_corners((west, north, east, south))[:, ::-1]
            lat, lon = self._outline.mean(axis=0)
        self.centre: tuple[float, float] = (float(lat), float((lon + 180) % 360 - 180))
        """Latitude and longitude."""

    def outline(self) -> Array:
        """The latitude and longitude of four corners around all sheets."""
        return self._outline.copy()

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the files' contents, and of where and how they are read."""
        # GDAL's versions spell one CRS in different ways, so places stand for it.
        places = np.concatenate([group.places[:, 0] for group in self._groups]).round(6).tolist()
        bands = sorted({getattr(sheet, "bands", ()) for sheet in self.sheets})
        return hashlib.sha256(repr((self._hash_files(), places, bands)).encode()).hexdigest()

    def read(self, grid: Grid) -> tuple[Array, Array | None] | None:
        """(h, w, bands) values on `grid` and which have data (None for all); None for no data.

        Where sheets overlap, the finest is on top.
        """
        sums, weights = None, np.zeros((grid.height, grid.width), np.uint8)
        for sheet, outer in self._under(grid, grid.corners_m()):
            part, corners, low, high = grid, outer, (0, 0), (grid.width, grid.height)
            if len(self.sheets) > 1:
                part, corners, low, high = _overlap(grid, sheet, outer)
            area = np.s_[low[1] : high[1], low[0] : high[0]]
            if weights[area].size == 0 or (sums is not None and weights[area].min() == 255):
                continue
            piece = resampled(sheet, self._blocks, part, corners)
            if piece is None:
                continue
            if sums is None and piece.weights is None and part is grid:
                return piece.values, None
            if sums is None:
                kind = piece.values.dtype
                sums = np.zeros((*weights.shape, piece.values.shape[2]), kind)
            _composite_under(Pixels(sums[area], weights[area]), piece)
        if sums is None:
            return None
        partial = np.nonzero((weights >= 128) & (weights < 255))
        whole = sums[partial] * (255 / weights[partial][:, None])
        sums[partial] = whole.round().clip(0, 255) if sums.dtype == np.uint8 else whole
        # A lone sheet's edge is not drawn out, as there is no neighbour to meet.
        lone = len(self.sheets) == 1 and self.sheets[0].all_valid
        return sums, weights >= (255 if lone else 128)

    def covers(self, grid: Grid) -> Array:
        """Which of the grid's pixels have data at their centres. It decodes as little as it can."""
        found = np.zeros(grid.height * grid.width, bool)
        for sheet, pixels in self._under(grid, grid.centres_m().reshape(-1, 2)):
            inside = ((pixels >= 0) & (pixels < (sheet.width, sheet.height))).all(axis=1) & ~found
            if inside.any():
                found[inside] = sheet.all_valid or self._has_data(sheet, pixels[inside].astype(int))
        return found.reshape(grid.height, grid.width)

    def _has_data(self, sheet: Sheet, pixels: Array) -> Array | bool:
        low, high = pixels.min(axis=0), pixels.max(axis=0) + 1
        if len(pixels) == 1 or (high - low).max() > BLOCK_PX:
            return sheet.coarse_mask(pixels)
        piece = window(sheet, self._blocks, *sheet.level_for(1), *low.tolist(), *high.tolist())
        if piece is None or piece.weights is None:
            return piece is not None
        x, y = (pixels - low).T
        found: Array = piece.weights[y, x] > 0
        return found

    def _under(self, grid: Grid, points_m: Array) -> Iterator[tuple[Sheet, Array]]:
        """The sheets near points on a grid, from the top down, with the points as their pixels."""
        places = grid.frame.to_geodetic(points_m)
        found = [one for group in self._groups for one in group.near(places)]
        least_m = grid.resolution_m / _WASTEFUL
        found.sort(key=lambda one: (0, one[0]) if one[0] > least_m else (1, -one[0]))
        return ((sheet, sheet.to_pixels(points)) for _, sheet, points in found)


class _CrsGroup:
    """The sheets that share one CRS, with their bounding boxes for a quick search."""

    def __init__(self, sheets: Sequence[Sheet], accuracy_m: float) -> None:
        self._sheets, self._projection = sheets, Projection(sheets[0].crs)
        matrices = np.array([sheet.transform for sheet in sheets]).reshape(-1, 2, 3)
        sizes = np.array([(sheet.width, sheet.height) for sheet in sheets])[:, None]
        middle = sizes / 2 + np.array([[0, 0], [1, 0], [0, 1]])
        pixels = np.concatenate([sizes * box_corners((0, 0, 1, 1)), middle], axis=1)
        points = pixels @ matrices[..., :2].transpose(0, 2, 1) + matrices[:, None, :, 2]
        self.places = self._projection.to_geodetic(points)
        """For each sheet: its corners, its centre, and the pixels right of that and below it."""
        centres, beside = self.places[:, [4, 4]], self.places[:, 5:]
        plausible = np.isfinite(beside).all() and (np.abs(centres) <= (90, 360)).all()
        if not plausible:
            raise MapError("its coordinates do not fit its CRS")
        steps_m = pyproj.Geod(ellps="WGS84").inv(*centres.T[::-1], *beside.T[::-1])[2]
        self.resolutions_m: Array = steps_m.max(axis=0)
        # The shift's accuracy goes by region, so the outermost sheets stand for all.
        for index in {*centres[:, 0].argmin(axis=0), *centres[:, 0].argmax(axis=0)}:
            allowed_m = max(accuracy_m, float(self.resolutions_m[index]))
            self._projection.require_accuracy(centres[index, 0], allowed_m)
        self._centres = points[:, 4]
        pixel = np.abs(matrices[..., :2]).sum(axis=2)
        self._reaches = np.ptp(points[:, :4], axis=1) / 2 + pixel

    def near(self, places: Array) -> Iterator[tuple[float, Sheet, Array]]:
        """For each sheet in the box around places: its resolution, itself, and them in its CRS."""
        points = self._projection.from_geodetic(places)
        if not np.isfinite(points).all():
            return
        low, high = points.min(axis=0), points.max(axis=0)
        offsets = self._centres - (low + high) / 2
        turns = self._projection.turns(offsets[:, 0])
        offsets[:, 0] -= turns
        near = np.abs(offsets) <= self._reaches + (high - low) / 2
        for index in np.flatnonzero(near[:, 0] & near[:, 1]).tolist():
            # Like sheets keep the order of their names, whatever their latitudes.
            resolution_m = 2 ** (round(4 * np.log2(self.resolutions_m[index])) / 4)
            yield resolution_m, self._sheets[index], points + np.array([turns[index], 0])


def _overlap(
    grid: Grid, sheet: Sheet, corners: Array
) -> tuple[Grid, Array, tuple[int, int], tuple[int, int]]:
    """The part of a grid that a sheet reaches, its corners on the sheet, and where it lies."""
    outer = box_corners((0, 0, grid.width, grid.height))
    # From the first corner, as OpenCV's single precision is too little for a large sheet.
    matrix = cv2.getPerspectiveTransform(
        outer.astype(np.float32), (corners - corners[0]).astype(np.float32)
    )
    low = np.maximum(corners.min(axis=0) - 2, -1)
    high = np.minimum(corners.max(axis=0) + 2, (sheet.width + 1, sheet.height + 1))
    shared = box_corners((*low, *high)) - corners[0]
    reach = cv2.perspectiveTransform(shared[None], np.linalg.inv(matrix))[0]
    left, top = np.clip(reach.min(axis=0) - 1, 0, outer[2]).astype(int).tolist()
    right, bottom = np.clip(reach.max(axis=0) + 2, 0, outer[2]).astype(int).tolist()
    if (right - left, bottom - top) != (grid.width, grid.height):
        grid = grid.part(left, top, right - left, bottom - top)
        inner = box_corners((left, top, right, bottom))
        corners = cv2.perspectiveTransform(inner[None], matrix)[0] + corners[0]
    return grid, corners, (left, top), (right, bottom)


def _composite_under(canvas: Pixels, piece: Pixels) -> None:
    """Alpha-composites a piece under the canvas, additively so that abutting edges join."""
    assert canvas.weights is not None
    offered = np.full_like(canvas.weights, 255) if piece.weights is None else piece.weights
    taken, values = np.minimum(offered, 255 - canvas.weights), piece.values
    if (taken < offered).any():
        values = (values * (taken / np.maximum(offered, np.float32(1)))[..., None]).astype(
            values.dtype
        )
    canvas.values[:] = cv2.add(canvas.values, values).reshape(values.shape)
    canvas.weights[:] += taken
