"""Turns a pinhole picture into that of a camera with distortion."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.errors import InputError
from mopt_ros.geometry.camera import Camera

# Distortion is smooth, so the slow inverse is solved only on a grid this fine.
_STEP_PX = 4
_WIDEST_GROWTH = 4


@dataclass(frozen=True, eq=False)
class Lens:
    """A distortion remap: a `pinhole` that covers the view, and each pixel's place in it."""

    pinhole: Camera
    source_px: Array

    def distort(self, image: Array, interpolation: int) -> Array:
        """Remaps the pinhole's image to the distorted camera's."""
        x, y = self.source_px
        return cv2.remap(image, x, y, interpolation, None, cv2.BORDER_REPLICATE)


@lru_cache(maxsize=4)
def lens_of(camera: Camera) -> Lens:
    """The lens of a camera with distortion."""
    columns, rows = camera.width // _STEP_PX + 3, camera.height // _STEP_PX + 3
    grid = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1)
    plane = camera.pixel_to_ray((grid - 0.5) * _STEP_PX)[..., :2] * (camera.fx, camera.fy)
    fine = cv2.resize(plane, (columns * _STEP_PX, rows * _STEP_PX))
    fine = fine[_STEP_PX : _STEP_PX + camera.height, _STEP_PX : _STEP_PX + camera.width]
    low = fine.min(axis=(0, 1)) - 1
    width, height = fine.max(axis=(0, 1)) + 1 - low
    if not (width < _WIDEST_GROWTH * camera.width and height < _WIDEST_GROWTH * camera.height):
        raise InputError("the lens's distortion is too strong to simulate")
    pinhole = Camera(math.ceil(width), math.ceil(height), camera.fx, camera.fy, -low[0], -low[1])
    return Lens(pinhole, np.ascontiguousarray((fine - low - 0.5).transpose(2, 0, 1), np.float32))
