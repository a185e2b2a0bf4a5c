"""The background of a rendering: the ground, the countryside and the sky."""

from __future__ import annotations

import math

import cv2
import numpy as np

from mopt_ros.core.arrays import Array, Image
from mopt_ros.geometry.camera import Camera
from mopt_ros.sim.town.ground import paint_countryside, paint_ids
from mopt_ros.sim.town.scene import Scene

_TEXEL_M = 0.16
_COUNTRYSIDE_TEXEL_M = 1.5
_LEVELS = 8
# Each tile of the picture reads the one level of detail that suits its distance.
_TILE_PX = (320, 48)
_HAZE_RGB = (200, 212, 224)
_HAZE_M = 4000.0
_ZENITH_RGB = (112, 156, 216)


class Backdrop:
    """Renders the ground plane and the sky for a pinhole camera, from mipmapped textures."""

    def __init__(self, scene: Scene) -> None:
        self._size_m = scene.town.size_m
        # A multiple of every level's step, so that all levels cover exactly the same square.
        step = 2 ** (_LEVELS - 1)
        size_px = step * round(self._size_m / _TEXEL_M / step)
        self._town = _pyramid(scene.ground(size_px))
        self._country = _pyramid(paint_countryside(scene.town, scene.lighting))
        self._ids = paint_ids(scene.town, size_px)

    def draw(self, camera: Camera, position_m: Array, enu_from_pixel: Array) -> tuple[Image, Array]:
        """The picture, and the int32 ids of the flat objects in it."""
        east, north, height_m = position_m
        # Metres east and south; OpenCV counts from pixel centres.
        rays = enu_from_pixel @ _scale_and_shift(1, 0.5, 0.5)
        ground_from_pixel = (
            np.array([[height_m, 0, -east], [0, -height_m, north], [0, 0, -1]]) @ rays
        )
        image = np.empty((camera.height, camera.width, 3), np.uint8)
        ids = np.zeros(image.shape[:2], np.int32)
        for top in range(0, camera.height, _TILE_PX[1]):
            for left in range(0, camera.width, _TILE_PX[0]):
                tile = np.s_[top : top + _TILE_PX[1], left : left + _TILE_PX[0]]
                homography = ground_from_pixel @ _scale_and_shift(1, left, top)
                self._draw_tile(image[tile], ids[tile], homography, height_m, camera.fx)
        return image, ids

    def _draw_tile(
        self, image: Image, ids: Array, homography: Array, height_m: float, focal_px: float
    ) -> None:
        height, width = ids.shape
        x, y, dip = homography @ np.array([[0, width, 0, width], [0, 0, height, height], [1] * 4])
        least_dip = height_m / (4 * _HAZE_M)
        if dip.max() > 0:
            # A slanted pixel is longer than wide; the geometric mean trades blur against sparkle.
            middle = max(float(dip.mean()), float(dip.max()) / 2, least_dip)
            pixel_m = height_m / middle / focal_px / math.sqrt(min(middle, 1))
            in_town = bool((np.maximum(abs(x), abs(y)) < dip * self._size_m / 2).all())
            picture = np.empty_like(image)
            if not in_town:
                span_m = _COUNTRYSIDE_TEXEL_M * len(self._country[0])
                texture = _level(self._country, span_m, pixel_m)
                _warp(texture, span_m, homography, picture, cv2.INTER_LINEAR, cv2.BORDER_WRAP)
            texture = _level(self._town, self._size_m, pixel_m)
            _warp(texture, self._size_m, homography, picture, cv2.INTER_LINEAR)
            labels = np.zeros(ids.shape, np.uint16)
            _warp(self._ids, self._size_m, homography, labels, cv2.INTER_NEAREST)
            image[:], ids[:] = picture, labels
        # Haze begins beyond the town's own width, since buildings and trees are drawn without it.
        clear_m = 1.5 * self._size_m
        if dip.min() < height_m / clear_m:
            a, b, c = homography[2].astype(np.float32)
            dips = a * np.arange(width, dtype=np.float32) + c
            dips = dips + b * np.arange(height, dtype=np.float32)[:, None]
            beyond_m = np.maximum(float(height_m) / np.maximum(dips, 1e-6) - clear_m, 0)
            haze = 1 - np.exp(-np.minimum(beyond_m / _HAZE_M, 20))
            blue = np.clip(-2 * dips, 0, 1)
            pale, zenith = (np.full_like(image, rgb) for rgb in (_HAZE_RGB, _ZENITH_RGB))
            sky = cv2.blendLinear(pale, zenith, 1 - blue, blue)
            image[:] = cv2.blendLinear(image, sky, 1 - haze, haze)
            ids[dips <= 0] = 0


def _pyramid(image: Image) -> list[Image]:
    levels = [image]
    for _ in range(_LEVELS - 1):
        levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return levels


def _level(pyramid: list[Image], span_m: float, pixel_m: float) -> Image:
    level = round(math.log2(pixel_m * len(pyramid[0]) / span_m) - 0.15)
    return pyramid[min(max(level, 0), _LEVELS - 1)]


def _warp(
    texture: Array,
    span_m: float,
    ground_from_pixel: Array,
    target: Array,
    interpolation: int,
    border: int = cv2.BORDER_TRANSPARENT,
) -> None:
    """Draws a texture that covers a centred square of the ground."""
    middle = len(texture) / 2 - 0.5
    matrix = _scale_and_shift(len(texture) / span_m, middle, middle) @ ground_from_pixel
    size = (target.shape[1], target.shape[0])
    cv2.warpPerspective(texture, matrix, size, target, interpolation | cv2.WARP_INVERSE_MAP, border)


def _scale_and_shift(scale: float, x: float, y: float) -> Array:
    return np.array([[scale, 0, x], [0, scale, y], [0, 0, 1]], np.float64)
