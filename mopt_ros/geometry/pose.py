"""Where a camera is and how it is turned, in a local east-north-up frame."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from mopt_ros.core.arrays import Array

ENU_FROM_NED = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]])
FRD_FROM_OPTICAL = np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]])


def rotation_from_vector(vector: Array | tuple[float, float, float]) -> Array:
    """The matrix of a right-handed turn about `vector` by its length in radians."""
    return cv2.Rodrigues(np.asarray(vector, np.float64))[0]


def rotation_from_angles(yaw_deg: float, pitch_deg: float, roll_deg: float) -> Array:
    """`enu_from_optical` for a camera's Z-Y-X angles against north-east-down.

    Yaw runs clockwise from north, and a pitch of -90 looks straight down with the top of the
    picture towards the yaw.
    """
    yaw, pitch, roll = np.radians([yaw_deg, pitch_deg, roll_deg])
    ned_from_frd = (
        rotation_from_vector((0, 0, yaw))
        @ rotation_from_vector((0, pitch, 0))
        @ rotation_from_vector((roll, 0, 0))
    )
    enu_from_optical: Array = ENU_FROM_NED @ ned_from_frd @ FRD_FROM_OPTICAL
    return enu_from_optical


def angles_from_rotation(enu_from_optical: Array) -> tuple[float, float, float]:
    """Yaw, pitch and roll in degrees that give this rotation back, straight down included."""
    m = ENU_FROM_NED @ enu_from_optical @ FRD_FROM_OPTICAL.T
    level = math.hypot(m[0, 0], m[1, 0])
    pitch = math.atan2(-m[2, 0], level)
    if level < 1e-6:
        yaw, roll = math.atan2(-m[0, 1], m[1, 1]), 0.0
    else:
        yaw, roll = math.atan2(m[1, 0], m[0, 0]), math.atan2(m[2, 1], m[2, 2])
    return math.degrees(yaw) % 360, math.degrees(pitch), math.degrees(roll)


@dataclass(frozen=True, eq=False)
class Pose:
    """A camera's position (east, north, up in metres) and its 3x3 rotation."""

    position_m: Array
    enu_from_optical: Array

    def world_to_optical(self, points_m: Array) -> Array:
        """(..., 3) points of the local frame, as the camera sees them."""
        points: Array = (points_m - self.position_m) @ self.enu_from_optical
        return points

    def moved(self, step: Array) -> Pose:
        """Shifted by `step[:3]` metres, and turned about world axes by `step[3:6]` radians."""
        return Pose(
            self.position_m + step[:3], rotation_from_vector(step[3:6]) @ self.enu_from_optical
        )
