"""Fixes as CSV, GeoJSON and KML."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, repeat
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.core.atomic import replacing
from mopt_ros.errors import InputError
from mopt_ros.locate.fix import Fix, Status

FORMATS = ("csv", "geojson", "kml")
COLUMNS = (
    "id", "status", "lat", "lon", "radius95_m", "west", "south", "east", "north", "confidence",
    "reason", "altitude_m", "altitude_datum", "disagreement_m", "frame_x", "frame_y",
    "velocity_east_m_s", "velocity_north_m_s",
)  # fmt: skip
_DEGREES = ("lat", "lon", "west", "south", "east", "north")
_DEGREE_DIGITS = 8
# Opacity, blue, green, red.
_KML_COLOURS = {
    Status.MATCHED: "ff6eff28",
    Status.TELEMETRY: "ff00aaff",
    Status.AMBIGUOUS: "ffff6eff",
    Status.NONE: "ff5a5aff",
}
# Where the comma is the decimal mark, spreadsheets take semicolons to end cells.
_INNER_FORMULA = re.compile(r'(?<=[;\t\r\n])(?=[ "]*[=+@-])')
_Record = tuple[dict[str, Any], Fix]


def format_of(path: Path) -> str:
    """The one of FORMATS that a file's name ends in; InputError for any other."""
    kind = path.suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        raise InputError(f"cannot write fixes to {path}: end its name in .csv, .geojson or .kml")
    return kind


def write_fixes(
    path: Path, fixes: Iterable[tuple[str, Fix]], extra: Sequence[Mapping[str, str]] = ()
) -> None:
    """Writes `format_fixes` in the format that the name ends in, whole or not at all."""
    text = format_fixes(fixes, format_of(path), extra)
    with replacing(path) as partial:
        partial.write_bytes(text.encode())


def format_fixes(
    fixes: Iterable[tuple[str, Fix]], kind: str, extra: Sequence[Mapping[str, str]] = ()
) -> str:
    """Ids and their fixes in one of FORMATS. `extra` has more columns of text for each fix."""
    if kind not in FORMATS:
        raise InputError(f"the format of fixes is one of {', '.join(FORMATS)}, not '{kind}'")
    records = []
    for (name, fix), more in zip(fixes, chain(extra, repeat({})), strict=False):
        values = {"id": name} | _values(fix)
        records.append((values | {key: more[key] for key in more if key not in values}, fix))
    text = {"csv": _csv, "geojson": _geojson, "kml": _kml}[kind](records)
    # Command lines and file names can hold bytes that are not text.
    return text.encode(errors="replace").decode()


def to_geojson(fix: Fix) -> dict[str, Any]:
    """The fix as a point (null without a position), and then the object's outline."""
    return {"type": "FeatureCollection", "features": _features(_values(fix), fix)}


def _values(fix: Fix) -> dict[str, Any]:
    """COLUMNS without the id; None for what is unknown."""

    def rounded(digits: int, names: Sequence[str], numbers: Iterable[float | None]) -> None:
        for name, number in zip(names, numbers, strict=False):
            values[name] = None if number is None else round(float(number), digits)

    values: dict[str, Any] = dict.fromkeys(COLUMNS[1:])
    values |= {"status": fix.status.value, "reason": fix.reason}
    if place := fix.position:
        rounded(_DEGREE_DIGITS, _DEGREES, (place.lat, place.lon, *(fix.bounds or ())))
        rounded(2, ("radius95_m", "altitude_m"), (place.radius95_m, place.altitude_m))
        values["altitude_datum"] = place.altitude_datum and place.altitude_datum.value
    rounded(3, ("confidence",), (fix.confidence,))
    rounded(2, ("disagreement_m",), (fix.disagreement_m,))
    rounded(1, ("frame_x", "frame_y"), fix.frame_point or ())
    rounded(2, ("velocity_east_m_s", "velocity_north_m_s"), fix.velocity_m_s or ())
    return values


def _csv(records: list[_Record]) -> str:
    def cell(name: str, value: Any) -> Any:
        if isinstance(value, str):
            # Keeps a spreadsheet from running the cell as a formula, also one that splits it.
            value = _INNER_FORMULA.sub("'", value)
            return f"'{value}" if re.match(r"\s*([=+@]|-(?![\d.]+$))|[\t\r]", value) else value
        return f"{value:.{_DEGREE_DIGITS}f}" if name in _DEGREES and value is not None else value

    text = io.StringIO()
    columns = dict.fromkeys(chain(COLUMNS, *(values for values, _ in records)))
    writer = csv.writer(text)
    writer.writerow(cell("", name) for name in columns)
    writer.writerows([cell(name, values.get(name)) for name in columns] for values, _ in records)
    return text.getvalue()


