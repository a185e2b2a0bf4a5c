"""Whether a thing moves, by how it slips over the ground in the picture.

This owes nothing to telemetry or to the map, whose corrections would pass for motion.
"""

from __future__ import annotations

from collections import deque

import numpy as np

from mopt_ros.core.arrays import Array

_WINDOW_S, _PACE_S = 2.0, 0.4
_STIRRED_M = 1.0
# One leap may be a slip onto something like it, so a thing moves only once it has gone on twice.
_ONWARD_M, _ONWARD_STEPS = 0.15, 2
_LEAP_M = 2.5


class Motion:
    """`slack_m` is the doubt about the thing's height, whose parallax is no motion."""

    def __init__(self, time_s: float, parallax_per_m: Array, slack_m: float) -> None:
        self._slack_m = slack_m
        self._track = deque([(time_s, np.zeros(2), parallax_per_m)])
        self._settled = self._track[0]
        self._onward_m: list[Array] = []
        self.is_moving = False
        self.has_leapt = False
        """Whether it is well off its place, and may yet prove to be moving or mistaken."""
        self.velocity_m_s: Array = np.zeros(2)

    @property
    def has_strayed(self) -> bool:
        """Whether it has left the place where it was settled, however slowly."""
        (_, start_m, start_lean), (_, total_m, parallax_per_m) = self._settled, self._track[-1]
        allowed_m = _LEAP_M + self._slack_m * np.hypot(*(parallax_per_m - start_lean))
        return bool(np.hypot(*(total_m - start_m)) > allowed_m)

    def settle(self) -> None:
        """Its place is known, as of the last frame."""
        self._settled = self._track[-1]

    def add(self, time_s: float, slip_m: Array, parallax_per_m: Array, height_m: float) -> None:
        """Takes the slip since the frame before, of a point taken to be `height_m` up."""
        _, last_m, last_lean = self._track[-1]
        total_m = last_m + slip_m - height_m * (parallax_per_m - last_lean)
        self._track.append((time_s, total_m, parallax_per_m))
        while time_s - self._track[1][0] >= _WINDOW_S:
            self._track.popleft()
        start_s, start_m, start_lean = self._track[0]
        recent_s, recent_m, _ = next(
            (one for one in reversed(self._track) if time_s - one[0] >= _PACE_S), self._track[0]
        )
        self.velocity_m_s = (total_m - recent_m) / max(time_s - recent_s, 1e-3)
        still_m = _STIRRED_M + self._slack_m * float(np.hypot(*(parallax_per_m - start_lean)))
        moved_m = float(np.hypot(*(total_m - start_m)))
        way = (total_m - start_m) / max(moved_m, 1e-6)
        if self.is_moving:
            self.is_moving = moved_m > still_m / 2 or time_s - start_s < _WINDOW_S
        elif moved_m <= still_m:
            self._onward_m.clear()
        elif not self._onward_m or (total_m - self._onward_m[-1]) @ way > _ONWARD_M + moved_m / 20:
            self._onward_m.append(total_m)
            self.is_moving = len(self._onward_m) > _ONWARD_STEPS
        self.has_leapt = not self.is_moving and moved_m > max(still_m, _LEAP_M)
