"""The standard position, attitude and height messages to Telemetry and back."""

from __future__ import annotations

import math

import cv2
import numpy as np
from geometry_msgs.msg import Quaternion
from sensor_msgs.msg import Imu, NavSatFix, NavSatStatus
from std_msgs.msg import Float64, Header

from mopt_ros.errors import InputError
from mopt_ros.geometry.pose import angles_from_rotation, rotation_from_angles, rotation_from_vector
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.geometry.terrain import Datum
from mopt_ros.geometry.uncertainty import SIGMAS_95_LINE, SIGMAS_95_PLANE

# The camera's body frame in ROS (REP 103): x along the line of sight, y left, z up.
_FLU_FROM_OPTICAL = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])


def telemetry_from_messages(
    position: NavSatFix | None,
    attitude: Imu | None,
    height: Float64 | None,
    *,
    datum: Datum = Datum.SEA_LEVEL,
) -> Telemetry:
    """InputError for impossible values. `datum` is the DEM's."""
    values = {"height_m": None if height is None else height.data}
    if position is not None and position.status.status != NavSatStatus.STATUS_NO_FIX:
        known = position.position_covariance_type != NavSatFix.COVARIANCE_TYPE_UNKNOWN
        east, north, up = position.position_covariance[::4] if known else (0, 0, 0)
        values |= {"lat": position.latitude, "lon": position.longitude}
        values["position_accuracy_m"] = _bound(max(east, north), SIGMAS_95_PLANE)
        # NavSatFix's altitude is ellipsoidal, and would be tens of metres off over any other DEM.
        if datum is Datum.ELLIPSOID and not math.isnan(position.altitude):
            values |= {
                "altitude_m": position.altitude,
                "height_accuracy_m": _bound(up, SIGMAS_95_LINE),
            }
    # -1 in the covariance's first element marks an orientation that is not filled in.
    if attitude is not None and attitude.orientation_covariance[0] != -1:
        values |= zip(
            ("yaw_deg", "pitch_deg", "roll_deg"),
            _angles_deg(attitude.orientation) or (),
            strict=False,
        )
        roll, pitch, yaw = attitude.orientation_covariance[::4]
        values["yaw_accuracy_deg"] = _bound(yaw, math.degrees(SIGMAS_95_LINE), most=180)
        values["tilt_accuracy_deg"] = _bound(
            max(roll, pitch), math.degrees(SIGMAS_95_LINE), most=90
        )
    return Telemetry(**values)


def navsat_message(
    header: Header,
    lat: float | None,
    lon: float | None,
    covariance_m2: tuple[float, float, float] | None = None,
) -> NavSatFix:
    """A place, or "no fix" without one. Its altitude is NaN, which means unknown."""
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
    """The attitude of a camera with Telemetry's angles."""
    enu_from_flu = rotation_from_angles(yaw_deg, pitch_deg, roll_deg) @ _FLU_FROM_OPTICAL.T
    turn = cv2.Rodrigues(enu_from_flu)[0].ravel()
    half = float(np.linalg.norm(turn)) / 2
    x, y, z = map(float, turn / 2 * np.sinc(half / math.pi))
    return Imu(header=header, orientation=Quaternion(x=x, y=y, z=z, w=math.cos(half)))


def _bound(variance: float, sigmas: float, most: float = 10_000) -> float | None:
    """A variance of 0 is unknown, and drivers use huge ones to say "very poor"."""
    return min(sigmas * math.sqrt(variance), most) if variance > 0 else None


def _angles_deg(q: Quaternion) -> tuple[float, float, float] | None:
    length = math.hypot(q.x, q.y, q.z, q.w)
    if math.isnan(length):
        return None
    if abs(length - 1) > 0.1:
        raise InputError(f"the attitude is no rotation: its quaternion has length {length:g}")
    sine = math.hypot(q.x, q.y, q.z)
    turn = np.array([q.x, q.y, q.z]) * (2 * math.atan2(sine, q.w) / sine if sine else 0.0)
    return angles_from_rotation(rotation_from_vector(turn) @ _FLU_FROM_OPTICAL)
