"""Vertical datums."""

from __future__ import annotations

from enum import Enum

from mopt_ros.errors import InputError


class Datum(str, Enum):
    """What heights are measured from. The two lie up to 100 m apart."""

    SEA_LEVEL = "sea_level"
    ELLIPSOID = "ellipsoid"

    @classmethod
    def named(cls, name: str) -> Datum:
        """InputError for any other name."""
        try:
            return cls(name)
        except ValueError:
            raise InputError(f"the DEM's datum is sea_level or ellipsoid, not '{name}'") from None
