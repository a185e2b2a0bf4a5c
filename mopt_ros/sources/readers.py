"""Converts each source's messages to samples. Only this module knows the sources' conventions."""

from __future__ import annotations

import math
from typing import Any

from scipy.spatial.transform import Rotation

from mopt_ros.geometry.uncertainty import SIGMAS_95_LINE, SIGMAS_95_PLANE
from mopt_ros.sources.sample import TelemetrySample

# REP 103 has forward-left-up axes in east-north-up. Both of these are half turns, as x, y, z, w.
_NED_FROM_ENU, _FLU_FROM_FRD = Rotation.from_quat([1, 1, 0, 0]), Rotation.from_quat([1, 0, 0, 0])

_NO_FIX = "no GNSS fix"
_STATUS_NO_FIX = -1  # -2, "unknown", is only what a publisher that sets no status sends
_COVARIANCE_UNKNOWN, _COVARIANCE_APPROXIMATED = 0, 1
_AIRSIM_2D_FIX = 2

# MAVLink's GIMBAL_DEVICE_FLAGS, and the error flags under which its attitude means nothing.
_ROLL_LOCK, _PITCH_LOCK, _YAW_LOCK, _YAW_IN_VEHICLE_FRAME, _YAW_IN_EARTH_FRAME = 4, 8, 16, 32, 64
_ENCODER_ERROR, _CALIBRATION_RUNNING = 8, 256

# Receivers and filters state their noise, and not the metres of slow bias that plain GNSS has.
# So an autopilot is believed only when it claims what takes RTK, or admits to being poor.
_RTK_SIGMA_M, _POOR_SIGMA_M = 0.1, 4.0
_ANTENNA_TO_CAMERA_M = 0.5


def ros_position(fix: Any) -> TelemetrySample:
    """A NavSatFix as sensor_msgs defines it."""
    sample = _navsat(fix)
    if sample.values and fix.position_covariance_type != _COVARIANCE_UNKNOWN:
        east, north, up = fix.position_covariance[::4]
        _set_accuracy(sample, "position_accuracy_m", max(east, north), SIGMAS_95_PLANE)
        _set_accuracy(sample, "height_accuracy_m", up, SIGMAS_95_LINE)
    return sample


def ros_attitude(imu: Any) -> TelemetrySample:
    """An Imu with its covariance."""
    sample = body_attitude(imu)
    if sample.attitudes:
        roll, pitch, yaw = imu.orientation_covariance[::4]
        _set_accuracy(sample, "yaw_accuracy_deg", yaw, math.degrees(SIGMAS_95_LINE))
        _set_accuracy(sample, "tilt_accuracy_deg", max(roll, pitch), math.degrees(SIGMAS_95_LINE))
    return sample


def body_attitude(imu: Any) -> TelemetrySample:
    """An Imu without its covariance, which in MAVROS is a fixed parameter."""
    sample, q = TelemetrySample(), imu.orientation
    if imu.orientation_covariance[0] == -1:
        sample.problem = "the Imu messages hold no orientation"
    elif sample.set_attitude("body", q.w, q.x, q.y, q.z):
        sample.attitudes["body"] = _NED_FROM_ENU * sample.attitudes["body"] * _FLU_FROM_FRD
    return sample


def ros_height(height: Any) -> TelemetrySample:
    """A Float64 of metres above take-off."""
    sample = TelemetrySample()
    sample.set_height("height_m", height.data)
    return sample


def mavros_position(fix: Any) -> TelemetrySample:
    """The fused position. Its covariance is the receiver's, or a guess from the DOP."""
    sample = _navsat(fix)
    if sample.values and fix.position_covariance_type > _COVARIANCE_APPROXIMATED:
        east, north, up = fix.position_covariance[::4]
        _set_gnss_accuracy(sample, math.sqrt(max(east, north, 0)), math.sqrt(max(up, 0)))
    return sample


def mavros_gimbal(status: Any) -> TelemetrySample:
    """GimbalDeviceAttitudeStatus, whose quaternion MAVROS does not convert to ENU."""
    q = status.q
    return _gimbal((q.w, q.x, q.y, q.z), status.flags, status.failure_flags)


def px4_position(position: Any) -> TelemetrySample:
    """VehicleGlobalPosition. Older versions have no flags, and publish only valid positions."""
    sample = TelemetrySample()
    if not getattr(position, "lat_lon_valid", True):
        sample.problem = _NO_FIX
    elif sample.set_position(position.lat, position.lon):
        _set_gnss_accuracy(sample, position.eph, position.epv)
    if getattr(position, "alt_valid", True):
        sample.set_height("sea_level_m", position.alt)
        if math.isfinite(position.alt_ellipsoid):
            sample.set_height("ellipsoid_m", position.alt_ellipsoid)
    return sample


