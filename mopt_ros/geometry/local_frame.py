"""Metres east and north of an origin, against latitude and longitude on WGS 84."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyproj

from mopt_ros.core.arrays import Array

_WGS84 = pyproj.Geod(ellps="WGS84")


@dataclass(frozen=True)
class LocalFrame:
    """A transverse Mercator plane through the origin; true to 1 mm in 1 km within 9 km of it."""

    lat: float
    lon: float

    @classmethod
    def near(cls, lat: float, lon: float) -> LocalFrame:
        """The frame of this tenth of a degree, which nearby views share along with its tiles."""
        return cls(round(lat, 1), round(lon, 1))

    @property
    def crs(self) -> str:
        """The frame as a PROJ string."""
        return f"+proj=tmerc +lat_0={self.lat} +lon_0={self.lon} +k=1 +datum=WGS84 +units=m"

    def to_local(self, lat: float | Array, lon: float | Array) -> Array:
        """Degrees to (..., 2) metres east and north."""
        return np.stack(_projection(self.crs)(lon, lat), axis=-1)

    def to_geodetic(self, points_m: Array) -> Array:
        """(..., 2 or 3) metres to (..., 2) latitude and longitude."""
        lon, lat = _projection(self.crs)(points_m[..., 0], points_m[..., 1], inverse=True)
        return np.stack([lat, lon], axis=-1)

    def adopted(self, points_m: Array, other: LocalFrame) -> Array:
        """(..., 2) metres of another frame, in this one."""
        return points_m if other == self else self.to_local(*other.to_geodetic(points_m).T)

    def true_north_deg(self, lat: float, lon: float) -> float:
        """The direction of true north at a place, clockwise from this frame's north."""
        return -float(_projection(self.crs).get_factors(lon, lat).meridian_convergence)


def distance_m(lat1: float, lon1: float, lat2: float, lon2: float) -> float:
    """The length of the geodesic between two places."""
    return float(_WGS84.inv(lon1, lat1, lon2, lat2)[2])


@lru_cache(maxsize=64)
def _projection(crs: str) -> pyproj.Proj:
    return pyproj.Proj(crs)
