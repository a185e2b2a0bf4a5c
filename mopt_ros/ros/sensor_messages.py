"""Makes the standard messages of a camera and its telemetry."""

from __future__ import annotations

import math

import cv2
import numpy as np
from geometry_msgs.msg import Quaternion
from sensor_msgs.msg import CameraInfo, CompressedImage, Imu, NavSatFix, NavSatStatus
from std_msgs.msg import Header

from mopt_ros.core.arrays import Image
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.pose import rotation_from_angles

# The camera's body frame in ROS (REP 103): x along the line of sight, y left, z up.
_FLU_FROM_OPTICAL = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])


def navsat_message(
    header: Header,
    lat: float | None,
    lon: float | None,
    covariance_m2: tuple[float, float, float] | None = None,
) -> NavSatFix:
    """A NavSatFix, with the status "no fix" if there is no position. Its altitude is NaN."""
    message = NavSatFix(header=header, latitude=math.nan, longitude=math.nan, altitude=math.nan)
    message.status.status = NavSatStatus.STATUS_NO_FIX
    if lat is not None and lon is not None:
        message.status.status = NavSatStatus.STATUS_FIX
        message.latitude, message.longitude = float(lat), float(lon)
    if covariance_m2 is not None:
        message.position_covariance[[0, 1, 4]] = covariance_m2
        message.position_covariance[3] = covariance_m2[1]
        message.position_covariance_type = NavSatFix.COVARIANCE_TYPE_APPROXIMATED
    return message


def attitude_message(header: Header, yaw_deg: float, pitch_deg: float, roll_deg: float) -> Imu:
    """An Imu with the camera's orientation (REP 103), from Telemetry's angles."""
    enu_from_flu = rotation_from_angles(yaw_deg, pitch_deg, roll_deg) @ _FLU_FROM_OPTICAL.T
    turn = cv2.Rodrigues(enu_from_flu)[0].ravel()
    half = float(np.linalg.norm(turn)) / 2
    x, y, z = map(float, turn / 2 * np.sinc(half / math.pi))
    return Imu(header=header, orientation=Quaternion(x=x, y=y, z=z, w=math.cos(half)))


def camera_message(camera: Camera, header: Header) -> CameraInfo:
    """The calibration as a camera driver would publish it."""
    fx, fy = float(camera.fx), float(camera.fy)
    # ROS puts the first pixel's centre at 0, and Camera at 0.5.
    cx, cy = camera.cx - 0.5, camera.cy - 0.5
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


def jpeg_message(image: Image, header: Header, quality: int = 90) -> CompressedImage:
    """The picture as a JPEG, labelled as image_transport does it."""
    message = CompressedImage(header=header, format="rgb8; jpeg compressed bgr8")
    options = [cv2.IMWRITE_JPEG_QUALITY, quality]
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)[1]
    message.data.frombytes(jpeg.tobytes())
    return message
