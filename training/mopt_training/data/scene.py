"""A patch of ground as a drone and as a satellite see it, and crops of both."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from mopt_ros.core.arrays import Array, Image


@dataclass(frozen=True, eq=False)
class SceneObject:
    """An object, by its value in `Scene.ids` and its (n, 2) footprint in scene pixels."""

    id: int
    kind: str
    outline: Array
    on_map: bool = True


@dataclass(frozen=True, eq=False)
class Scene:
    """A drone image and a map of one patch, on one ground grid. Black means outside the view.

    `view` is a camera's picture laid onto the ground, in which tall things lean away from the
    camera: its pixel p shows what stands on the map at p - heights_px[p] * parallax(p).
    """

    view: Image
    map: Image
    heights_px: Array
    camera_px: Array
    """The camera's x, y and height."""
    ids: Array
    """The object that each pixel of `view` shows, or 0."""
    objects: tuple[SceneObject, ...]
    resolution_m: float
    complete: bool
    """Whether every object is listed, so that all other pixels are bare ground."""
    same_picture: bool
    """Whether `view` was made from `map`, and so shares its grain and shadows."""

    def parallax(self, points: Array) -> Array:
        """The shift for each unit of height at (..., 2) pixels: the off-nadir angle's tangent."""
        parallax: Array = (points - self.camera_px[:2]) / self.camera_px[2]
        return parallax

    def view_to_map(self, points: Array) -> Array:
        """Where on the map the things at (..., 2) pixels of `view` stand."""
        cells = points.astype(int).clip(0, len(self.view) - 1)
        heights_px = self.heights_px[cells[..., 1], cells[..., 0], None]
        moved: Array = points - heights_px * self.parallax(points)
        return moved


def crop_transform(
    centre: Array, side_px: float, angle_rad: float, size: int, mirror: bool
) -> Array:
    """The 3x3 `scene_from_crop` of a turned square of `size` pixels that spans `side_px`."""
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    linear = np.array([[cos, -sin], [sin, cos]]) * side_px / size * (-1 if mirror else 1, 1)
    return np.vstack([np.column_stack([linear, centre - linear @ (size / 2, size / 2)]), (0, 0, 1)])


def misplaced(
    rng: Generator,
    scene_from_crop: Array,
    size: int,
    shift_px: float,
    turn_deg: float,
    scale: float,
) -> Array:
    """The crop as a wrong pose would cut it; the errors are standard deviations in the crop."""
    centre = size / 2 + rng.normal(0, shift_px, 2)
    turn = np.radians(rng.normal(0, turn_deg))
    error = crop_transform(centre, size * np.exp(rng.normal(0, scale)), turn, size, False)
    stretch = np.eye(3)
    stretch[:2, :2] += rng.normal(0, scale / 2, (2, 2))
    stretch[:2, 2] = size / 2 - stretch[:2, :2] @ (size / 2, size / 2)
    result: Array = scene_from_crop @ error @ stretch
    return result


def transformed(matrix: Array, points: Array) -> Array:
    """(..., 2) points through a 3x3 affine matrix."""
    moved: Array = points @ matrix[:2, :2].T + matrix[:2, 2]
    return moved


def filled(outline: Array, width: int, height: int) -> Array:
    """A mask of ones inside an (n, 2) outline."""
    mask = np.zeros((height, width), np.uint8)
    return cv2.fillPoly(mask, [np.round(outline * 16 - 8).astype(np.int32)], (1,), shift=4)


def cut(picture: Array, scene_from_crop: Array, size: int, smooth: bool = True) -> Array:
    """The crop of a picture, or of a label array when `smooth` is off."""
    zoom_out = np.sqrt(abs(np.linalg.det(scene_from_crop[:2, :2])))
    if smooth and zoom_out > 1.3:
        picture = cv2.GaussianBlur(picture, (0, 0), 0.4 * zoom_out)
    # OpenCV puts pixel centres at whole numbers.
    matrix = np.column_stack(
        [scene_from_crop[:2, :2], transformed(scene_from_crop, np.full(2, 0.5)) - 0.5]
    )
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST)
    # A black border in both views would be the easiest thing to match.
    border = cv2.BORDER_REFLECT if smooth else cv2.BORDER_CONSTANT
    return cv2.warpAffine(picture, matrix, (size, size), flags=flags, borderMode=border)
