"""Finds the matched frames that are nearest in time to one of a batch."""

from __future__ import annotations

import bisect
from collections.abc import Mapping, Sequence

from mopt_ros.errors import InputError
from mopt_ros.files.flight import FrameTable
from mopt_ros.locate import RECENT_CHECKS, TelemetryCheck

# Frames with no time are taken to follow each other by this much, as they may be of other flights.
_UNTIMED_GAP_S = 60.0


def frame_times_s(frames: FrameTable, names: Sequence[str]) -> dict[str, float]:
    """Each frame's time; or, if any has none, times that stand for their order."""
    try:
        return {name: frames.time_s(name) for name in names}
    except InputError:
        return {name: index * _UNTIMED_GAP_S for index, name in enumerate(names)}


class Neighbours:
    """The telemetry checks of a batch's matched frames, in the order of time."""

    def __init__(self, times_s: Mapping[str, float], outcomes: Mapping[str, object]) -> None:
        self._times_s = times_s
        checks = ((time_s, outcomes.get(name)) for name, time_s in times_s.items())
        self._checks = sorted(
            ((time_s, one) for time_s, one in checks if isinstance(one, TelemetryCheck)),
            key=lambda each: each[0],
        )

    def of(self, name: str) -> list[tuple[float, TelemetryCheck]]:
        """The checks before and after a frame, each with its distance in seconds."""
        time_s = self._times_s[name]
        at = bisect.bisect(self._checks, time_s, key=lambda each: each[0])
        around = self._checks[max(at - RECENT_CHECKS, 0) : at + RECENT_CHECKS]
        return [(abs(checked_s - time_s), check) for checked_s, check in around]
