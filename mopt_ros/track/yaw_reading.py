"""Remembers which of a gimbal's two yaw readings a match has shown to be right.

A match near north cannot tell them apart, so recent matches alone would forget it on every lap.
"""

from __future__ import annotations

import math
from dataclasses import replace

from mopt_ros.locate import Frame, TelemetryCheck

# The match must lie within a compass's error of one reading, and well away from the other.
_RIGHT_DEG, _WRONG_DEG = 22.5, 45.0


class YawReading:
    """Undecided until a match decides, and then for the rest of the flight."""

    def __init__(self) -> None:
        self.is_other: bool | None = None
        """Whether `other_yaw_deg` is the right one."""

    def observe(self, check: TelemetryCheck) -> None:
        """Takes a frame's match."""
        telemetry = check.reported.telemetry
        if telemetry.yaw_deg is None or telemetry.other_yaw_deg is None:
            return
        turn = check.fitted.pose.enu_from_optical @ check.reported.view.pose.enu_from_optical.T
        clockwise_deg = math.degrees(math.atan2(turn[0, 1] - turn[1, 0], turn[0, 0] + turn[1, 1]))
        errors_deg = [
            abs(math.remainder(telemetry.yaw_deg + clockwise_deg - reading_deg, 360))
            for reading_deg in (telemetry.yaw_deg, telemetry.other_yaw_deg)
        ]
        if min(errors_deg) < _RIGHT_DEG and max(errors_deg) > _WRONG_DEG:
            self.is_other = errors_deg[1] < errors_deg[0]

    def resolved(self, frame: Frame) -> Frame:
        """The frame with the right reading alone, once that is known."""
        telemetry = frame.telemetry
        if self.is_other is None or telemetry.other_yaw_deg is None:
            return frame
        yaw_deg = telemetry.other_yaw_deg if self.is_other else telemetry.yaw_deg
        return replace(frame, telemetry=replace(telemetry, yaw_deg=yaw_deg, other_yaw_deg=None))
