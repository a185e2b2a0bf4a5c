"""Decodes compressed pictures, for files and for messages alike."""

from __future__ import annotations

import io
from contextlib import suppress

import cv2
import numpy as np

from mopt_ros.core.arrays import Image
from mopt_ros.core.image_tags import DAMAGED, Tags, tags_in
from mopt_ros.errors import InputError

MAX_SIDE_PX = 16_384
MAX_MEGAPIXELS = 160


# Only errors: OpenCV would print a warning for each TIFF tag that it does not know.
getattr(cv2.utils, "logging", cv2).setLogLevel(2)


def decompress(data: bytes, title: str) -> Image:
    """A picture in RGB as it is stored, within the same limits. `title` names it in messages."""
    tags = tags_in(io.BytesIO(data), title)
    check_size(tags, title)
    image = decode_bgr(data, tags, title)
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB, image)


def check_size(tags: Tags, title: str) -> None:
    """InputError for a picture whose header is past the limits."""
    if (
        max(tags.width, tags.height) > MAX_SIDE_PX
        or tags.width * tags.height > MAX_MEGAPIXELS * 1e6
    ):
        raise InputError(
            f"{title} is {tags.width}x{tags.height}; the limit is {MAX_SIDE_PX} pixels a side, "
            f"and {MAX_MEGAPIXELS} megapixels"
        )


def decode_bgr(data: bytes, tags: Tags, title: str) -> Image:
    """The stored pixels in BGR order, whatever the orientation tag says."""
    # Older versions of OpenCV fill in a JPEG that has lost its end. Padding may follow the end
    # marker, and a thumbnail in the header has one of its own.
    if tags.format not in ("JPEG", "MPO") or data.rfind(b"\xff\xd9") > tags.header_bytes:
        # Which formats OpenCV turns by itself depends on its version, but TIFF it always does.
        flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
        with suppress(cv2.error):
            if (image := cv2.imdecode(np.frombuffer(data, np.uint8), flags)) is not None:
                return image
    raise InputError(f"cannot read {title}: {DAMAGED}")
