"""Reads a photo as a Frame, with the lens and pose of its EXIF and XMP."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

from mopt_ros.core.image_tags import read_tags
from mopt_ros.errors import InputError
from mopt_ros.files.images import orientation, read_image
from mopt_ros.files.photo_edits import change_from_thumbnail, may_be_rotated
from mopt_ros.files.photo_lens import rotated_clockwise, stored_lens
from mopt_ros.files.photo_pose import (
    NADIR_PITCH_DEG,
    Values,
    other_yaw_deg,
    stored_attitude,
    stored_position,
)
from mopt_ros.geometry.datum import Datum
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.locate.frame import Frame

# A value that the user gives invalidates these of the photo's.
_INVALIDATES = {
    "lat": ("position_accuracy_m",),
    "height_m": ("altitude_m", "height_accuracy_m"),
    "altitude_m": ("height_accuracy_m",),
    "yaw_deg": ("other_yaw_deg",),
}


def read_photo(
    path: Path | str, given: Telemetry | None = None, hfov_deg: float | None = None,
    dem_datum: Datum | None = None, *, gimbal: Values | None = None,
) -> Frame:  # fmt: skip
    """The picture as a viewer shows it, with the camera and pose to match.

    `given` and `hfov_deg` describe that same picture, and override the photo's own values. Its
    absolute altitude is used only where it is known to be in `dem_datum`. `gimbal` has angles from
    a log, which replace those in the XMP and like them describe the sensor.
    """
    path = Path(path)
    tags = read_tags(path)
    image = read_image(path, tags)
    mirrored, quarter_turns = orientation(tags)
    try:
        if mirrored:
            raise InputError("its orientation tag mirrors it, and no map looks like that")
        values = stored_position(tags, dem_datum) | stored_attitude(tags) | (gimbal or {})
        change = change_from_thumbnail(image, tags)
        if change == "mirrored":
            raise InputError("its thumbnail shows that it has been mirrored: use the original")
        rotated = change == "rotated" or may_be_rotated(tags)
        if rotated:  # The optical axis, and so the pitch, stays the same.
            values |= {"yaw_deg": None, "roll_deg": None}
        values["other_yaw_deg"] = other_yaw_deg(tags, values)
        telemetry = _telemetry(values, quarter_turns, given or Telemetry())
        lens = stored_lens(tags, str(path), rotated=rotated) if hfov_deg is None else None
        if lens is None:
            return Frame.with_hfov(image, hfov_deg, telemetry)
        camera, calibrated = lens
        for _ in range(quarter_turns):
            camera = rotated_clockwise(camera)
        return Frame(image, camera, telemetry, calibrated)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _telemetry(values: Values, quarter_turns: int, given: Telemetry) -> Telemetry:
    overrides = {name: value for name, value in asdict(given).items() if value is not None}
    roll_deg = values["roll_deg"]
    if roll_deg is not None:
        roll_deg = (roll_deg - 90 * quarter_turns + 180) % 360 - 180
        # Straight down, a roll is a yaw, and the user's yaw is that of the picture's top.
        if (
            "yaw_deg" in overrides
            and overrides.get("pitch_deg", values["pitch_deg"] or -90) < NADIR_PITCH_DEG
        ):
            roll_deg = (roll_deg + 45) % 90 - 45
    invalid = {name for key in overrides for name in _INVALIDATES.get(key, ())}
    kept = {name: value for name, value in values.items() if name not in invalid}
    return Telemetry(**kept | {"roll_deg": roll_deg} | overrides)
