"""Coordinate reference systems: their names, and their transformation to WGS 84 by GDAL."""

from __future__ import annotations

import math
import re
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyproj
import rasterio.crs
import rasterio.warp
from pyproj.transformer import AreaOfInterest, TransformerGroup
from rasterio.errors import CRSError
from rasterio.session import DummySession

from mopt_ros.core.arrays import Array
from mopt_ros.errors import InputError, MapError
from mopt_ros.maps.datasets import FAULTS

DEFAULT_ACCURACY_M = 10.0
"""The 95% radius of a map's own error, where the user states none."""
_MAX_BYTES = 100_000
_WGS84 = pyproj.Geod(ellps="WGS84")
_MERCATOR = ("Mercator", "Popular Visualisation")
_WEB_MERCATOR_NAME = re.compile(r"popular.visuali|(pseudo|web).mercator|google", re.IGNORECASE)
_GEOCENTRIC_DATUM_M = 2.0
"""How far plate motion has taken modern datums, which use the GRS 80 ellipsoid, from WGS 84."""
_COUNTY_NAD83 = "NAD_1983_HARN_Adj"
"""Minnesota's and Wisconsin's county systems keep NAD83's angles on an enlarged ellipsoid."""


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
    return _parsed(one).equals(_parsed(other), ignore_axis_order=True)


class Projection:
    """GDAL's transformation between a CRS's x and y, and latitude and longitude on WGS 84.

    pyproj only inspects the CRS: its own choice of axis order and datum shift is not always GDAL's,
    by which maps are made and checked.
    """

    def __init__(self, crs: str) -> None:
        # Where PROJ_NETWORK is set, as under conda, PROJ would download grids in flight.
        pyproj.network.set_network_enabled(False)  # type: ignore[attr-defined]
        self._crs = _parsed(crs)
        try:
            self._gdal = rasterio.crs.CRS.from_wkt(self._crs.to_wkt())
        except CRSError as error:
            raise MapError(f"GDAL does not know its CRS, {self._crs.name}") from error
        self._require_grids()
        self._wgs84 = rasterio.crs.CRS.from_epsg(4326)
        self.period = 0.0
        """The length along x of one turn round the Earth; 0 where x does not wrap."""
        plain = _unbound(self._crs)
        if plain.is_geographic:
            self.period = 2 * np.pi / plain.axis_info[0].unit_conversion_factor
        elif _is_mercator(plain):
            west, east = pyproj.Proj(plain)([0, 0.001], [0, 0])[0]
            self.period = 360_000 * (east - west)

    def from_geodetic(self, places: Array) -> Array:
        """(n, 2) latitudes and longitudes to points, with no jump between them."""
        points = _transformed(self._wgs84, self._gdal, places[:, ::-1])
        if np.isfinite(points).all():
            points[:, 0] -= self.turns(points[:, 0] - points[0, 0])
        return points

    def to_geodetic(self, points: Array) -> Array:
        """(..., 2) points to latitudes and longitudes, which are not finite outside the CRS."""
        places = _transformed(self._gdal, self._wgs84, points.reshape(-1, 2))
        return places[:, ::-1].reshape(points.shape)

    def turns(self, distances: Array) -> Array:
        """The part of distances along x that is whole turns round the Earth."""
        turns: Array = np.round(distances / (self.period or np.inf)) * self.period
        return turns

    def _require_grids(self) -> None:
        """MapError if the CRS's own definition names a datum grid that is not installed."""
        shift = self._crs.coordinate_operation if self._crs.is_bound else None
        for grid in shift.grids if shift else ():
            if not (grid.available or grid.short_name.startswith("@") or grid.short_name == "null"):
                raise MapError(f"its CRS needs a missing datum grid: {_reproject(grid.short_name)}")

    def require_accuracy(self, place: Array, accuracy_m: float) -> None:
        """MapError unless the datum shift at a latitude and longitude is good to `accuracy_m`."""
        lat, lon = float(place[0]), float((place[1] + 180) % 360 - 180)
        geodetic = _unbound(self._crs).geodetic_crs
        assert geodetic is not None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about missing grids, which the remedy names
            here = AreaOfInterest(lon, lat, lon, lat)
            shifts = TransformerGroup(4326, geodetic, always_xy=True, area_of_interest=here)
            if known := _published(shifts):
                error_m = min(self._error_bounds_m(lat, lon, geodetic, known))
            else:  # Outside their areas of use, any of the datum's shifts might be the right one.
                known = _published(TransformerGroup(4326, geodetic, always_xy=True))
                error_m = max(self._error_bounds_m(lat, lon, geodetic, known))
        error_m = round(error_m, 1)
        if error_m <= accuracy_m:
            return
        grids = (grid.short_name for one in shifts.unavailable_operations for grid in one.grids)
        remedy = _reproject(next(grids, ""))
        if math.isinf(error_m):
            raise MapError(f"its datum, {geodetic.name}, has no known shift to WGS 84: {remedy}")
        raise MapError(
            f"its datum, {geodetic.name}, comes to WGS 84 only within {error_m:g} m, and the map's "
            f"accuracy is given as {accuracy_m:g} m: give --map-accuracy {math.ceil(error_m)} (the "
            f"parameter map_accuracy_m) or more, or {remedy}"
        )

    def _error_bounds_m(
        self, lat: float, lon: float, geodetic: pyproj.CRS, known: list[pyproj.Transformer]
    ) -> list[float]:
        """Bounds on GDAL's error: its distance from each known shift, plus that one's accuracy."""
        # NAD83, the datum of NAIP, is one of the modern ones, though EPSG rates its shift at 4 m.
        most_m = _GEOCENTRIC_DATUM_M if geodetic.name.startswith("NAD83") else math.inf
        candidates = [(min(one.accuracy, most_m), one.transform(lon, lat)) for one in known]
        if not candidates:
            ellipsoid, shift = geodetic.ellipsoid, self._crs.coordinate_operation
            assert ellipsoid is not None
            if self._crs.is_bound and shift and (shift.grids or any(shift.towgs84)):
                return [0.0]  # The file states its own shift, and nothing contradicts it.
            unshifted = pyproj.Transformer.from_crs(4326, geodetic, always_xy=True)
            axes_m = ellipsoid.semi_major_metre, ellipsoid.semi_minor_metre
            if axes_m[0] == axes_m[1]:  # By convention, a sphere takes WGS 84's angles as they are.
                candidates = [(0.0, unshifted.transform(lon, lat))]
            elif math.dist(axes_m, (_WGS84.a, _WGS84.b)) < 0.01 or _COUNTY_NAD83 in geodetic.name:
                candidates = [(_GEOCENTRIC_DATUM_M, unshifted.transform(lon, lat))]
        # Both are compared before the projection, in the datum's own angles and in GDAL's order.
        angles = rasterio.crs.CRS.from_wkt(geodetic.to_wkt())
        plain = rasterio.crs.CRS.from_wkt(_unbound(self._crs).to_wkt())
        placed = _transformed(plain, angles, self.from_geodetic(np.array([[lat, lon]])))[0]
        degrees = math.degrees(geodetic.axis_info[0].unit_conversion_factor)
        errors_m = [
            accuracy_m + _WGS84.inv(*placed * degrees, *np.array(expected) * degrees)[2]
            for accuracy_m, expected in candidates
        ]
        return list(filter(math.isfinite, errors_m)) or [math.inf]


