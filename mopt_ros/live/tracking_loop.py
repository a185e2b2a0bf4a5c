"""Follows the objects at camera rate on one thread, and matches frames to the map on another."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from mopt_ros.core.arrays import Array
from mopt_ros.errors import InputError, MapError
from mopt_ros.live.latest_worker import LatestWorker
from mopt_ros.locate import Position, Unmatched, camera_position
from mopt_ros.sources.capture import Capture
from mopt_ros.track import Tracker, Update
from mopt_ros.track.schedule import MatchSchedule
from mopt_ros.track.target import Target
from mopt_ros.track.tracker import TrackedFrame

# A search far afield takes seconds, so while nothing matches it gets only this share of the time.
_SEARCH_SHARE = 0.2
_RECENT = 60


class TrackingListener(Protocol):
    """Receives the loop's results, on the loop's threads."""

    def tracked(self, capture: Capture, seen: TrackedFrame, updates: list[Update]) -> None:
        """A frame has been looked at."""

    def matched(self, capture: Capture, camera: Position) -> None:
        """A frame has been matched to the map."""


@dataclass(frozen=True, eq=False)
class _Sample:
    capture: Capture
    seen: TrackedFrame
    standing: list[tuple[Target, Array]]


class TrackingLoop:
    """The two threads. Matching halves its rate while prompts are pending, as they match too."""

    def __init__(
        self, tracker: Tracker, listener: TrackingListener, has_prompts: Callable[[], bool]
    ) -> None:
        self.latest: TrackedFrame | None = None
        self.unmatched = ""
        """Why the last frame that was tried did not match the map."""
        self.unusable = ""
        """Why the last frame could not be looked at."""
        self._tracker, self._listener, self._has_prompts = tracker, listener, has_prompts
        self._offered = 0
        self._taken: deque[tuple[int, float]] = deque(maxlen=_RECENT)
        self._schedule = MatchSchedule()
        self._next_search = self._next_match = 0.0
        self._tracking_worker = LatestWorker("follow", self._follow)
        self._matching_worker = LatestWorker("match", self._match)

    def offer(self, capture: Capture) -> None:
        """The camera's newest frame."""
        self._offered += 1
        self._tracking_worker.offer((self._offered, time.monotonic(), capture))

    def close(self) -> None:
        """Waits for the frames in hand."""
        self._tracking_worker.close()
        self._matching_worker.close()

    @property
    def failure(self) -> str:
        """An internal error that costs frames."""
        return self._tracking_worker.failure or self._matching_worker.failure

    def pace(self) -> tuple[float, float]:
        """The share of recent frames that were looked at, and their median delay in seconds."""
        taken = list(self._taken)
        if len(taken) < _RECENT // 4:
            return 1.0, 0.0
        delays_s = sorted(delay_s for _, delay_s in taken)
        return len(taken) / (taken[-1][0] - taken[0][0] + 1), delays_s[len(taken) // 2]

    def _follow(self, item: tuple[int, float, Capture]) -> None:
        number, offered, capture = item
        try:
            seen = self._tracker.take(capture.time_s, capture.decode())
        except (InputError, MapError) as error:
            self.unusable = str(error)
            return
        self.latest, self.unusable = seen, ""
        self._listener.tracked(capture, seen, self._tracker.see(seen))
        now = time.monotonic()
        self._taken.append((number, now - offered))
        is_free = (
            self._matching_worker.is_idle and now >= self._next_match and seen.frozen_s is None
        )
        if is_free and self._schedule.take_turn(capture.time_s, 2 if self._has_prompts() else 1):
            self._matching_worker.offer(_Sample(capture, seen, self._tracker.standing(seen)))

    def _match(self, sample: _Sample) -> None:
        started = time.monotonic()
        # A pending prompt brings its own search.
        is_due = started >= self._next_search and not self._has_prompts()
        thorough = is_due and self._tracker.is_astray(sample.seen)
        try:
            registered = self._tracker.register(sample.seen, thorough=thorough)
            if isinstance(registered.match, Unmatched):
                self.unmatched = registered.match.reason
                spent_s = time.monotonic() - started
                if thorough:
                    self._next_search = started + spent_s / _SEARCH_SHARE
                else:
                    self._next_match = started + 2 * spent_s
            else:
                self.unmatched = ""
                camera = camera_position(registered.match.alignment, registered.map_covariance)
                self._listener.matched(sample.capture, camera)
            self._tracker.improve(registered, sample.standing)
        except MapError as error:
            self.unmatched = str(error)
