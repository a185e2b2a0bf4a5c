"""Detects a frozen camera: the picture stays the same while the telemetry moves."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, replace

import cv2
import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.local_frame import distance_m
from mopt_ros.geometry.pose import rotation_from_angles
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.locate import Frame

_WIDTH_PX = 240
# Pictures are the same if they differ less than a shift by this much would make them. That bears a
# codec's noise, and never holds for blank ones, as of fog, which show no motion anyway.
_SAME_SHIFT_PX = 0.1
# Beyond the jitter of a hover, and within what a ray-cast's radius allows for.
_MOVED_M, _CLIMBED_M, _TURNED_RAD = 8.0, 5.0, math.radians(5)
_AIRBORNE_M = 2.0
# A picture is dated by the one before it, if that is this recent.
_DATED_S = 2.0
_KEPT_FREEZES = 8


@dataclass(eq=False)
class Still:
    """A run of frames with the same picture."""

    start_s: float
    end_s: float
    grey: Array
    telemetry: Telemetry
    """Of when the picture was taken; empty if it may have been frozen before its first frame."""
    reference: Telemetry
    """The first known of each value."""
    is_frozen: bool = False


class FreezeDetector:
    """Compares each frame with the first of its run. Not thread-safe."""

    def __init__(self) -> None:
        self._latest: Still | None = None
        self._freezes: deque[Still] = deque(maxlen=_KEPT_FREEZES)

    def take(self, time_s: float, frame: Frame) -> Still | None:
        """The next frame's run, if that is frozen."""
        grey, still, telemetry = _grey(frame), self._latest, frame.telemetry
        if still is None or not _is_same(still.grey, grey):
            is_dated = still is not None and time_s - still.end_s <= _DATED_S
            taken = telemetry if is_dated else Telemetry()
            self._latest = Still(time_s, time_s, grey, taken, telemetry)
            return None
        known = {name: value for name, value in vars(still.reference).items() if value is not None}
        still.end_s, still.reference = time_s, replace(telemetry, **known)
        if not still.is_frozen and _has_moved(still.reference, telemetry):
            still.is_frozen = True
            self._freezes.append(still)
        return still if still.is_frozen else None

    def recall(self, time_s: float, frame: Frame) -> Still | None:
        """As `take`, for a frame out of turn."""
        grey = _grey(frame)
        for still in filter(None, (self._latest, *self._freezes)):
            is_within = still.start_s <= time_s and _is_same(still.grey, grey)
            if is_within and (still.is_frozen or _has_moved(still.reference, frame.telemetry)):
                return still
        return None

    def was_frozen(self, time_s: float) -> bool:
        """Whether this time lies in a run that has turned out to be frozen."""
        return any(still.start_s <= time_s <= still.end_s for still in self._freezes)


def _grey(frame: Frame) -> Array:
    return cv2.cvtColor(frame.pyramid.at_least(_WIDTH_PX), cv2.COLOR_RGB2GRAY)


def _is_same(grey: Array, other: Array) -> bool:
    if grey.shape != other.shape:
        return False
    one_pixel = cv2.norm(grey[:, 1:], grey[:, :-1], cv2.NORM_L1)
    return cv2.norm(grey, other, cv2.NORM_L1) < _SAME_SHIFT_PX * one_pixel


def _has_moved(then: Telemetry, now: Telemetry) -> bool:
    """Whether the picture must have changed. On the ground, it is the GNSS that wanders."""
    if now.height_m is not None and then.height_m is not None:
        if max(abs(now.height_m), abs(then.height_m)) < _AIRBORNE_M:
            return False
        if abs(now.height_m - then.height_m) > _CLIMBED_M:
            return True
    if now.pitch_deg is not None and (now.yaw_deg is None) == (then.yaw_deg is None):
        first, last = (
            rotation_from_angles(one.yaw_deg or 0, one.pitch_deg or 0, one.roll_deg or 0)
            for one in (then, now)
        )
        if then.pitch_deg is not None and np.trace(first.T @ last) < 1 + 2 * math.cos(_TURNED_RAD):
            return True
    if then.lat is None or then.lon is None or now.lat is None or now.lon is None:
        return False
    return distance_m(then.lat, then.lon, now.lat, now.lon) > _MOVED_M
