"""The tables of a flight: its frames with their telemetry, and prompts on them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import fields
from pathlib import Path, PurePosixPath

from mopt_ros.errors import InputError
from mopt_ros.files.images import read_image
from mopt_ros.files.table import Row, read_table
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.prompt import Prompt

PROMPT_PARTS = ("point", "box", "text")


def frame_name(row: Row) -> str:
    """A row's `file`, spelt the same way whichever system wrote it."""
    return str(PurePosixPath(row.text("file").replace("\\", "/")))


class FrameTable:
    """`frames.csv`. Pictures are read when they are asked for."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._rows: dict[str, list[Row]] = defaultdict(list)
        for row in read_table(path, ["file"]):
            self._rows[frame_name(row)].append(row)

    def timeline(self) -> list[tuple[float, str]]:
        """Each frame's time in seconds and its name, in the order of time."""
        times = [(rows[0].number("time_s"), name) for name, rows in self._rows.items()]
        if untimed := [name for time_s, name in times if time_s is None]:
            raise InputError(f"{self._rows[untimed[0]][0].where}: tracking needs time_s")
        return sorted((time_s or 0.0, name) for time_s, name in times)

    def frame(self, name: str) -> Frame:
        """The frame of that `file`; InputError if its row or picture is unusable."""
        if name not in self._rows:
            raise InputError(f"{self._path} has no row for the file '{name}'")
        row, *others = self._rows[name]
        if any(other.cells != row.cells for other in others):
            raise InputError(f"{others[-1].where}: '{name}' is listed twice, with different values")
        values = {field.name: row.number(field.name) for field in fields(Telemetry)}
        hfov_deg = row.number("hfov_deg")
        image = read_image(self._path.parent / name)
        try:
            return Frame.with_hfov(image, hfov_deg, Telemetry(**values))
        except InputError as error:
            raise InputError(f"{row.where}: {error}") from error


def read_prompt_rows(path: Path) -> list[Row]:
    """The rows of `prompts.csv`."""
    rows = read_table(path, ["id", "file"])
    if rows and not any({"x", "x0", "text"} & row.cells.keys() for row in rows):
        raise InputError(f"{path} has no prompts: it needs x,y or x0,y0,x1,y1 or text")
    return rows


def prompt_of(row: Row, parts: Collection[str] = PROMPT_PARTS) -> Prompt:
    """The prompt in a row, from only the named `parts` of it."""
    point, box = row.numbers("x", "y"), row.numbers("x0", "y0", "x1", "y1")
    return Prompt(
        (point[0], point[1]) if point and "point" in parts else None,
        (box[0], box[1], box[2], box[3]) if box and "box" in parts else None,
        row.text("text") if "text" in parts else "",
    )
