"""Fixes as CSV rows and as GeoJSON."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from mopt_ros.locate.fix import Fix

COLUMNS = (
    "id", "status", "lat", "lon", "radius95_m", "west", "south", "east", "north", "confidence",
    "reason", "altitude_m", "altitude_datum", "disagreement_m",
)  # fmt: skip
_DEGREE_DIGITS = 8


def write_fixes(path: Path, fixes: Iterable[tuple[str, Fix]]) -> None:
    """One row for each id and its fix."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        for name, fix in fixes:
            row = _properties(fix) | {"id": _as_text(name), "reason": _as_text(fix.reason)}
            degrees = dict(zip(("west", "south", "east", "north"), fix.bounds or (), strict=False))
            if fix.position is not None:
                degrees |= {"lat": fix.position.lat, "lon": fix.position.lon}
            writer.writerow(
                row | {key: f"{value:.{_DEGREE_DIGITS}f}" for key, value in degrees.items()}
            )


def to_geojson(fix: Fix) -> dict[str, Any]:
    """The fix as a point (null without a position), and then the object's outline."""
    properties = _properties(fix) | {
        "frame_box": fix.frame_box and [round(value, 1) for value in fix.frame_box],
        "candidates": [
            {
                "frame_box": [round(value, 1) for value in one.frame_box],
                "score": round(one.score, 3),
            }
            for one in fix.candidates
        ],
    }
    point = fix.position and _geometry("Point", (fix.position.lat, fix.position.lon))
    features = [{"type": "Feature", "geometry": point, "properties": properties}]
    if fix.outline:
        ring = np.array([*fix.outline, fix.outline[0]])
        lat, lon = (ring - ring[0]).T
        # RFC 7946 asks for outer rings that run anticlockwise.
        ring = ring if lon[:-1] @ lat[1:] > lon[1:] @ lat[:-1] else ring[::-1]
        features.append(
            {
                "type": "Feature",
                "geometry": _geometry("Polygon", [ring]),
                "properties": {"status": fix.status.value},
            }
        )
    return {"type": "FeatureCollection", "features": features}


def _geometry(kind: str, lat_lon: Any) -> dict[str, Any]:
    return {"type": kind, "coordinates": np.round(lat_lon, _DEGREE_DIGITS)[..., ::-1].tolist()}


def _properties(fix: Fix) -> dict[str, Any]:
    place = fix.position

    def rounded(metres: float | None) -> float | None:
        return None if metres is None else round(metres, 2)

    return {
        "status": fix.status.value,
        "reason": fix.reason,
        "confidence": round(fix.confidence, 3),
        "radius95_m": rounded(place.radius95_m if place else None),
        "altitude_m": rounded(place.altitude_m if place else None),
        "altitude_datum": place.altitude_datum.value if place and place.altitude_datum else None,
        "disagreement_m": rounded(fix.disagreement_m),
    }


def _as_text(cell: str) -> str:
    """Keeps a spreadsheet from running a cell as a formula."""
    return f"'{cell}" if re.match(r"[=+@\t\r]|-(?!\d+$)", cell) else cell
