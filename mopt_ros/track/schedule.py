"""Which frames of a flight are matched to the map."""

from __future__ import annotations

import math

MATCH_PERIOD_S = 1.0
# A little early, so that frames a period apart are all matched whatever their rounding.
_SLACK = 0.95


class MatchSchedule:
    """One frame in each period of the frames' own clock, which may also jump backwards."""

    def __init__(self) -> None:
        self._matched_s = -math.inf

    def take_turn(self, time_s: float, periods: float = 1) -> bool:
        """Whether this frame is to be matched. If it is, the next period starts with it."""
        is_due = abs(time_s - self._matched_s) >= _SLACK * periods * MATCH_PERIOD_S
        self._matched_s = time_s if is_due else self._matched_s
        return is_due
