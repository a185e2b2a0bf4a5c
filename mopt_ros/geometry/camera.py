"""A pinhole camera with OpenCV's radial and tangential distortion."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.errors import InputError

# OpenCV's default of five iterations leaves pixels of error at the edge of a wide lens.
_UNDISTORT = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-4)


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels. (0, 0) is the picture's top-left corner, so pixel centres lie at +0.5.

    Rays are in the optical frame: x right, y down, z forward. `distortion` is k1, k2, p1, p2 and
    optionally k3, or k3 to k6 (ROS's `plumb_bob` and `rational_polynomial`).
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        values = (self.fx, self.fy, self.cx, self.cy, *self.distortion)
        if not all(map(math.isfinite, values)) or min(self.fx, self.fy) <= 0:
            raise InputError(
                "the camera is not calibrated: it needs a positive, finite focal length"
            )
        if min(self.width, self.height) <= 0:
            raise InputError("the camera's calibration has no image size")
        if len(self.distortion) not in (0, 4, 5, 8):
            raise InputError(f"distortion takes 4, 5 or 8 coefficients, not {len(self.distortion)}")

    @classmethod
    def from_hfov(
        cls, width: int, height: int, hfov_deg: float, distortion: tuple[float, ...] = ()
    ) -> Camera:
        """A centred camera with square pixels and this horizontal field of view."""
        if not 0 < hfov_deg < 180:
            raise InputError(f"the field of view must lie between 0 and 180 degrees: {hfov_deg:g}")
        focal = width / 2 / math.tan(math.radians(hfov_deg) / 2)
        return cls(width, height, focal, focal, width / 2, height / 2, distortion)

    def resized(self, width: int, height: int) -> Camera:
        """The same lens for a scaled picture. Another aspect ratio means an unknown crop."""
        sx, sy = width / self.width, height / self.height
        if abs(sx / sy - 1) > 0.01 + 1 / min(width, height):
            raise InputError(
                f"the image is {width}x{height} but the calibration is for "
                f"{self.width}x{self.height}, another aspect ratio"
            )
        return replace(
            self, width=width, height=height,
            fx=self.fx * sx, fy=self.fy * sy, cx=self.cx * sx, cy=self.cy * sy,
        )  # fmt: skip

    def zoomed(self, factor: float) -> Camera:
        """The same camera with a multiple of the focal length."""
        return replace(self, fx=self.fx * factor, fy=self.fy * factor)

    def pixel_to_ray(self, pixels: Array) -> Array:
        """(..., 2) pixels to (..., 3) rays with z = 1."""
        pixels = np.asarray(pixels, np.float64)
        if any(self.distortion) and pixels.size:
            matrix = np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])
            plane = cv2.undistortPointsIter(
                pixels.reshape(-1, 1, 2), matrix, np.array(self.distortion),
                np.eye(3), np.eye(3), _UNDISTORT,
            ).reshape(pixels.shape)  # fmt: skip
        else:
            plane = (pixels - (self.cx, self.cy)) / (self.fx, self.fy)
        return np.concatenate([plane, np.ones_like(plane[..., :1])], axis=-1)

    def ray_to_pixel(self, rays: Array) -> Array:
        """(..., 3) rays to (..., 2) pixels; NaN behind the camera and outside the lens's model."""
        depth = np.where(rays[..., 2] > 1e-9, rays[..., 2], np.nan)
        x, y = rays[..., 0] / depth, rays[..., 1] / depth
        if any(self.distortion):
            k1, k2, p1, p2, k3, k4, k5, k6 = (*self.distortion, 0, 0, 0, 0)[:8]
            r2 = x * x + y * y
            r2 = np.where(r2 <= self._widest_r2, r2, np.nan)
            gain = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
            x, y = (
                x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x),
                y * gain + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y,
            )
        return np.stack([x * self.fx + self.cx, y * self.fy + self.cy], axis=-1)

    def contains(self, pixels: Array) -> Array:
        """Which of (..., 2) pixels lie in the picture."""
        x, y = pixels[..., 0], pixels[..., 1]
        inside: Array = (x >= 0) & (x <= self.width) & (y >= 0) & (y <= self.height)
        return inside

    @cached_property
    def _widest_r2(self) -> float:
        """The lens model's valid range. Beyond it the polynomial folds rays into the picture."""
        corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * (self.width, self.height)
        return 1.1 * float((self.pixel_to_ray(corners)[:, :2] ** 2).sum(axis=1).max())
