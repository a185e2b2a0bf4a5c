"""CameraInfo to Camera and back."""

from __future__ import annotations

from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header

from mopt_ros.errors import InputError
from mopt_ros.geometry.camera import Camera

_MODELS = ("", "plumb_bob", "rational_polynomial")
_CENTRE = 0.5  # ROS puts the first pixel's centre at 0, and Camera at 0.5


def camera_from_message(info: CameraInfo) -> Camera:
    """The camera of the region of interest. Frame scales it to the image, which covers binning."""
    distortion = tuple(info.d) if any(info.d) else ()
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


def camera_message(camera: Camera, header: Header) -> CameraInfo:
    """The calibration as a camera driver would publish it."""
    fx, fy = float(camera.fx), float(camera.fy)
    cx, cy = camera.cx - _CENTRE, camera.cy - _CENTRE
    distortion = [float(value) for value in camera.distortion]
    return CameraInfo(
        header=header,
        width=camera.width,
        height=camera.height,
        distortion_model="rational_polynomial" if len(distortion) > 5 else "plumb_bob",
        d=distortion + [0.0] * (5 - len(distortion)),
        k=[fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0],
        r=[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0],
        p=[fx, 0.0, cx, 0.0, 0.0, fy, cy, 0.0, 0.0, 0.0, 1.0, 0.0],
    )
