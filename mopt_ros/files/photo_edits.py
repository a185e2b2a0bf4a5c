"""Finds signs that a program has rotated or mirrored a photo's pixels since it was taken.

Programs keep the gimbal's angles in the XMP as they were, and those then point the wrong way.
"""

from __future__ import annotations

import re

import cv2
import numpy as np

from mopt_ros.core.arrays import Array, Image
from mopt_ros.core.image_codec import decompress
from mopt_ros.core.image_tags import Tags
from mopt_ros.errors import InputError
from mopt_ros.files.images import orientation

_SOFTWARE_TAGS = ("Software", "ProcessingSoftware", "xmp:CreatorTool")
# Cameras write their firmware's version there, with at most their own name or these words. ExifTool
# and GeoSetter only write tags.
_HARMLESS_WORDS = {
    "ver", "version", "firmware", "dji", "anafi", "dragon", "exiftool", "geosetter",
}  # fmt: skip
_GRID = (24, 24)
# A thumbnail correlates almost perfectly with its own picture. The margin keeps a symmetric scene
# from counting as turned.
_MIN_CORRELATION, _MIN_MARGIN = 0.8, 0.2


def may_be_rotated(tags: Tags) -> bool:
    """Whether the tags leave open which way the stored picture's top faces."""
    taken_width, taken_height = (tags.number(f"Pixel{axis}Dimension") or 0 for axis in "XY")
    if tags.height > tags.width or taken_height > taken_width:
        return True  # Rotated by a quarter, or taken upright.
    # A program that rotates the pixels resets the orientation tag.
    if orientation(tags)[1]:
        return False
    own = _HARMLESS_WORDS | _words(f"{tags.text('Make')} {tags.text('Model')}")
    return any(_words(tags.text(name)) - own for name in _SOFTWARE_TAGS)


def change_from_thumbnail(image: Image, tags: Tags) -> str:
    """Returns "rotated" or "mirrored" if the displayed picture is so against its EXIF thumbnail.

    ImageMagick, jpegtran and Pillow sign no tag, but leave the camera's thumbnail in place.
    """
    try:
        thumbnail = decompress(tags.thumbnail, "the thumbnail")
    except InputError:
        return ""
    # Cameras stretch a wide picture to the thumbnail's 4:3, or pad it with black bars.
    height, width = thumbnail.shape[:2]
    aspect = max(tags.width, tags.height) / min(tags.width, tags.height)
    bar = max(int((height - width / aspect) / 2), 0)
    references = [
        np.rot90(_signature(each), -orientation(tags)[1])
        for each in (thumbnail, thumbnail[bar : height - bar])
        if each.size
    ]
    picture = _signature(image)
    variants = [np.rot90(each, count) for each in (picture, picture[::-1]) for count in range(4)]
    scores = [max(float((variant * each).sum()) for each in references) for variant in variants]
    best = int(np.argmax(scores))
    if scores[best] < max(_MIN_CORRELATION, scores[0] + _MIN_MARGIN):
        return ""
    return "rotated" if best < 4 else "mirrored"


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]{3,}", text.lower()))


def _signature(image: Image) -> Array:
    """A tiny grey copy with zero mean and unit norm, so that a dot product is a correlation."""
    step = max(min(image.shape[:2]) // 200, 1)
    small = cv2.resize(image[::step, ::step], _GRID, interpolation=cv2.INTER_AREA)
    grey = small.mean(axis=2) - small.mean()
    signature: Array = grey / max(float(np.linalg.norm(grey)), 1)
    return signature
