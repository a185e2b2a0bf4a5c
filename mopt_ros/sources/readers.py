"""Each source's messages to Readings: the one place where its conventions are known."""

from __future__ import annotations

import math
from typing import Any

from mopt_ros.geometry.uncertainty import SIGMAS_95_LINE, SIGMAS_95_PLANE
from mopt_ros.sources import turns
from mopt_ros.sources.reading import Reading

_NO_FIX = "no GNSS fix"
_STATUS_NO_FIX = -1  # -2, "unknown", is only what a publisher that sets no status sends
_COVARIANCE_UNKNOWN, _COVARIANCE_APPROXIMATED = 0, 1
_AIRSIM_2D_FIX = 2

# MAVLink's GIMBAL_DEVICE_FLAGS, and the error flags under which its attitude means nothing.
_YAW_LOCK, _YAW_IN_VEHICLE_FRAME, _YAW_IN_EARTH_FRAME = 16, 32, 64
_ENCODER_ERROR, _CALIBRATION_RUNNING = 8, 256

# Receivers and filters state their noise, and not the metres of slow bias that plain GNSS has.
# So an autopilot is believed only when it claims what takes RTK, or admits to being poor.
_RTK_SIGMA_M, _POOR_SIGMA_M = 0.1, 4.0
_ANTENNA_TO_CAMERA_M = 0.5


def ros_position(fix: Any) -> Reading:
    """A NavSatFix as sensor_msgs defines it."""
    reading = _navsat(fix)
    if reading.numbers and fix.position_covariance_type != _COVARIANCE_UNKNOWN:
        east, north, up = fix.position_covariance[::4]
        _state(reading, "position_accuracy_m", max(east, north), SIGMAS_95_PLANE)
        _state(reading, "height_accuracy_m", up, SIGMAS_95_LINE)
    return reading


def ros_attitude(imu: Any) -> Reading:
    """An Imu with its covariance."""
    reading = body_attitude(imu)
    if reading.turns:
        roll, pitch, yaw = imu.orientation_covariance[::4]
        _state(reading, "yaw_accuracy_deg", yaw, math.degrees(SIGMAS_95_LINE))
        _state(reading, "tilt_accuracy_deg", max(roll, pitch), math.degrees(SIGMAS_95_LINE))
    return reading


def body_attitude(imu: Any) -> Reading:
    """An Imu without its covariance, which in MAVROS is a fixed parameter."""
    reading, q = Reading(), imu.orientation
    if imu.orientation_covariance[0] == -1:
        reading.problem = "the Imu messages hold no orientation"
    elif reading.set_turn("body", q.w, q.x, q.y, q.z):
        reading.turns["body"] = turns.from_ros(reading.turns["body"])
    return reading


def ros_height(height: Any) -> Reading:
    """A Float64 of metres above take-off."""
    reading = Reading()
    reading.set_height("height_m", height.data)
    return reading


def mavros_position(fix: Any) -> Reading:
    """The fused position. Its covariance is the receiver's, or a guess from the DOP."""
    reading = _navsat(fix)
    if reading.numbers and fix.position_covariance_type > _COVARIANCE_APPROXIMATED:
        east, north, up = fix.position_covariance[::4]
        _state_warily(reading, math.sqrt(max(east, north, 0)), math.sqrt(max(up, 0)))
    return reading


def mavros_gimbal(status: Any) -> Reading:
    """MAVROS passes the quaternion on as MAVLink has it, with no conversion to ENU."""
    q = status.q
    return _gimbal((q.w, q.x, q.y, q.z), status.flags, status.failure_flags)


def px4_position(position: Any) -> Reading:
    """VehicleGlobalPosition. Older versions have no flags, and publish only valid positions."""
    reading = Reading()
    if not getattr(position, "lat_lon_valid", True):
        reading.problem = _NO_FIX
    elif reading.set_place(position.lat, position.lon):
        _state_warily(reading, position.eph, position.epv)
    if getattr(position, "alt_valid", True):
        reading.set_height("sea_level_m", position.alt)
        if math.isfinite(position.alt_ellipsoid):
            reading.set_height("ellipsoid_m", position.alt_ellipsoid)
    return reading


