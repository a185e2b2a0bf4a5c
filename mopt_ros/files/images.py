"""Reads and writes pictures."""

from __future__ import annotations

from pathlib import Path

import cv2

from mopt_ros.core.arrays import Image
from mopt_ros.core.atomic import replacing
from mopt_ros.core.image_codec import check_size, decode_bgr
from mopt_ros.core.image_tags import Tags, read_tags
from mopt_ros.errors import InputError

MAX_IMAGE_BYTES = 1_000_000_000
# For each EXIF orientation: whether to mirror the stored picture, and its clockwise quarter turns.
ORIENTATIONS = {
    1: (False, 0), 2: (True, 0), 3: (False, 2), 4: (True, 2),
    5: (True, 3), 6: (False, 1), 7: (True, 1), 8: (False, 3),
}  # fmt: skip
_ROTATIONS = (cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_COUNTERCLOCKWISE)


def orientation(tags: Tags) -> tuple[bool, int]:
    """The picture's entry in ORIENTATIONS."""
    return ORIENTATIONS.get(int(tags.number("Orientation") or 1), ORIENTATIONS[1])


def read_image(path: Path, tags: Tags | None = None) -> Image:
    """A picture in RGB, turned as a viewer shows it. One past the limits is not decoded."""
    tags, title = tags or read_tags(path), f"the image {path}"
    check_size(tags, title)
    if "DNGVersion" in tags.values:
        raise InputError(f"{title} is a raw photo: use the JPEG that came with it")
    try:
        if path.stat().st_size > MAX_IMAGE_BYTES:
            raise InputError(f"{title} is larger than the limit of {MAX_IMAGE_BYTES // 10**6} MB")
        image = decode_bgr(path.read_bytes(), tags, title)
    except OSError as error:
        raise InputError(f"cannot read {title}: {error.strerror}") from error
    mirrored, quarter_turns = ORIENTATIONS[1] if tags.format == "TIFF" else orientation(tags)
    image = cv2.flip(image, 1) if mirrored else image
    image = cv2.rotate(image, _ROTATIONS[quarter_turns - 1]) if quarter_turns else image
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB, image)


def check_image_name(path: Path) -> None:
    """InputError unless `write_image` knows the format that the name asks for."""
    if not cv2.haveImageWriter(str(path)):
        raise InputError(f"cannot write the picture {path}: end its name in .png or .jpg")


def write_image(path: Path, image: Image) -> None:
    """Writes an RGB picture in the format that its name ends in."""
    check_image_name(path)
    _, data = cv2.imencode(path.suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    with replacing(path) as partial:
        partial.write_bytes(data.tobytes())
