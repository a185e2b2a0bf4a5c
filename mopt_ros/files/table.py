"""Reads CSV tables as people and spreadsheets save them."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

from mopt_ros.errors import InputError
from mopt_ros.files.numbers import decimal_mark, parse_number

MAX_TABLE_BYTES = 100_000_000
MAX_ROWS = 1_000_000
MAX_CELLS = 20_000_000
_TITLE_ROWS = 10
_DELIMITERS = ",;\t|"
_ALIASES = {
    "latitude": "lat", "longitude": "lon", "lng": "lon", "long": "lon", "height": "height_m",
    "altitude": "altitude_m", "yaw": "yaw_deg", "heading": "yaw_deg", "heading_deg": "yaw_deg",
    "pitch": "pitch_deg", "roll": "roll_deg", "hfov": "hfov_deg", "filename": "file",
    "file_name": "file", "image": "file", "photo": "file", "lat_deg": "lat", "lon_deg": "lon",
    "latitude_deg": "lat", "longitude_deg": "lon", "osd_latitude": "lat", "osd_longitude": "lon",
    "imagename": "file", "image_name": "file",
}  # fmt: skip
_TEXT_COLUMNS = ("id", "file", "text")
_UNKNOWN = {"", "nan", "na", "n/a", "#n/a", "null", "none"}


@dataclass(frozen=True, slots=True)
class Row:
    """One row's cells by column name. A malformed row raises only when a number is read."""

    where: str
    cells: Mapping[str, str]
    is_decimal: Callable[[str], bool]
    """Whether the table uses a point, or a comma, as its decimal mark."""
    headings: Mapping[str, str]
    """Each column's header cell, as it is written."""
    fault: str = ""

    def text(self, column: str) -> str:
        """A cell, or "" when the table has no such column."""
        return self.cells.get(column, "")

    def number(self, column: str) -> float | None:
        """A cell's number, or None when it is empty."""
        if self.fault:
            raise InputError(f"{self.where}: {self.fault}")
        cell = self.text(column)
        if cell.lower() in _UNKNOWN:
            return None
        try:
            return parse_number(cell, column, self.is_decimal)
        except ValueError as error:
            raise InputError(f"{self.where}: {column} is '{cell[:60]}', {error}") from None

    def numbers(self, *columns: str) -> tuple[float, ...] | None:
        """The numbers in a group of columns: all of them, or None when all are empty."""
        values = [self.number(column) for column in columns]
        given = tuple(value for value in values if value is not None)
        if given and len(given) < len(columns):
            raise InputError(
                f"{self.where}: {columns[values.index(None)]} is missing from {','.join(columns)}"
            )
        return given or None


def read_table(path: Path, required: Collection[str]) -> list[Row]:
    """The rows under the first line that names the `required` columns."""
    text = _read_text(path)
    try:
        for start, line in enumerate(islice(io.StringIO(text), _TITLE_ROWS)):
            for delimiter in _DELIMITERS:
                if line.count(delimiter) > csv.field_size_limit():
                    raise InputError(f"{path} row {start + 1} has too many cells for a table")
                header = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                if set(required) <= set(_columns(header)):
                    return _rows(path, text, start + 1, header, delimiter)
    except csv.Error as error:
        raise InputError(f"cannot read {path}: {error}") from error
    raise InputError(f"{path} has no header row with the columns {', '.join(required)}")


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TABLE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > MAX_TABLE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_TABLE_BYTES // 10**6} MB")
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_ROWS + _TITLE_ROWS:
        raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows")
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read().replace("\0", "")
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8'") from error


def _columns(header: list[str]) -> list[str]:
    """A header's normalised names. An alias counts only if the standard name is absent."""
    names = [re.sub(r"[^a-z0-9]+", "_", cell.lower()).strip("_") for cell in header]
    # Beside a width, a height is the picture's.
    taken = {*names, "height_m" if "width" in names else ""}
    names = [name if _ALIASES.get(name, name) in taken else _ALIASES[name] for name in names]
    # exiftool always writes SourceFile, and with all tags FileName too.
    return ["file" if name == "sourcefile" and "file" not in names else name for name in names]


def _rows(path: Path, text: str, start: int, header: list[str], delimiter: str) -> list[Row]:
    names, header = _columns(header), [cell.strip() for cell in header]
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{path} has two columns for {twice[0]}")
    if text.count(delimiter) > MAX_CELLS:
        raise InputError(f"{path} has more than the limit of {MAX_CELLS:,} cells")

    @cache
    def is_decimal(mark: str) -> bool:
        cells = (
            cell for row in rows for name, cell in row.cells.items() if name not in _TEXT_COLUMNS
        )
        return (delimiter, mark) == (",", ".") or any(decimal_mark(cell) == mark for cell in cells)

    lines = islice(io.StringIO(text), start, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows: list[Row] = []
    headings = dict(zip(names, header, strict=True))
    line = start + 1
    for raw in reader:
        cells, where = [cell.strip() for cell in raw], f"{path} row {line}"
        spans, line = start + reader.line_num > line, start + reader.line_num + 1
        # An open quote swallows the rows below it, which would then vanish without a word.
        if spans and any(cell.count(delimiter) >= len(names) - 1 for cell in cells):
            raise InputError(f"{where}: a quotation mark is not closed")
        if any(cells) and cells not in (header, ["```"]):
            extra = any(cells[len(names) :])
            fault = (
                f"it has more cells than the header; quote text that holds '{delimiter}'" * extra
            )
            rows.append(
                Row(where, dict(zip(names, cells, strict=False)), is_decimal, headings, fault)
            )
    return rows
