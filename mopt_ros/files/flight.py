"""The tables of a flight: its frames with their telemetry, and prompts on them."""

from __future__ import annotations

import logging
import os
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from mopt_ros.core.image_tags import read_tags
from mopt_ros.core.listing import file_names
from mopt_ros.errors import InputError
from mopt_ros.files.names import Names, is_absolute, plain_name
from mopt_ros.files.photo import read_photo
from mopt_ros.files.photo_pose import stored_attitude
from mopt_ros.files.pose_columns import PoseColumns
from mopt_ros.files.table import Row, read_table
from mopt_ros.geometry.datum import Datum
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.prompt import Prompt

PROMPT_PARTS = ("point", "box", "text")
_PICTURES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp", ".jp2", ".ppm", ".pgm")
_log = logging.getLogger(__name__)


def frame_name(row: Row) -> str:
    """A row's `file`, spelt the same way whichever system wrote it."""
    return plain_name(row.text("file"))


class FrameTable:
    """The frames listed in a CSV table, or found in a folder of photos, loaded on demand.

    A row's values override its photo's own. `dem_datum` is as for `read_photo`.
    """

    def __init__(self, path: Path, dem_datum: Datum | None = None) -> None:
        self._path, self._dem_datum, self._is_folder = path, dem_datum, path.is_dir()
        self._folder = path if self._is_folder else path.parent
        self._rows: dict[str, list[Row]] = defaultdict(list)
        if self._is_folder:
            self._rows |= {name: [] for name in self._pictures}
            if not self._rows:
                raise InputError(f"the folder {path} holds no photos")
        else:
            rows = read_table(path, ["file"])
            self._pose_columns = PoseColumns(rows)
            for row in rows:
                # exiftool's SourceFile has the folders that its FileName lacks.
                source = plain_name(row.text("sourcefile"))
                found = source and os.path.isfile(self._folder / source)  # noqa: PTH113 (never raises)
                self._rows[source if found else frame_name(row)].append(row)

    def listed(self, name: str) -> str:
        """Resolves a file name to this table's spelling; InputError if it has no such frame."""
        if found := name if name in self._rows else self._names.find(name):
            return found
        if not name:
            raise InputError("the row names no file")
        what = "photo" if self._is_folder else "row for the file"
        raise InputError(f"{self._path} has no {what} '{name}'")

    def time_s(self, name: str) -> float:
        """A listed frame's `time_s`, or its photo's own time; InputError if it has none."""
        rows = self._rows[name]
        time_s = rows[0].number("time_s") if self._is_timed else read_tags(self._file(name)).time_s
        if time_s is None:
            where = rows[0].where if rows else self._file(name)
            raise InputError(f"{where}: tracking needs time_s, or the photo's own time")
        return time_s

    def timeline(self) -> list[tuple[float, str]]:
        """Each frame's time in seconds and its name, in the order of time.

        Photos' own times count from the first. A frame without a time is left out, and named.
        """
        times, faults = [], []
        for name in self._rows:
            try:
                times.append((self.time_s(name), name))
            except InputError as error:
                faults.append(error)
        if faults and not times:
            raise faults[0]
        if faults:
            _log.warning("left out, with no time (%d in all): %s", len(faults), faults[0])
        start_s = 0 if self._is_timed else min(times, default=(0,))[0]
        return sorted((time_s - start_s, name) for time_s, name in times)

    def frame(self, name: str) -> Frame:
        """The frame of that `file`; InputError if its row or picture is unusable."""
        name = self.listed(name)
        if self._is_folder:
            return read_photo(self._file(name), dem_datum=self._dem_datum)
        row, *others = self._rows[name]
        if any(other.cells != row.cells for other in others):
            raise InputError(f"{others[-1].where}: '{name}' is listed twice, with different values")
        columns = self._pose_columns
        values, gimbal, hfov_deg = columns.values(row), columns.gimbal(row), row.number("hfov_deg")
        try:
            path = self._file(name)
            # A photo's own gimbal is surely the camera's, which a column named `pitch` is not.
            if columns.has_loose_angles and stored_attitude(read_tags(path))["pitch_deg"]:
                values = columns.values(row, loose_angles=False)
            return read_photo(path, Telemetry(**values), hfov_deg, self._dem_datum, gimbal=gimbal)
        except InputError as error:
            raise InputError(f"{row.where}: {error}") from error

    def _file(self, name: str) -> Path:
        """Where a listed frame's picture is, also in a flight that was copied from elsewhere."""
        path = self._folder / name
        try:
            if path.exists():
                return path
        except OSError as error:
            raise InputError(f"cannot read the image {path}: {error.strerror}") from error
        found = self._on_disk.find(name)
        # Cameras use their names again, so two rows must never come to mean one picture.
        alike = found and (is_absolute(name) or found.count("/") == name.count("/"))
        return self._folder / found if found and alike and self._names.find(found) == name else path

    @cached_property
    def _is_timed(self) -> bool:
        return any("time_s" in rows[0].cells for rows in self._rows.values() if rows)

    @cached_property
    def _pictures(self) -> list[str]:
        return [name for name in file_names(self._folder) if name.lower().endswith(_PICTURES)]

    @cached_property
    def _on_disk(self) -> Names:
        return Names(self._pictures)

    @cached_property
    def _names(self) -> Names:
        return Names(self._rows)


def read_prompt_rows(path: Path, required: Collection[str] = ("id", "file")) -> list[Row]:
    """The rows of `prompts.csv`."""
    rows = read_table(path, required)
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
