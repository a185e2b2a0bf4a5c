"""Formats a position as decimal degrees or UTM."""

from __future__ import annotations

from functools import lru_cache

import pyproj

_BANDS = "CDEFGHJKLMNPQRSTUVWXX"  # of 8° from 80° south; the last has 12°


def decimal_degrees(lat: float, lon: float) -> str:
    """Latitude first, to a tenth of a metre."""
    return f"{lat:.6f}, {lon:.6f}"


def utm(lat: float, lon: float) -> str:
    """Zone, latitude band, easting and northing, as GPS handsets show them. Empty at the poles."""
    if not -80 <= lat <= 84:
        return ""
    zone, band = int((lon + 180) // 6) % 60 + 1, _BANDS[int((lat + 80) // 8)]
    if band == "V" and 3 <= lon < 12:  # Norway
        zone = 32
    elif band == "X" and 0 <= lon < 42:  # Svalbard
        zone = 31 + 2 * int((lon + 3) // 12)
    east, north = _projection(zone, south=lat < 0)(lon, lat)
    return f"{zone}{band} {east:.0f} {north:.0f}"


@lru_cache
def _projection(zone: int, *, south: bool) -> pyproj.Proj:
    return pyproj.Proj(f"EPSG:{(32700 if south else 32600) + zone}")