def _published(shifts: TransformerGroup) -> list[pyproj.Transformer]:
    """The usable datum shifts, without PROJ's "ballpark" one, which shifts nothing."""
    return [one for one in shifts.transformers if one.accuracy >= 0]


def _reproject(grid: str) -> str:
    where = f"where PROJ has the grid {grid}" if grid else "naming its true CRS with -s_srs"
    return f"reproject it with 'gdalwarp -t_srs EPSG:4326', {where}"


def _parsed(text: str) -> pyproj.CRS:
    """The horizontal CRS that a text means."""
    try:
        crs = pyproj.CRS(text)
    except pyproj.exceptions.CRSError as error:
        raise MapError("its CRS is unknown, or not tied to the Earth") from error
    crs = crs.sub_crs_list[0] if crs.sub_crs_list and not crs.is_bound else crs
    plain = _unbound(crs)
    if not (plain.is_projected or plain.is_geographic):
        raise MapError("its CRS is unknown, or not tied to the Earth")
    return pyproj.CRS(3857) if _is_web_mercator(plain) else crs


def _unbound(crs: pyproj.CRS) -> pyproj.CRS:
    """A CRS without the datum shift (TOWGS84 or a grid) that its definition may carry."""
    return crs.source_crs if crs.is_bound and crs.source_crs else crs


def _is_mercator(crs: pyproj.CRS) -> bool:
    method = crs.coordinate_operation
    return bool(method and method.method_name.startswith(_MERCATOR))


def _is_web_mercator(crs: pyproj.CRS) -> bool:
    """Whether this is one of Web Mercator's old spellings.

    Read to the letter, they shift from a sphere to the ellipsoid, by up to 21 km. GDAL knows only
    those that have kept their code or their PROJ4 extension.
    """
    if not (_is_mercator(crs) and crs.coordinate_operation and crs.datum):
        return False
    return (
        bool(_WEB_MERCATOR_NAME.search(f"{crs.name} {crs.datum.name}"))
        and crs.axis_info[0].unit_conversion_factor == 1
        and all(
            float(one.value) == ("Scale" in one.name) for one in crs.coordinate_operation.params
        )
    )


def _transformed(source: rasterio.crs.CRS, target: rasterio.crs.CRS, points: Array) -> Array:
    """(n, 2) x and y in another CRS; NaN for those that GDAL cannot transform."""
    try:
        with rasterio.Env(DummySession()):  # The default session looks for cloud credentials.
            return np.array(rasterio.warp.transform(source, target, *points.T.tolist())).T
    except FAULTS:  # One bad point fails them all.
        if len(points) == 1:
            return np.full((1, 2), np.nan)
        halves = np.array_split(points, 2)
        return np.concatenate([_transformed(source, target, half) for half in halves])
