"""A photo's lens, from DJI's calibration or from its focal length."""

from __future__ import annotations

import logging
import math

from mopt_ros.core.image_tags import Tags
from mopt_ros.errors import InputError
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.intrinsics import ImplausibleCalibrationError, check_intrinsics

_FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
# These cut their 4:3 and 16:9 photos from a sensor of 3:2; other drones' sensors are 4:3.
_THREE_BY_TWO = ("FC6310", "L1D-20c", "FC3411", "ZenmuseP1")
# Farther than this from the nominal focal length, a calibration is for another zoom or size.
_TRUSTED_RATIO = 1.15
_log = logging.getLogger(__name__)


def stored_lens(tags: Tags, name: str, *, rotated: bool) -> tuple[Camera, bool] | None:
    """The camera model of the stored pixels, and whether it counts as calibrated.

    `rotated` says that the pixels may have been rotated by an unknown number of quarter turns.
    An implausible lens is ignored, with a warning about the photo of this `name`.
    """
    long, short = max(tags.width, tags.height), min(tags.width, tags.height)
    taken = tags.number("PixelXDimension") or 0, tags.number("PixelYDimension") or 0
    camera, nominal = _calibration(tags, taken), _nominal_focal_px(tags, long, short)
    if camera and not _is_plausible(camera, f"{name}: its XMP calibration"):
        camera = None
    if nominal and not _is_plausible(_centred(long, short, nominal), f"{name}: its EXIF lens"):
        nominal = None
    if camera is None and nominal is None:
        return None
    for size in (taken, (camera.width, camera.height) if camera else taken):
        if min(size) > 0 and abs(max(size) / min(size) * short / long - 1) > 0.01 + 1 / short:
            raise InputError(
                f"the photo is {tags.width}x{tags.height} but was taken at {size[0]:.0f}x"
                f"{size[1]:.0f}: it has been cropped, so use the original or give its field of view"
            )
    camera = camera and camera.resized(long, short)
    # Some cameras count their digital zoom into the focal length, and some do not.
    zoomed = (tags.number("DigitalZoomRatio") or 1) > 1.01
    if nominal and not (camera and 1 / _TRUSTED_RATIO < camera.fx / nominal < _TRUSTED_RATIO):
        camera = _centred(long, short, nominal)
    assert camera is not None
    if rotated:  # Only the radially symmetric terms stay true.
        k1, k2, _, _, k3 = camera.distortion or (0,) * 5
        fx, fy = (camera.fy, camera.fx) if tags.height > tags.width else (camera.fx, camera.fy)
        width, height = tags.width, tags.height
        radial = (k1, k2, 0, 0, k3) if camera.distortion else ()
        camera = Camera(width, height, fx, fy, width / 2, height / 2, radial)
    return camera, not zoomed


def rotated_clockwise(camera: Camera) -> Camera:
    """The camera model of the same picture, rotated 90 degrees clockwise."""
    distortion = camera.distortion
    if distortion:
        k1, k2, p1, p2, *others = distortion
        distortion = (k1, k2, p2, -p1, *others)
    return Camera(
        camera.height, camera.width, camera.fy, camera.fx, camera.height - camera.cy, camera.cx,
        distortion,
    )  # fmt: skip


def _is_plausible(camera: Camera, what: str) -> bool:
    try:
        check_intrinsics(camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy)
    except ImplausibleCalibrationError as error:
        _log.warning("%s is ignored, as %s", what, error)
        return False
    return True


def _centred(width: int, height: int, focal_px: float) -> Camera:
    return Camera(width, height, focal_px, focal_px, width / 2, height / 2)


def _calibration(tags: Tags, taken: tuple[float, float]) -> Camera | None:
    """DJI's factory calibration, for the size at which the photo was taken."""
    # The design's centre gives that size even where an editor has rewritten the EXIF.
    size = [2 * (tags.number(f"drone-dji:CalibratedOpticalCenter{axis}") or 0) for axis in "XY"]
    width, height = map(round, sorted(size if min(size) >= 1 else taken, reverse=True))
    dewarp = tags.numbers("drone-dji:DewarpData")
    focal = tags.number("drone-dji:CalibratedFocalLength") or 0
    if height < 1:
        return None
    if len(dewarp) == 9 and min(dewarp[:2]) > 0 and tags.number("drone-dji:DewarpFlag") != 1:
        fx, fy, right, down, *distortion = dewarp
        return Camera(width, height, fx, fy, width / 2 + right, height / 2 + down, (*distortion,))
    return _centred(width, height, focal) if focal > 0 else None


def _nominal_focal_px(tags: Tags, long: int, short: int) -> float | None:
    """The focal length from its 35 mm equivalent, which refers to the whole sensor's diagonal."""
    equivalent_mm = tags.number("FocalLengthIn35mmFilm") or 0
    aspect = 4 / 3 if long > 1.6 * short else long / short
    if tags.text("Model").startswith(_THREE_BY_TWO):
        aspect = 3 / 2
    sensor_px = max(long, short * aspect)
    diagonal_px = math.hypot(sensor_px, sensor_px / aspect)
    return equivalent_mm / _FULL_FRAME_DIAGONAL_MM * diagonal_px if equivalent_mm > 0 else None
