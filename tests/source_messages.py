"""Messages as each source sends them. Those of MAVROS's and PX4's own packages are stand-ins."""

import math
from types import SimpleNamespace

import cv2
import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Quaternion
from nav_msgs.msg import Odometry
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu, NavSatFix, NavSatStatus
from std_msgs.msg import Header

from mopt_ros.sources.sensor_buffer import SensorBuffer
from mopt_ros.sources.settings import SourceSettings

GREY = np.full((64, 96, 3), 128, np.uint8)


def at(stamp_s, frame_id=""):
    sec, nanosec = divmod(round(stamp_s * 1e9), 10**9)
    return Header(stamp=Time(sec=sec, nanosec=nanosec), frame_id=frame_id)


def jpeg(picture=GREY, stamp_s=0):
    data = cv2.imencode(".jpg", picture[..., ::-1])[1].tobytes()
    return CompressedImage(header=at(stamp_s), format="jpeg", data=data)


def image(stamp_s, picture=GREY, encoding="rgb8", frame_id=""):
    height, width = picture.shape[:2]
    message = Image(
        header=at(stamp_s, frame_id), encoding=encoding, width=width, height=height, step=width * 3
    )
    message.data.frombytes(picture.tobytes())
    return message


def info(stamp_s=0, focal=100.0, width=96, height=64):
    k = [focal, 0.0, width / 2 - 0.5, 0.0, focal, height / 2 - 0.5, 0.0, 0.0, 1.0]
    return CameraInfo(header=at(stamp_s), width=width, height=height, k=k)


def navsat(stamp_s, lat=48, lon=11, altitude=math.nan, status=0, sigmas=None, kind=2):
    fix = NavSatFix(
        header=at(stamp_s), status=NavSatStatus(status=status),
        latitude=float(lat), longitude=float(lon), altitude=float(altitude),
    )  # fmt: skip
    if sigmas:
        fix.position_covariance[::4], fix.position_covariance_type = np.square(sigmas), kind
    return fix


def quaternion(xyzw):
    return Quaternion(**dict(zip("xyzw", map(float, xyzw), strict=True)))


def imu(stamp_s, xyzw, sigmas_deg=(0, 0, 0)):
    message = Imu(header=at(stamp_s), orientation=quaternion(xyzw))
    message.orientation_covariance[::4] = np.radians(sigmas_deg) ** 2
    return message


def mavros_gimbal(stamp_s, xyzw, flags, failure_flags=0):
    return SimpleNamespace(
        header=at(stamp_s), q=quaternion(xyzw), flags=flags, failure_flags=failure_flags
    )


def px4(stamp_s, **fields):
    return SimpleNamespace(timestamp=round(stamp_s * 1e6), **fields)


def px4_position(stamp_s, **changes):
    fields = {
        "lat": 48.0, "lon": 11.0, "alt": 600.0, "alt_ellipsoid": 646.0, "eph": 0.5, "epv": 0.8,
        "lat_lon_valid": True, "alt_valid": True,
    }  # fmt: skip
    return px4(stamp_s, **fields | changes)


def airsim_gps(stamp_s, lat, lon, altitude):
    """`global_gps`: the wrapper fills in nothing else."""
    return NavSatFix(header=at(stamp_s), latitude=lat, longitude=lon, altitude=altitude)


def airsim_odometry(stamp_s, down_m, xyzw, frame="odom_local_ned"):
    message = Odometry(header=at(stamp_s, "drone"), child_frame_id=f"drone/{frame}")
    message.pose.pose.position.z = float(down_m)
    message.pose.pose.orientation = quaternion(xyzw)
    return message


def recorder_of(**settings):
    sensors = SensorBuffer(SourceSettings(**settings))
    sensors.add("camera_info", info(), 0)
    return sensors


def told(messages, **settings):
    """The telemetry and the problems of a frame at 10 s that arrives with these messages."""
    sensors = recorder_of(**settings)
    for name, message in messages.items():
        sensors.add(name, message, 10)
    return sensors.add("image", image(10), 10).decode().telemetry, sensors.problems(10)
