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
    """A `pinhole` that covers a camera's view, and where each of its pixels lies in that."""

    pinhole: Camera
    source_px: Array

    def distort(self, picture: Array, interpolation: int) -> Array:
        """A picture of the pinhole, as the camera sees it."""
        x, y = self.source_px
        return cv2.remap(picture, x, y, interpolation, None, cv2.BORDER_REPLICATE)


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