def _geojson(records: list[_Record]) -> str:
    features = [feature for record in records for feature in _features(*record)]
    return json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False)


def _features(values: dict[str, Any], fix: Fix) -> list[dict[str, Any]]:
    properties = {name: value for name, value in values.items() if name not in _DEGREES} | {
        "frame_box": fix.frame_box and [round(float(value), 1) for value in fix.frame_box],
        "candidates": [
            {
                "frame_box": [round(float(value), 1) for value in one.frame_box],
                "score": round(float(one.score), 3),
            }
            for one in fix.candidates
        ],
    }
    point = fix.position and {"type": "Point", "coordinates": [values["lon"], values["lat"]]}
    features: list[dict[str, Any]] = [
        {"type": "Feature", "geometry": point, "properties": properties}
    ]
    if polygons := [[ring.tolist()] for ring in _rings(fix)]:
        features.append(
            {
                "type": "Feature",
                "geometry": {"type": "Polygon", "coordinates": polygons[0]}
                if len(polygons) == 1
                else {"type": "MultiPolygon", "coordinates": polygons},
                "properties": {name: values[name] for name in ("id", "status") if name in values},
            }
        )
    return features


def _kml(records: list[_Record]) -> str:
    def add(parent: Element, path: str, text: str | None = None) -> Element:
        for tag in path.split("/"):
            parent = SubElement(parent, tag)
        parent.text = text
        return parent

    def coordinates(lon_lat: Iterable[Sequence[float]]) -> str:
        return " ".join(f"{x:.{_DEGREE_DIGITS}f},{y:.{_DEGREE_DIGITS}f}" for x, y in lon_lat)

    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = add(root, "Document")
    add(document, "name", "Fixes")
    for status, colour in _KML_COLOURS.items():
        style = SubElement(document, "Style", id=status.value)
        add(style, "IconStyle/color", colour)
        add(style, "LineStyle/color", colour)
        add(style, "PolyStyle/fill", "0")
    for values, fix in records:
        shapes = [Element("Point")] if fix.position else []
        for point in shapes:
            add(point, "coordinates", coordinates([(values["lon"], values["lat"])]))
        if rings := _rings(fix):
            shapes.append(Element("MultiGeometry"))
        for ring in rings:
            path = "Polygon/outerBoundaryIs/LinearRing/coordinates"
            add(shapes[-1], path, coordinates(ring.tolist()))
        for number in range(max(len(shapes), 1)):
            mark = add(document, "Placemark")
            add(mark, "name", _as_html_text(values["id"]))
            add(mark, "styleUrl", f"#{fix.status.value}")
            data = add(mark, "ExtendedData")
            for name, value in values.items():
                if value not in (None, "") and (number == 0 or name in ("id", "status")):
                    field = SubElement(data, "Data", name=_as_html_text(name))
                    add(field, "value", _as_html_text(str(value)))
            mark.extend(shapes[number : number + 1])
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _as_html_text(text: str) -> str:
    """Google Earth renders markup after it has read the XML. Ordinary words stay as they are."""
    text = re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", text)
    return re.sub(r"&(?=#|\w+;)", "&amp;", text).replace("<", "&lt;")


def _rings(fix: Fix) -> list[Array]:
    """The outline as closed, anticlockwise rings of longitude and latitude, as RFC 7946 asks.

    An outline across the antimeridian is cut in two, or viewers would draw it round the world.
    """
    if not fix.outline:
        return []
    ring = np.array([*fix.outline, fix.outline[0]])[:, ::-1]
    ring[:, 0] = np.unwrap(ring[:, 0], period=360)
    lon, lat = (ring - ring[0]).T
    ring = ring if lon[:-1] @ lat[1:] > lon[1:] @ lat[:-1] else ring[::-1]
    rings = [ring]
    if np.abs(ring[:, 0]).max() > 180:
        edge = np.sign(ring[0, 0]) * 180
        rings = [_cut(ring, edge), _cut(ring - (2 * edge, 0), -edge)]
    return [ring.round(_DEGREE_DIGITS) for ring in rings if len(ring) > 3]


def _cut(ring: Array, edge: float) -> Array:
    """The part of a closed ring on Greenwich's side of the meridian `edge`."""
    beyond, kept = (ring[:, 0] - edge) * np.sign(edge), []
    for start, end, first, second in zip(ring, ring[1:], beyond, beyond[1:], strict=False):
        if first <= 0:
            kept.append(start)
        if first * second < 0:
            kept.append(start + (end - start) * first / (first - second))
    return np.array(kept + kept[:1])
