"""How a thing looks on the ground, north up, and where another frame shows the same.

Patches are cut in metres through the view, so turning, climbing and zooming leave them alike.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.pyramid import Pyramid
from mopt_ros.geometry.view import View

_MAX_REACH_PX = 48
# Sensor noise, as a variance over three channels: flat patches are alike in nothing.
_NOISE = 30.0
# The share of a change in mean colour that counts against a match. Exposure changes it too.
_COLOUR_WEIGHT = 0.15
_STEPS = np.array([[0.0, 0, 0], [0.1, 0, 0], [0, 0.1, 0]])
_SUM = np.ones((1, 3), np.float32)


@dataclass(frozen=True, eq=False)
class Spot:
    """A pixel of one picture, and how pixels there move for each metre east and north."""

    picture: Pyramid
    width: int
    pixel: Array
    pixels_per_m: Array

    @classmethod
    def at(cls, picture: Pyramid, view: View, pixel: Array, level_m: float) -> Spot | None:
        """On a level plane at that height; None in the sky."""
        if not view.directions(pixel[None])[0, 2] < -0.03 or level_m > view.pose.position_m[2] - 1:
            return None
        point_m = np.append(view.pixel_to_level(pixel[None], level_m)[0], level_m)
        pixels = view.world_to_pixel(point_m + _STEPS)
        steps = (pixels[1:] - pixels[0]).T * 10
        return cls(picture, view.camera.width, pixel, steps) if np.isfinite(steps).all() else None

    def shifted(self, shift_m: Array) -> Spot:
        """A little way off."""
        pixel = self.pixel + self.pixels_per_m @ shift_m
        return Spot(self.picture, self.width, pixel, self.pixels_per_m)

    def cut(self, axes_m: Array, half_width: int, half_height: int) -> Array:
        """The patch about the pixel, whose own pixels step by the columns of `axes_m`."""
        steps = self.pixels_per_m @ axes_m
        step_px = abs(steps[0, 0] * steps[1, 1] - steps[0, 1] * steps[1, 0]) ** 0.5
        source = self.picture.at_least(0.8 * self.width / max(step_px, 1e-3))
        corner = self.pixel - steps @ (half_width, half_height)
        matrix = np.column_stack([steps, corner]) * (source.shape[1] / self.width)
        matrix[:, 2] -= 0.5
        size = (2 * half_width + 1, 2 * half_height + 1)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        patch = cv2.warpAffine(source, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return patch.astype(np.float32)


@dataclass(frozen=True, eq=False)
class Template:
    """A square patch whose middle counts most."""

    axes_m: Array
    half: int
    weighted: Array
    """The patch less its mean, times the window."""
    mean: Array
    variance: float

    @classmethod
    def of(cls, spot: Spot, axes_m: Array, half: int) -> Template:
        """Reaching `half` steps of `axes_m` each way."""
        patch, window = spot.cut(axes_m, half, half), _window(half)
        weights = (window * window.T)[..., None]
        mean = (patch * weights).sum(axis=(0, 1))
        weighted = (patch - mean) * weights
        return cls(axes_m, half, weighted, mean, float((weighted * (patch - mean)).sum()))

    @property
    def is_distinct(self) -> bool:
        """Whether it has detail both ways, as bare ground and a straight edge have not."""
        weights = (_window(self.half) * _window(self.half).T)[..., None]
        slopes = np.stack(np.gradient(self.weighted / weights, axis=(0, 1))) * np.sqrt(weights)
        slopes = slopes.reshape(2, -1)
        return bool(np.linalg.eigvalsh(slopes @ slopes.T)[0] > _NOISE)

    def laid(self, axes_m: Array) -> Template:
        """The same patch, turned or stretched onto other axes."""
        return replace(self, axes_m=axes_m)

    def find(self, spot: Spot, reach_m: float) -> tuple[Array, float]:
        """The shift in metres to the likest place within reach, and its likeness, up to 1."""
        steps_m = np.hypot(*self.axes_m)
        x, y = (min(max(round(reach_m / step_m), 2), _MAX_REACH_PX) for step_m in steps_m)
        patch, window = spot.cut(self.axes_m, self.half + x, self.half + y), _window(self.half)
        inner = (slice(self.half, -self.half),) * 2
        means = cv2.sepFilter2D(patch, -1, window, window)[inner]
        squares = cv2.sepFilter2D(cv2.transform(patch * patch, _SUM), -1, window, window)[inner]
        apart = cv2.transform(_COLOUR_WEIGHT * (means - self.mean) ** 2 - means**2, _SUM)
        # Unlike plain correlation, this tells a bold thing from a faint one of the same shape.
        scores: Array = cv2.matchTemplate(patch, self.weighted, cv2.TM_CCORR)
        scores *= 2 / (squares + apart + (self.variance + _NOISE))
        # Of equal places, as along an edge, the nearest wins.
        _, _, _, (column, row) = cv2.minMaxLoc(scores - _bowl(x, y))
        shift = (
            column - x + _vertex(scores[row], column),
            row - y + _vertex(scores[:, column], row),
        )
        return self.axes_m @ shift, float(scores[row, column])


@cache
def _window(half: int) -> Array:
    return cv2.getGaussianKernel(2 * half + 1, 0.55 * half, cv2.CV_32F)


@cache
def _bowl(x: int, y: int) -> Array:
    rows, columns = np.ogrid[-1 : 1 : (2 * y + 1) * 1j, -1 : 1 : (2 * x + 1) * 1j]
    bowl: Array = (0.04 * (rows**2 + columns**2)).astype(np.float32)
    return bowl


def _vertex(values: Array, index: int) -> float:
    """How far the top of a parabola through three values lies from the middle one."""
    if not 0 < index < len(values) - 1:
        return 0.0
    before, here, after = values[index - 1 : index + 2].tolist()
    bend = 2 * here - before - after
    return min(max((after - before) / (2 * bend), -0.5), 0.5) if bend > 1e-6 else 0.0
