"""Converts colour, grey and palette bands of any bit depth to 8-bit RGB."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp
from rasterio.windows import Window

from mopt_ros.core.arrays import Array
from mopt_ros.errors import InputError, MapError
from mopt_ros.maps.file_sheet import FileSheet, Header
from mopt_ros.maps.sheet import Sheet

_RGB = ("red", "green", "blue")
_SAMPLES, _SAMPLE_PX = 25, 128
_log = logging.getLogger(__name__)


class ColourDecoder:
    """A map's BandDecoder. `bands` names red, green and blue as in "3,2,1", or one grey band."""

    role = "map"
    crs_remedy = "name it with --map-crs (the parameter map_crs), or put a .prj file beside it"
    takes_tiles = True

    def __init__(self, bands: str, sheets: Callable[[], Sequence[Sheet]]) -> None:
        if not re.fullmatch(r"\s*([1-9]\d*(([,\s]+[1-9]\d*){2})?\s*)?", bands):
            raise InputError(
                f"the map's bands are red, green and blue counted from 1, as in 3,2,1: '{bands}'"
            )
        self._named, self._sheets = tuple(map(int, re.findall(r"\d+", bands))), sheets
        self._range: tuple[Array, Array] | None = None

    def choose(self, headers: Sequence[Header]) -> list[Header]:
        """The imagery among the files, without a DEM that lies in the same folder."""
        chosen = [one for one in headers if len(one.colours) >= 3 or one.dtype == "uint8"]
        chosen = chosen or list(headers)
        unnamed = [one for one in chosen if len(one.colours) >= 3 and "red" not in one.colours]
        if unnamed and not self._named:
            _log.warning(
                "%s declares no colour bands: its first three are taken as red, green and blue "
                "(--map-bands names others)",
                unnamed[0].name,
            )
        return chosen

    def bands(self, header: Header) -> tuple[int, ...]:
        """The numbers of three colour bands, or of one grey or palette band."""
        if max(self._named, default=0) > len(header.colours):
            raise MapError(f"it has no band {max(self._named)}, only {len(header.colours)}")
        if self._named:
            return self._named
        if all(colour in header.colours for colour in _RGB):
            return tuple(header.colours.index(colour) + 1 for colour in _RGB)
        return (1, 2, 3) if len(header.colours) >= 3 else (1,)

    def convert(self, dataset: Any, raw: Array) -> tuple[Array, Array | None]:
        """RGB bytes, and which pixels have a colour."""
        if raw.shape[2] == 1 and dataset.colorinterp[0] == ColorInterp.palette:
            table = np.array(list(dataset.colormap(1).values()), np.uint8)
            rgba = table.take(raw[..., 0], axis=0, mode="clip")
            return np.ascontiguousarray(rgba[..., :3]), rgba[..., 3] > 0
        valid: Any = np.isfinite(raw).all(axis=2) if raw.dtype.kind == "f" else None
        if raw.dtype != np.uint8:
            low, high = self._range = self._range or self._stretch_limits()
            levels = (raw.astype(np.float32) - low) * (255 / (high - low))
            raw = (np.nan_to_num(levels).clip(0, 255) + 0.5).astype(np.uint8)
        return raw if raw.shape[2] == 3 else raw.repeat(3, axis=2), valid

    def _stretch_limits(self) -> tuple[Array, Array]:
        """The 2nd and 98th percentile of each band, sampled over all files of over 8 bits."""
        deep = [
            sheet
            for sheet in self._sheets()
            if isinstance(sheet, FileSheet) and sheet.header.dtype != "uint8"
        ]
        deep = [sheet for sheet in deep if len(sheet.bands) == len(deep[0].bands)]
        deep = deep[:: len(deep) // _SAMPLES + 1]
        steps = (np.arange(side := round((_SAMPLES / len(deep)) ** 0.5)) + 0.5) / side
        samples = []
        for sheet in deep:
            width, height = min(_SAMPLE_PX, sheet.width), min(_SAMPLE_PX, sheet.height)
            patches = [
                _values(sheet, Window(int(x), int(y), width, height), (height, width))
                for x in steps * (sheet.width - width)
                for y in steps * (sheet.height - height)
            ]
            if not any(map(len, patches)):
                patches = [_values(sheet, Window(0, 0, sheet.width, sheet.height), (64, 64))]
            samples += patches
        values = np.concatenate(samples)
        # Band by band, as QGIS does, which takes out the haze's colour.
        limits = np.percentile(values, (2, 98), axis=0) if values.size else np.zeros((2, 1))
        low, high = limits.astype(np.float32)
        return low, np.where(high > low, high, low + np.maximum(1, np.abs(low) / 1000))


def _values(sheet: FileSheet, window: Window, shape: tuple[int, int]) -> Array:
    with sheet.files.using(sheet.header.name) as dataset:
        raw, valid = sheet.raw(dataset, window, shape)
    values = raw.reshape(-1, raw.shape[2]) if valid is None else raw[valid]
    # A scene's collar of zeros is often not declared.
    usable: Array = values[np.isfinite(values).all(axis=1) & values.any(axis=1)]
    return usable
