"""Decides which columns of a frames table hold the camera's pose, and not the airframe's.

Flight apps and exiftool call the airframe's angles `pitch`, `roll` and `yaw`. Pix4D and Metashape
use those names with a pitch of 0 for straight down. So only our own names, and those that say
gimbal or camera, are believed outright.
"""

from __future__ import annotations

import logging
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from statistics import median

from mopt_ros.errors import InputError
from mopt_ros.files.photo_pose import FOLLOWING_DEG, Values
from mopt_ros.files.table import Row
from mopt_ros.geometry.telemetry import Telemetry

_AXES = {"yaw_deg": "yaw|heading|azimuth", "pitch_deg": "pitch", "roll_deg": "roll"}
# Cross-checks that readers derive, and users do not give.
_NO_COLUMNS = ("rough_altitude_m", "other_yaw_deg")
_UNIT = "(_?(deg|degrees?|angle|raw|360))*"
_HEADING = re.compile(
    rf"(osd|flight|compass|drone|aircraft|vehicle|body|uav)?_?(yaw|heading){_UNIT}(?<!raw)"
)
# Columns that only another program writes.
_LITCHI = re.compile(r"(gimbal)?(pitch|roll|yaw)raw|altituderaw|istakingvideo|isflying")
_FOREIGN = re.compile(
    rf"{_LITCHI.pattern}|time_millisecond|flycstate.*|compass_heading.*|rc_throttle"  # and AirData
    r"|osd_.*|gimbal.*"  # DJI's flight records, and any log of a gimbal
    r"|sourcefile|exiftoolversion|flight(pitch|roll|yaw)degree"  # exiftool
    r"|imagename|(omega|phi|kappa)(_deg|_degrees)?|accuracy_horz.*|[xyz]_(l|al)[a-z]+itude"  # Pix4D
)
_HEIGHT = re.compile(r"(height_above_takeoff|osd_height)_(m|meters|ft|feet)|relativealtitude")
_LITCHI_HEIGHT = re.compile(r"altitude_(m|feet)")  # above take-off, despite its name
_METRES_PER_FOOT = 0.3048
# A multirotor in level flight pitches less than this, and a camera that shows mappable ground more.
_LEVEL_PITCH_DEG = -25
_log = logging.getLogger(__name__)


class PoseColumns:
    """Reads Telemetry's fields from the rows of one frames table."""

    def __init__(self, rows: Sequence[Row]) -> None:
        headings = rows[0].headings if rows else {}
        # exiftool's -G puts the tag's group, such as Camera, before a colon.
        names = {
            column: re.sub(r"[^a-z0-9]+", "_", cell.rpartition(":")[2].lower()).strip("_")
            for column, cell in headings.items()
        }

        def columns(pattern: str | re.Pattern[str]) -> list[str]:
            return [column for column, name in names.items() if re.fullmatch(pattern, name)]

        self._gimbal = {
            axis: columns(rf"(gimbal|gb|camera|cam)_?({words}){_UNIT}")
            for axis, words in _AXES.items()
        }
        self._headings = columns(_HEADING)
        # MAVLink's gimbals, and some in Litchi's logs, count this from the nose. DJI's do not.
        self._maybe_relative = [] if columns("osd_.*") else columns(r"gimbal_?yaw(_?(deg|raw))?")
        self._heights = columns(_HEIGHT) + (columns(_LITCHI_HEIGHT) if columns(_LITCHI) else [])
        self._loose = [axis for axis in _AXES if headings.get(axis, axis).lower() != axis]
        self._ignored = list(self._heights)
        is_foreign = bool(columns(_FOREIGN))
        if is_foreign and headings.get("altitude_m", "").lower() != "altitude_m":
            self._ignored.append("altitude_m")  # Its datum varies with the aircraft.
        if any(self._gimbal.values()):
            plain = [axis for axis in _AXES if axis in headings]
            # Two columns for one axis show that this table uses even our names for the airframe.
            doubtful = plain if any(self._gimbal[axis] for axis in plain) else self._loose
            self._ignored += doubtful
            doubtful = [axis for axis in doubtful if not self._gimbal[axis]]
        else:
            is_level = "pitch_deg" in self._loose and _median_pitch_deg(rows) > _LEVEL_PITCH_DEG
            doubtful = self._loose if is_foreign or is_level else []
            self._ignored += doubtful
        if doubtful:
            _log.warning(
                "%s: not used, as it may be the airframe's angle and not the gimbal's: %s. Name "
                "the camera's own camera_yaw, camera_pitch (-90 is down) and camera_roll",
                rows[0].where.rpartition(" row ")[0],
                ", ".join(headings[axis] for axis in doubtful),
            )

    @property
    def has_loose_angles(self) -> bool:
        """Whether angles are read from columns such as `pitch`, whose names leave doubt."""
        return any(axis not in self._ignored for axis in self._loose)

    def values(self, row: Row, *, loose_angles: bool = True) -> Values:
        """A row's fields of Telemetry, apart from the gimbal's columns."""
        row.numbers("lat", "lon")
        ignored = self._ignored if loose_angles else self._ignored + self._loose
        names = (field.name for field in fields(Telemetry) if field.name not in _NO_COLUMNS)
        values = {name: row.number(name) for name in names if name not in ignored}
        if values["height_m"] is None:
            values["height_m"] = _first_number(row, self._heights)
        return values

    def gimbal(self, row: Row) -> Values:
        """The angles in a row's gimbal columns, less those that cannot be believed."""
        found = {axis: _first_number(row, columns) for axis, columns in self._gimbal.items()}
        angles: Values = {axis: angle for axis, angle in found.items() if angle is not None}
        if not any(angles.values()) and "pitch_deg" in angles:
            return {}  # The Mini 2 and others write zeros.
        yaw = found["yaw_deg"]
        if yaw == 0 or (yaw and set(self._gimbal["yaw_deg"]) <= set(self._maybe_relative)):
            heading = _first_number(row, self._headings)
            if heading is not None and abs(math.remainder(yaw - heading, 360)) > FOLLOWING_DEG:
                del angles["yaw_deg"]
        return angles


def _first_number(row: Row, columns: Sequence[str]) -> float | None:
    """The first of these cells that is filled, in degrees or metres."""
    for column in columns:
        if (number := row.number(column)) is not None:
            if column.endswith("raw"):  # Litchi's tenths of a degree
                return number / 10
            return number * _METRES_PER_FOOT if column.endswith(("_ft", "_feet")) else number
    return None


def _median_pitch_deg(rows: Sequence[Row]) -> float:
    pitches = []
    for row in rows:
        with suppress(InputError):  # Reading that row's frame reports it.
            if (pitch := row.number("pitch_deg")) is not None:
                pitches.append(pitch)
    return median(pitches) if pitches else -90
