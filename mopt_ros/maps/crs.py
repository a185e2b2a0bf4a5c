"""Coordinate reference systems, as users name them and against WGS 84."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import numpy as np
import pyproj

from mopt_ros.core.arrays import Array
from mopt_ros.errors import InputError, MapError

_MAX_BYTES = 100_000


def named_crs(name: str) -> str:
    """The WKT for a code such as EPSG:2992, for WKT or a PROJ string, or for a file of one."""
    text = name
    # WKT is too long for a file's name.
    with suppress(OSError, ValueError), Path(name).expanduser().open("rb") as file:
        text = file.read(_MAX_BYTES).decode("utf-8-sig", "replace")
    text = text.strip()
    try:
        # PROJ would take any other word for a part of some CRS's name.
        if text.isdecimal() or set(text) & set(":[="):
            return str(pyproj.CRS(f"EPSG:{text}" if text.isdecimal() else text).to_wkt())
    except pyproj.exceptions.CRSError:
        pass
    raise InputError(
        f"the map's CRS '{name[:80]}' is not a code such as EPSG:32633, WKT, or a file of one"
    )


def same_crs(one: str, other: str) -> bool:
    """Whether two spellings mean one CRS."""
    return pyproj.CRS(one).equals(other, ignore_axis_order=True)


class Projection:
    """Between a CRS's x and y, and latitude and longitude on WGS 84."""

    def __init__(self, crs: str) -> None:
        # Where PROJ_NETWORK is set, as under conda, PROJ would download grids in flight.
        pyproj.network.set_network_enabled(False)  # type: ignore[attr-defined]
        try:
            self._crs = pyproj.CRS(crs)
            self._transformer = pyproj.Transformer.from_crs(4326, self._crs, always_xy=True)
        except pyproj.exceptions.ProjError as error:
            raise MapError("its CRS is unknown, or not tied to the Earth") from error
        self.period = 0.0
        """After this much of x the Earth repeats; 0 where it does not."""
        method = self._crs.coordinate_operation
        if self._crs.is_geographic:
            self.period = 2 * np.pi / self._crs.axis_info[0].unit_conversion_factor
        elif method and method.method_name.startswith(("Mercator", "Popular Visualisation")):
            west, east = self._transformer.transform([0, 0.001], [0, 0])[0]
            self.period = 360_000 * (east - west)

    def from_geodetic(self, places: Array) -> Array:
        """(n, 2) latitudes and longitudes to points, with no jump between them."""
        x, y = self._transformer.transform(places[:, 1], places[:, 0])
        return np.stack([x - self.turns(x - x[0]) if np.isfinite(x).all() else x, y], axis=1)

    def to_geodetic(self, points: Array) -> Array:
        """(..., 2) points to latitudes and longitudes."""
        lon, lat = self._transformer.transform(points[..., 0], points[..., 1], direction="INVERSE")
        return np.stack([lat, lon], axis=-1)

    def turns(self, distances: Array) -> Array:
        """The part of distances along x that is whole turns round the Earth."""
        turns: Array = np.round(distances / (self.period or np.inf)) * self.period
        return turns
