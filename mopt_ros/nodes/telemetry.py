"""The standard position, attitude and height messages to Telemetry and back."""

from __future__ import annotations

import math

import cv2
import numpy as np
from geometry_msgs.msg import Quaternion, QuaternionStamped
from sensor_msgs.msg import NavSatFix, NavSatStatus
from std_msgs.msg import Float64, Header

from mopt_ros.errors import InputError
from mopt_ros.geometry.pose import angles_from_rotation, rotation_from_angles, rotation_from_vector
from mopt_ros.geometry.telemetry import Telemetry

# The camera's body frame in ROS (REP 103): x along the line of sight, y left, z up.
_FLU_FROM_OPTICAL = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])
_RADIUS95_IN_SIGMAS = math.sqrt(-2 * math.log(0.05))


def telemetry_from_messages(
    position: NavSatFix | None, attitude: QuaternionStamped | None, height: Float64 | None
) -> Telemetry:
    """InputError for impossible values. NavSatFix's altitude is ellipsoidal, and so left out."""
    lat = lon = accuracy_m = None
    if position is not None and position.status.status != NavSatStatus.STATUS_NO_FIX:
        lat, lon, accuracy_m = position.latitude, position.longitude, _accuracy_m(position)
    angles = None if attitude is None else _angles_deg(attitude.quaternion)
    yaw, pitch, roll = angles or (None, None, None)
    return Telemetry(
        lat=lat,
        lon=lon,
        position_accuracy_m=accuracy_m,
        height_m=None if height is None else height.data,
        yaw_deg=yaw,
        pitch_deg=pitch,
        roll_deg=roll,
    )


def navsat_message(
    header: Header,
    lat: float | None,
    lon: float | None,
    covariance_m2: tuple[float, float, float] | None = None,
) -> NavSatFix:
    """A place, or "no fix" without one. The altitude is NaN, as none is known on the ellipsoid."""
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


def attitude_message(
    header: Header, yaw_deg: float, pitch_deg: float, roll_deg: float
) -> QuaternionStamped:
    """The attitude of a camera with Telemetry's angles."""
    enu_from_flu = rotation_from_angles(yaw_deg, pitch_deg, roll_deg) @ _FLU_FROM_OPTICAL.T
    turn = cv2.Rodrigues(enu_from_flu)[0].ravel()
    half = float(np.linalg.norm(turn)) / 2
    x, y, z = map(float, turn / 2 * np.sinc(half / math.pi))
    return QuaternionStamped(header=header, quaternion=Quaternion(x=x, y=y, z=z, w=math.cos(half)))


def _accuracy_m(position: NavSatFix) -> float | None:
    variance = max(position.position_covariance[0], position.position_covariance[4])
    known = position.position_covariance_type != NavSatFix.COVARIANCE_TYPE_UNKNOWN
    return _RADIUS95_IN_SIGMAS * math.sqrt(variance) if known and variance > 0 else None


def _angles_deg(q: Quaternion) -> tuple[float, float, float] | None:
    length = math.hypot(q.x, q.y, q.z, q.w)
    if math.isnan(length):
        return None
    if abs(length - 1) > 0.1:
        raise InputError(f"the attitude is no rotation: its quaternion has length {length:g}")
    sine = math.hypot(q.x, q.y, q.z)
    turn = np.array([q.x, q.y, q.z]) * (2 * math.atan2(sine, q.w) / sine if sine else 0.0)
    return angles_from_rotation(rotation_from_vector(turn) @ _FLU_FROM_OPTICAL)
