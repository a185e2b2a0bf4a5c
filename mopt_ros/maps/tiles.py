"""A folder of Web Mercator tiles, laid out as zoom/x/y."""

from __future__ import annotations

import logging
import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.errors import MapError
from mopt_ros.maps.sheet import BLOCK_PX, Pixels, Sheet, pasted

WORLD_M = 2 * math.pi * 6_378_137
_TILE = re.compile(r"(\d{1,2})/(\d+)/(\d+)(@\dx)?\.(png|jpe?g|webp)(\.tile)?", re.IGNORECASE)
# 2.4 m a pixel. Coarser zooms reach far beyond the area that was meant, and show too little.
_COARSEST_ZOOM = 16
_SEAMS = 8
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class TileSheet(Sheet):
    """The tiles of one zoom as a sheet. `paths` is keyed by row and column from its corner."""

    paths: Mapping[tuple[int, int], str]
    tile_px: int

    def level_for(self, shrink: float) -> tuple[int, int]:
        """The pyramid level and block side, at which a tile is still at least one pixel."""
        level, side = super().level_for(min(shrink, 2 * self.tile_px))
        return level, max(side, self.tile_px >> level) if level else max(BLOCK_PX, self.tile_px)

    def decode(self, level: int, left: int, top: int, width: int, height: int) -> Pixels | None:
        """A window of whole tiles, in the level's pixels."""
        side, parts = self.tile_px >> level, {}
        for y, x in np.ndindex(height // side, width // side):
            path = self.paths.get((top // side + y, left // side + x))
            tile = _read(path) if path else None
            parts[y * side, x * side] = tile and tile.resized(side, side)
        return pasted(parts, width, height)

    def coarse_mask(self, pixels: Array) -> Array:
        """Which pixels have data, by whether their tiles exist."""
        return np.array([(y, x) in self.paths for x, y in (pixels // self.tile_px).tolist()])


def tile_sheets(folder: Path, names: list[str]) -> list[Sheet]:
    """A sheet for each useful zoom among a folder's files; none if they are no such tiles."""
    zooms: dict[int, dict[tuple[int, int], str]] = {}
    for found in filter(None, map(_TILE.fullmatch, names)):
        zoom, outer, inner = int(found[1]), int(found[2]), int(found[3])
        if max(outer, inner) < 2**zoom:
            zooms.setdefault(zoom, {})[outer, inner] = f"{folder}{os.sep}{found[0]}"
    if not zooms:
        return []
    finest = zooms[max(zooms)]
    sample = next(filter(None, map(_read, finest.values())), None)
    if sample is None:
        raise MapError("none of its tiles is a picture")
    tile_px = len(sample.values)
    if sample.values.shape[1] != tile_px or tile_px.bit_count() != 1:
        raise MapError("its tiles are not squares of 256, 512 or another power of two pixels")
    scheme = _scheme(folder, finest)
    return [
        _sheet(zoom, tiles, scheme, tile_px)
        for zoom, tiles in zooms.items()
        if zoom >= min(_COARSEST_ZOOM, max(zooms))
    ]


def _scheme(folder: Path, tiles: Mapping[tuple[int, int], str]) -> str:
    """How the tiles are numbered. Their names do not say, so their seams must."""
    description, usual = folder / "tilemapresource.xml", "z/x/y"
    if description.is_file():
        if not re.search(rb"mercator|3857|900913", description.read_bytes()):
            raise MapError("its tiles are not in Web Mercator")
        usual = "tms"
    pairs = [(path, tiles[x, y + 1]) for (x, y), path in tiles.items() if (x, y + 1) in tiles]
    steps = dict.fromkeys(("z/x/y", "tms", "z/y/x"), 0.0)
    for pair in islice(pairs, 0, None, len(pairs) // _SEAMS + 1):
        first, second = map(_read, pair)
        if first and second and first.values.shape == second.values.shape:
            a, b = first.values, second.values
            seams = ((a[-1], b[0]), (a[0], b[-1]), (a[:, -1], b[:, 0]))
            for name, (one, other) in zip(steps, seams, strict=True):
                steps[name] += np.abs(one.astype(int) - other).mean()
    smoothest = min(steps, key=steps.__getitem__)
    return smoothest if steps[smoothest] < 0.7 * steps[usual] else usual


def _sheet(zoom: int, tiles: Mapping[tuple[int, int], str], scheme: str, tile_px: int) -> Sheet:
    count = 2**zoom
    x, y = np.array(list(tiles)).T[:: -1 if scheme == "z/y/x" else 1]
    y = count - 1 - y if scheme == "tms" else y
    # The sheet starts after the widest gap, which may leave the antimeridian in its middle.
    columns = np.unique(x)
    west, north = int(columns[np.diff(columns, prepend=columns[-1] - count).argmax()]), int(y.min())
    x, y, tile_m = (x - west) % count, y - north, WORLD_M / count
    transform = (
        tile_m / tile_px, 0, west * tile_m - WORLD_M / 2,
        0, -tile_m / tile_px, WORLD_M / 2 - north * tile_m,
    )  # fmt: skip
    paths = dict(zip(zip(y.tolist(), x.tolist(), strict=True), tiles.values(), strict=True))
    width, height = (int(axis.max() + 1) * tile_px for axis in (x, y))
    return TileSheet("EPSG:3857", transform, width, height, paths, tile_px)


def _read(path: str) -> Pixels | None:
    """A decoded tile; None if it is damaged, as after a failed download."""
    from PIL import Image

    try:
        with Image.open(path, formats=("PNG", "JPEG", "WEBP")) as tile:
            clear = "A" in tile.mode or "transparency" in tile.info
            values = np.asarray(tile.convert("RGBA" if clear else "RGB"))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        _log.warning("the tile %s is damaged, and is left out of the map", path)
        return None
    return Pixels.masked(
        np.ascontiguousarray(values[..., :3]), values[..., 3] > 0 if clear else None
    )
