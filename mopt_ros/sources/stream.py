"""The recent messages of one input, found by the time of a frame.

A message has two times: its stamp, on its sender's clock, and its arrival, on ours. Stamps are
compared only with stamps of the same clock, and arrivals only with arrivals.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar

T = TypeVar("T")

JUMP_S = 0.5
"""A step back of more than this is a clock that was reset, and not messages out of order."""

MAX_DELAY_S = 5.0
"""Two inputs whose delays differ by more than this are stamped by different clocks."""

_MAX_SAMPLES = 8192  # eight seconds at 1 kHz


def seconds(stamp: Any) -> float:
    """A builtin_interfaces/Time as one number; 0 means unstamped."""
    return float(stamp.sec + stamp.nanosec * 1e-9)


def stamp_of(message: Any) -> float:
    """A message's stamp in seconds, from its header or PX4's microseconds; 0 if unstamped."""
    if hasattr(message, "header"):
        return seconds(message.header.stamp)
    return float(getattr(message, "timestamp_sample", 0) or getattr(message, "timestamp", 0)) * 1e-6


class Timestamps(NamedTuple):
    """A message's stamp, or 0, and its arrival."""

    stamp_s: float
    arrival_s: float

    @property
    def delay_s(self) -> float:
        """The transport's delay plus the offset between the two clocks."""
        return self.arrival_s - self.stamp_s

    def jumps_back_from(self, last: Timestamps) -> bool:
        """Whether either clock was reset between the two messages."""
        return (
            self.arrival_s < last.arrival_s - JUMP_S
            or bool(self.stamp_s) != bool(last.stamp_s)
            or self.stamp_s < last.stamp_s - JUMP_S
        )


_STAMP: Callable[[Timestamps], float] = attrgetter("stamp_s")
_ARRIVAL: Callable[[Timestamps], float] = attrgetter("arrival_s")


class MessageQueue(Generic[T]):
    """A bounded queue of one input's values, sorted by both stamp and arrival."""

    def __init__(self) -> None:
        self.times: list[Timestamps] = []
        self.values: list[T] = []

    def add(self, times: Timestamps, value: T) -> None:
        """Appends a value, unless its stamp is older than the last one."""
        if self.times:
            last = self.times[-1]
            if times.stamp_s < last.stamp_s:
                return
            if times.arrival_s < last.arrival_s:
                times = Timestamps(times.stamp_s, last.arrival_s)
        self.times.append(times)
        self.values.append(value)
        if len(self.times) > _MAX_SAMPLES * 1.1:
            self.keep_last(_MAX_SAMPLES)

    def keep_last(self, count: int) -> None:
        """Drops all but the newest `count` values."""
        dropped = max(len(self.times) - count, 0)
        del self.times[:dropped], self.values[:dropped]

    def delay_s(self, frame: Timestamps) -> float | None:
        """This input's delay about the time of a frame; None unless one clock stamps both."""
        if not (self.times and frame.stamp_s and self.times[-1].stamp_s):
            return None
        same = self.times[bisect_right(self.times, frame.stamp_s, key=_STAMP) - 1]
        if same.stamp_s == frame.stamp_s:
            return same.delay_s
        # The least of several, as the first messages after a silence may have been held up.
        after = bisect_right(self.times, frame.arrival_s, key=_ARRIVAL)
        delay_s = min(times.delay_s for times in self.times[max(after - 2, 0) : after + 1])
        return delay_s if abs(delay_s - frame.delay_s) <= MAX_DELAY_S else None

    def around(self, frame: Timestamps, *, by_stamp: bool) -> list[tuple[float, T]]:
        """The values on each side of a frame, or the last or first two, each with its offset."""
        key = _STAMP if by_stamp else _ARRIVAL
        at_s = key(frame)
        first = max(min(bisect_right(self.times, at_s, key=key), len(self.times) - 1) - 1, 0)
        return [
            (key(self.times[index]) - at_s, self.values[index])
            for index in range(first, min(first + 2, len(self.times)))
        ]
