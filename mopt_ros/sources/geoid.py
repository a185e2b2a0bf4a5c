"""How far sea level lies above the ellipsoid, by the EGM96 grid if one is installed.

The grid is named outright, since without it PROJ's own choice leaves heights as they are.
"""

from __future__ import annotations

import math
import os
from functools import cache, lru_cache
from pathlib import Path

from pyproj import Transformer, datadir
from pyproj.exceptions import ProjError

_GRIDS = ("egm96_15.gtx", "us_nga_egm96_15.tif")
_SYSTEM_FOLDERS = ("/usr/share/proj", "/usr/local/share/proj")


def geoid_height_m(lat: float, lon: float) -> float | None:
    """The geoid undulation: ellipsoidal less sea-level height. None without a grid."""
    return _height_m(round(lat, 3), round(lon, 3))


@lru_cache(maxsize=16)
def _height_m(lat: float, lon: float) -> float | None:
    grid = _grid()
    height_m = grid.transform(lon, lat, 0.0)[2] if grid else math.nan
    return height_m if math.isfinite(height_m) else None


@cache
def _grid() -> Transformer | None:
    own = datadir.get_data_dir().split(os.pathsep)
    for folder in (*own, *_SYSTEM_FOLDERS):
        for path in filter(Path.is_file, (Path(folder, name) for name in _GRIDS)):
            try:
                return Transformer.from_pipeline(f'+proj=vgridshift +grids="{path}" +multiplier=1')
            except ProjError:
                continue
    return None
