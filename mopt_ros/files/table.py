"""Reads CSV tables as people and spreadsheets save them."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from mopt_ros.errors import InputError

MAX_BYTES = 100_000_000
_TITLE_ROWS = 10
_ALIASES = {
    "latitude": "lat", "longitude": "lon", "lng": "lon", "long": "lon", "height": "height_m",
    "altitude": "altitude_m", "yaw": "yaw_deg", "heading": "yaw_deg", "heading_deg": "yaw_deg",
    "pitch": "pitch_deg", "roll": "roll_deg", "hfov": "hfov_deg", "filename": "file",
    "image": "file",
}  # fmt: skip
_UNKNOWN = {"", "nan", "na", "n/a", "null", "none"}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


@dataclass(frozen=True)
class Row:
    """One row's cells by column name. Its faults come out only when a number is asked for."""

    where: str
    cells: Mapping[str, str]
    decimal_comma: bool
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
        plain = (cell.replace(",", ".") if self.decimal_comma else cell).replace("\u2212", "-")
        if not _NUMBER.fullmatch(plain) or not math.isfinite(float(plain)):
            raise InputError(f"{self.where}: {column} is '{cell}', not a plain number")
        return float(plain)

    def numbers(self, *columns: str) -> tuple[float, ...] | None:
        """Cells that belong together: all of them, or None when all are empty."""
        values = [self.number(column) for column in columns]
        given = tuple(value for value in values if value is not None)
        if given and len(given) < len(columns):
            raise InputError(
                f"{self.where}: {columns[values.index(None)]} is missing from {','.join(columns)}"
            )
        return given or None


def read_table(path: Path, required: Collection[str]) -> list[Row]:
    """The rows under the first line that names the `required` columns."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB")
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8'") from error
    lines = io.StringIO(text).readlines()
    try:
        for start, line in enumerate(lines[:_TITLE_ROWS]):
            for delimiter in ",;\t|":
                names = [
                    _column(cell)
                    for cell in next(
                        csv.reader([line], delimiter=delimiter, skipinitialspace=True), []
                    )
                ]
                if set(required) <= set(names):
                    return _rows(path, lines, start + 1, names, delimiter)
    except csv.Error as error:
        raise InputError(f"cannot read {path}: {error}") from error
    raise InputError(f"{path} has no header row with the columns {', '.join(required)}")


def _column(cell: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", cell.lower()).strip("_")
    return _ALIASES.get(name, name)


def _rows(path: Path, lines: list[str], start: int, names: list[str], delimiter: str) -> list[Row]:
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{path} has two columns for {twice[0]}")
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    rows, line = [], start + 1
    for raw in reader:
        cells = [cell.strip() for cell in raw]
        where, line, spans = (
            f"{path} row {line}",
            start + reader.line_num + 1,
            start + reader.line_num - line,
        )
        # An open quote swallows the rows below it, which would then vanish without a word.
        if spans and any(cell.count(delimiter) >= len(names) - 1 for cell in cells):
            raise InputError(f"{where}: a quotation mark is not closed")
        if any(cells) and [_column(cell) for cell in cells] != names:
            extra = any(cells[len(names) :])
            fault = (
                f"it has more cells than the header; quote text that holds '{delimiter}'" * extra
            )
            rows.append(Row(where, dict(zip(names, cells, strict=False)), delimiter != ",", fault))
    return rows
