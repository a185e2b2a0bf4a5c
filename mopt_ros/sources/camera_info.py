"""CameraInfo to Camera."""

from __future__ import annotations

from typing import Any

from mopt_ros.errors import InputError
from mopt_ros.geometry.camera import Camera

_MODELS = ("", "plumb_bob", "rational_polynomial")
_CENTRE = 0.5  # ROS puts the first pixel's centre at 0, and Camera at 0.5


def camera_from_message(info: Any) -> Camera:
    """The camera of the region of interest. Frame scales it to the image, which covers binning."""
    distortion = tuple(map(float, info.d)) if any(info.d) else ()
    # A fisheye lens differs from a pinhole even when all its coefficients are zero.
    if info.distortion_model in ("equidistant", "fisheye") or (
        distortion and info.distortion_model not in _MODELS
    ):
        raise InputError(
            f"the distortion model '{info.distortion_model}' is not plumb_bob or "
            "rational_polynomial"
        )
    fx, _, cx, _, fy, cy = map(float, info.k[:6])
    roi = info.roi
    return Camera(
        width=roi.width or info.width,
        height=roi.height or info.height,
        fx=fx,
        fy=fy,
        cx=cx + _CENTRE - roi.x_offset,
        cy=cy + _CENTRE - roi.y_offset,
        distortion=distortion,
    )
