"""CameraInfo to Camera."""

from __future__ import annotations

from typing import Any

from mopt_ros.errors import InputError
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.intrinsics import ImplausibleCalibrationError, check_intrinsics

_MODELS = ("", "plumb_bob", "rational_polynomial")
_CENTRE = 0.5  # ROS puts the first pixel's centre at 0, and Camera at 0.5


def camera_from_message(info: Any) -> Camera:
    """The camera of the binned region of interest, which Frame scales to the image.

    Raises ImplausibleCalibrationError for a K that is to be ignored, and InputError for a lens
    whose pictures cannot be used at all.
    """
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
    roi, cx, cy = info.roi, cx + _CENTRE, cy + _CENTRE
    width, height = roi.width or info.width, roi.height or info.height
    try:
        check_intrinsics(info.width, info.height, fx, fy, cx, cy)
    except ImplausibleCalibrationError:
        if (width, height) != (info.width, info.height):
            raise
        # Some drivers give the region's size where the whole sensor's belongs.
        check_intrinsics(width, height, fx, fy, cx - roi.x_offset, cy - roi.y_offset)
    across, down = info.binning_x or 1, info.binning_y or 1
    return Camera(
        width=width // across,
        height=height // down,
        fx=fx / across,
        fy=fy / down,
        cx=(cx - roi.x_offset) / across,
        cy=(cy - roi.y_offset) / down,
        distortion=distortion,
    )


def calibration_problem(error: InputError) -> str:
    """What is wrong with a CameraInfo, and whether frames are used without it."""
    is_ignored = isinstance(error, ImplausibleCalibrationError)
    return f"CameraInfo is ignored, as {error}" if is_ignored else str(error)
