"""Checks that a pinhole calibration could be that of a real camera."""

from __future__ import annotations

import math

from mopt_ros.errors import InputError

# Real principal points lie within a few hundredths of the picture from its centre. A calibration
# for the next smaller video size is a sixth off.
_MAX_OFF_CENTRE = 0.12
# Anamorphic video has pixels up to 1.46 times as wide as they are high.
_MAX_PIXEL_ASPECT = 1.5
# From beyond a gimbal's longest zoom to beyond the widest lens that is no fisheye.
_FIELD_OF_VIEW_DEG = (0.3, 150.0)


class ImplausibleCalibrationError(InputError):
    """The calibration is not this camera's. The picture can still be matched without it."""


def check_intrinsics(width: int, height: int, fx: float, fy: float, cx: float, cy: float) -> None:
    """Raises ImplausibleCalibrationError with the cause, for an uncropped picture of this size."""
    if not (all(map(math.isfinite, (fx, fy, cx, cy))) and min(fx, fy) > 0):
        cause = "the camera is not calibrated"
    elif min(width, height) <= 0:
        cause = "it has no image size"
    elif max(abs(cx / width - 0.5), abs(cy / height - 0.5)) > _MAX_OFF_CENTRE:
        cause = (
            f"its principal point {cx:.0f},{cy:.0f} is far from the centre of {width}x{height}, "
            "as if for another size"
        )
    elif max(fx / fy, fy / fx) > _MAX_PIXEL_ASPECT:
        cause = f"its focal lengths differ: {fx:.0f} and {fy:.0f} pixels"
    else:
        field_deg = math.degrees(2 * math.atan(max(width / fx, height / fy) / 2))
        if _FIELD_OF_VIEW_DEG[0] <= field_deg <= _FIELD_OF_VIEW_DEG[1]:
            return
        cause = f"its field of view is {field_deg:.4g} degrees"
    raise ImplausibleCalibrationError(cause)
