"""Reads and writes pictures."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from mopt_ros.arrays import Image
from mopt_ros.errors import InputError
from mopt_ros.files.atomic import replacing


def read_image(path: Path) -> Image:
    """A picture in RGB, turned as a viewer shows it."""
    try:
        data = np.fromfile(path, np.uint8)
    except OSError as error:
        raise InputError(f"cannot read the image {path}: {error.strerror}") from error
    try:
        image = cv2.imdecode(data, cv2.IMREAD_COLOR)
    except cv2.error:
        image = None
    if image is None:
        raise InputError(f"cannot read the image {path}: it is damaged, or not a picture")
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def check_image_name(path: Path) -> None:
    """InputError unless `write_image` knows the format that the name asks for."""
    if not cv2.haveImageWriter(str(path)):
        raise InputError(f"cannot write the picture {path}: end its name in .png or .jpg")


def write_image(path: Path, image: Image) -> None:
    """Writes an RGB picture in the format that its name ends in."""
    check_image_name(path)
    _, data = cv2.imencode(path.suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    with replacing(path) as partial:
        data.tofile(partial)
