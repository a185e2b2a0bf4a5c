"""Numbers as people and spreadsheets write them in a table's cells."""

from __future__ import annotations

import math
import re
from collections.abc import Callable

_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
# Its mark may be a decimal one, or stand between thousands.
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_SPACED_THOUSANDS = re.compile(r"[+-]?\d{1,3}(\s\d{3})+([.,]\d+)?")
# By the last word of a column's name.
_UNITS = {
    "m": "m",
    "s": "s",
    **dict.fromkeys(("deg", "degrees", "yaw", "pitch", "roll", "heading"), "°|deg"),
    **dict.fromkeys(("lat", "lon", "west", "south", "east", "north"), "°"),
    **dict.fromkeys(("x", "y", "x0", "y0", "x1", "y1"), "px"),
}
_PART = r"(\d+(?:[.,]\d+)?)\s*"
_COMPASS = re.compile(
    rf"{_PART}(?:(?:°|deg)\s*(?:{_PART}['\u2032]\s*(?:{_PART}(?:\"|\u2033|'')\s*)?)?)?([NSEW])"
)
_HEMISPHERES = {"lat": "NS", "lon": "EW"}
_MAX_LENGTH = 60


def decimal_mark(cell: str) -> str:
    """The point or comma in a number that can be read in only one way; else ""."""
    if len(cell) > _MAX_LENGTH or not _PLAIN.fullmatch(cell) or _AMBIGUOUS.fullmatch(cell):
        return ""
    return "," if "," in cell else "." if "." in cell else ""


def parse_number(cell: str, column: str, is_decimal: Callable[[str], bool]) -> float:
    """A number, which may carry its column's unit; else ValueError, with what it is instead.

    `is_decimal` says whether the table is known to use a mark as its decimal one.
    """
    if len(cell) > _MAX_LENGTH:
        raise ValueError("not a plain number")
    plain = cell.replace("\u2212", "-")
    if not _PLAIN.fullmatch(plain):
        compass, hemispheres = _COMPASS.fullmatch(plain), _HEMISPHERES.get(column, "")
        if compass and compass[4] in hemispheres:
            parts = [float(part.replace(",", ".")) for part in compass.groups("0")[:3]]
            degrees = parts[0] + parts[1] / 60 + parts[2] / 3600
            if max(parts[1:]) <= 60:
                return degrees if compass[4] == hemispheres[0] else -degrees
        plain = re.sub(rf"\s*({_UNITS.get(column.rpartition('_')[2], '')})$", "", plain)
        plain = "".join(plain.split()) if _SPACED_THOUSANDS.fullmatch(plain) else plain
    if not _PLAIN.fullmatch(plain) or not math.isfinite(number := float(plain.replace(",", "."))):
        raise ValueError("not a plain number")
    # No latitude or longitude runs into the thousands.
    if (
        (found := _AMBIGUOUS.fullmatch(plain))
        and column not in _HEMISPHERES
        and not is_decimal(found[1])
    ):
        raise ValueError(
            f"which could be {number:g} or {number * 1000:.0f}: write no thousands marks"
        )
    return number
