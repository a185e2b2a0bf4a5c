"""Unit quaternions as w, x, y, z in plain floats, which for one rotation is faster than arrays.

Inside this package every attitude takes forward-right-down axes to north-east-down.
"""

from __future__ import annotations

import math

from mopt_ros.geometry.pose import ENU_FROM_NED, FRD_FROM_OPTICAL, angles_from_rotation

Turn = tuple[float, float, float, float]

_NED_FROM_ENU: Turn = (0, math.sqrt(0.5), math.sqrt(0.5), 0)
_FLU_FROM_FRD: Turn = (0, 1, 0, 0)


def unit(w: float, x: float, y: float, z: float) -> Turn | None:
    """None for what is no rotation, such as NaN or all zeros."""
    length = math.hypot(w, x, y, z)
    if not abs(length - 1) <= 0.1:
        return None
    return float(w) / length, float(x) / length, float(y) / length, float(z) / length


def product(a: Turn, b: Turn) -> Turn:
    """`b`, and then `a`."""
    return (
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
        a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
    )


def from_ros(enu_from_flu: Turn) -> Turn:
    """From REP 103's forward-left-up axes in east-north-up."""
    return product(product(_NED_FROM_ENU, enu_from_flu), _FLU_FROM_FRD)


def from_angles(yaw_deg: float, pitch_deg: float = 0, roll_deg: float = 0) -> Turn:
    """From Z-Y-X angles."""
    z, y, x = (math.radians(angle) / 2 for angle in (yaw_deg, pitch_deg, roll_deg))
    level = product((math.cos(z), 0, 0, math.sin(z)), (math.cos(y), 0, math.sin(y), 0))
    return product(level, (math.cos(x), math.sin(x), 0, 0))


def angles_deg(turn: Turn) -> tuple[float, float, float]:
    """Yaw, pitch and roll as Telemetry has them."""
    w, x, y, z = turn
    ned_from_frd = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    return angles_from_rotation(ENU_FROM_NED @ ned_from_frd @ FRD_FROM_OPTICAL)


def apart_deg(a: Turn, b: Turn) -> float:
    """The angle of the shortest turn from one to the other."""
    return math.degrees(2 * math.acos(min(abs(_dot(a, b)), 1)))


def slerp(a: Turn, b: Turn, share: float) -> Turn:
    """That share of the shortest way from `a` to `b`."""
    half = math.radians(apart_deg(a, b)) / 2
    if half < 1e-6:
        return a
    of_a = math.sin((1 - share) * half) / math.sin(half)
    of_b = math.sin(share * half) / math.copysign(math.sin(half), _dot(a, b))
    w, x, y, z = (of_a * p + of_b * q for p, q in zip(a, b, strict=True))
    return w, x, y, z


def _dot(a: Turn, b: Turn) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]