def px4_attitude(attitude: Any) -> TelemetrySample:
    """VehicleAttitude."""
    sample = TelemetrySample()
    sample.set_attitude("body", *attitude.q)
    return sample


def px4_height(local: Any) -> TelemetrySample:
    """VehicleLocalPosition, whose origin is where the estimator started."""
    sample = TelemetrySample()
    if local.z_valid:
        sample.set_height("height_m", -local.z)
    else:
        sample.problem = "the autopilot has no valid height"
    return sample


def px4_home(home: Any) -> TelemetrySample:
    """HomePosition. One that was set by hand need not lie on the ground."""
    sample = TelemetrySample()
    if home.valid_alt and not home.manual_home:
        sample.set_height("takeoff_sea_level_m", home.alt)
    return sample


def px4_gimbal(status: Any) -> TelemetrySample:
    """GimbalDeviceAttitudeStatus."""
    return _gimbal(status.q, status.device_flags, status.failure_flags)


def gazebo_position(fix: Any, takeoff_altitude_m: float) -> TelemetrySample:
    """A NavSatFix. A simulated world has no geoid, so only its height above take-off is used."""
    sample = TelemetrySample()
    if fix.status.status == _STATUS_NO_FIX:
        sample.problem = _NO_FIX
    else:
        sample.set_height("height_m", fix.altitude - takeoff_altitude_m)
        sample.set_position(fix.latitude, fix.longitude)
    return sample


def airsim_position(fix: Any) -> TelemetrySample:
    """`global_gps`, whose status is not set, or a GPS sensor, which has AirSim's own codes.

    Both can say 0. Only the sensor's messages have a `frame_id`.
    """
    sample = TelemetrySample()
    if fix.header.frame_id and fix.status.status < _AIRSIM_2D_FIX:
        sample.problem = _NO_FIX
    else:
        sample.set_position(fix.latitude, fix.longitude)
    return sample


def airsim_odometry(odometry: Any) -> TelemetrySample:
    """Odometry in north-east-down, from where the vehicle started."""
    sample, pose = TelemetrySample(), odometry.pose.pose
    if odometry.child_frame_id.endswith("_enu"):
        sample.problem = "the wrapper sends ENU odometry: leave its world_frame_id at world_ned"
        return sample
    q = pose.orientation
    sample.set_height("height_m", -pose.position.z)
    sample.set_attitude("body", q.w, q.x, q.y, q.z)
    return sample


def _navsat(fix: Any) -> TelemetrySample:
    sample = TelemetrySample()
    if fix.status.status == _STATUS_NO_FIX:
        sample.problem = _NO_FIX
    # NaN is the proper way to give no altitude, and exactly 0 the usual one.
    elif sample.set_position(fix.latitude, fix.longitude) and abs(fix.altitude) > 0:
        sample.set_height("ellipsoid_m", fix.altitude)
    return sample


def _gimbal(wxyz: Any, flags: int, failure_flags: int) -> TelemetrySample:
    sample = TelemetrySample()
    if failure_flags & _ENCODER_ERROR:
        sample.problem = "the gimbal reports an encoder error"
    elif failure_flags & _CALIBRATION_RUNNING:
        sample.problem = "the gimbal is calibrating"
    else:
        named = flags & (_YAW_IN_VEHICLE_FRAME | _YAW_IN_EARTH_FRAME)
        from_north = flags & (_YAW_IN_EARTH_FRAME if named else _YAW_LOCK)
        sample.set_attitude("from_north" if from_north else "from_heading", *wxyz)
        # PX4's servo output sends angles from the body as locked, and names no frame. Until 2026,
        # its Gazebo gimbal sent angles from north with no lock, and no frame or the vehicle's.
        is_level = flags & (_ROLL_LOCK | _PITCH_LOCK)
        sample.doubts_yaw_frame = not (named if from_north else is_level)
    return sample


def _set_accuracy(sample: TelemetrySample, name: str, variance: float, sigmas: float) -> None:
    """Stores a 95% bound. A variance of 0 is unknown, and a huge one means "very poor"."""
    if variance > 0:
        sample.values[name] = sigmas * math.sqrt(min(variance, 1e12))


def _set_gnss_accuracy(
    sample: TelemetrySample, horizontal_sigma_m: float, vertical_sigma_m: float
) -> None:
    for name, sigma_m, sigmas in (
        ("position_accuracy_m", float(horizontal_sigma_m), SIGMAS_95_PLANE),
        ("height_accuracy_m", float(vertical_sigma_m), SIGMAS_95_LINE),
    ):
        if 0 < sigma_m <= _RTK_SIGMA_M or sigma_m >= _POOR_SIGMA_M:
            _set_accuracy(
                sample, name, sigma_m * sigma_m + (_ANTENNA_TO_CAMERA_M / sigmas) ** 2, sigmas
            )