def px4_attitude(attitude: Any) -> Reading:
    """VehicleAttitude."""
    reading = Reading()
    reading.set_turn("body", *attitude.q)
    return reading


def px4_height(local: Any) -> Reading:
    """VehicleLocalPosition, whose origin is where the estimator started."""
    reading = Reading()
    if local.z_valid:
        reading.set_height("height_m", -local.z)
    else:
        reading.problem = "the autopilot has no valid height"
    return reading


def px4_home(home: Any) -> Reading:
    """HomePosition. One that was set by hand need not lie on the ground."""
    reading = Reading()
    if home.valid_alt and not home.manual_home:
        reading.set_height("takeoff_sea_level_m", home.alt)
    return reading


def px4_gimbal(status: Any) -> Reading:
    """GimbalDeviceAttitudeStatus."""
    return _gimbal(status.q, status.device_flags, status.failure_flags)


def gazebo_position(fix: Any, takeoff_altitude_m: float) -> Reading:
    """A simulated world has no geoid, so only the difference of two altitudes is used."""
    reading = Reading()
    if fix.status.status == _STATUS_NO_FIX:
        reading.problem = _NO_FIX
    else:
        reading.set_height("height_m", fix.altitude - takeoff_altitude_m)
        reading.set_place(fix.latitude, fix.longitude)
    return reading


def airsim_position(fix: Any) -> Reading:
    """`global_gps`, whose status is not set, or a GPS sensor, which has AirSim's own codes.

    Both can say 0. Only the sensor's messages have a `frame_id`.
    """
    reading = Reading()
    if fix.header.frame_id and fix.status.status < _AIRSIM_2D_FIX:
        reading.problem = _NO_FIX
    else:
        reading.set_place(fix.latitude, fix.longitude)
    return reading


def airsim_odometry(odometry: Any) -> Reading:
    """North-east-down from where the vehicle started."""
    reading, pose = Reading(), odometry.pose.pose
    if odometry.child_frame_id.endswith("_enu"):
        reading.problem = "the wrapper sends ENU odometry: leave its world_frame_id at world_ned"
        return reading
    q = pose.orientation
    reading.set_height("height_m", -pose.position.z)
    reading.set_turn("body", q.w, q.x, q.y, q.z)
    return reading


def _navsat(fix: Any) -> Reading:
    reading = Reading()
    if fix.status.status == _STATUS_NO_FIX:
        reading.problem = _NO_FIX
    # NaN is the proper way to give no altitude, and exactly 0 the usual one.
    elif reading.set_place(fix.latitude, fix.longitude) and abs(fix.altitude) > 0:
        reading.set_height("ellipsoid_m", fix.altitude)
    return reading


def _gimbal(wxyz: Any, flags: int, failure_flags: int) -> Reading:
    reading = Reading()
    if failure_flags & _ENCODER_ERROR:
        reading.problem = "the gimbal reports an encoder error"
    elif failure_flags & _CALIBRATION_RUNNING:
        reading.problem = "the gimbal is calibrating"
    else:
        named = flags & (_YAW_IN_VEHICLE_FRAME | _YAW_IN_EARTH_FRAME)
        from_north = flags & (_YAW_IN_EARTH_FRAME if named else _YAW_LOCK)
        reading.set_turn("from_north" if from_north else "from_heading", *wxyz)
    return reading


def _state(reading: Reading, name: str, variance: float, sigmas: float) -> None:
    """A variance of 0 is unknown, and drivers use huge ones to say "very poor"."""
    if variance > 0:
        reading.numbers[name] = sigmas * math.sqrt(min(variance, 1e12))


def _state_warily(reading: Reading, level_sigma_m: float, up_sigma_m: float) -> None:
    for name, sigma_m, sigmas in (
        ("position_accuracy_m", float(level_sigma_m), SIGMAS_95_PLANE),
        ("height_accuracy_m", float(up_sigma_m), SIGMAS_95_LINE),
    ):
        if 0 < sigma_m <= _RTK_SIGMA_M or sigma_m >= _POOR_SIGMA_M:
            _state(reading, name, sigma_m * sigma_m + (_ANTENNA_TO_CAMERA_M / sigmas) ** 2, sigmas)
