"""Keeps the recent messages, and finds those that belong to one frame."""

from __future__ import annotations

from bisect import insort
from collections import deque
from itertools import islice
from statistics import median
from threading import Lock
from typing import Any

from mopt_ros.errors import InputError
from mopt_ros.sources.capture import Capture
from mopt_ros.sources.history import SensorHistory
from mopt_ros.sources.inputs import inputs_of
from mopt_ros.sources.settings import SourceSettings
from mopt_ros.sources.stream import JUMP_S, MAX_DELAY_S, Timestamps, stamp_of

MAX_HELD = 8

_MAX_FRAMES = 20_000
_SAME_STAMP_S = 1e-4
_SAME_FRAME_S = 0.1  # a neighbour stands in for a frame that the viewer got and the agent lost
_CAMERA_SILENT_S = 2.0
# A camera is dead when this many of its frames are overdue, but is given a few seconds for a
# hiccup, and longer until its period is known.
_OVERDUE_FRAMES, _DEAD_S, _SLOWEST_PERIOD_S = 3, 5.0, 10.0


class SensorBuffer:
    """A thread-safe buffer of recent frames and telemetry, bounded in time, count and bytes."""

    def __init__(self, settings: SourceSettings) -> None:
        self.epoch = 0
        """Rises when the frames' time jumps back, which clears what is kept."""
        self._settings = settings
        self._inputs = {each.name: each for each in inputs_of(settings)}
        self._lock = Lock()
        self._history = SensorHistory(settings)
        self._frames: deque[Capture] = deque()
        self._unfrozen: deque[Capture] = deque()
        self._held: deque[Capture] = deque(maxlen=MAX_HELD)
        self._last: dict[str, Timestamps] = {}
        self._gaps_s: deque[float] = deque(maxlen=9)
        self._bytes = 0
        self._short_of_memory = False

    def add(self, name: str, message: Any, arrival_s: float) -> Capture | None:
        """Keep a message of the input with this name. Gives a Capture for a new, newest frame."""
        source = self._inputs[name]
        times = Timestamps(stamp_of(message) if source.stamped else 0.0, arrival_s)
        if source.role == "image":
            with self._lock:
                return self._add_frame(name, message, times)
        value = SensorHistory.read(source, message)
        with self._lock:
            self._freeze_telemetry(
                None if self._history.jumps_back(source.role, times) else arrival_s
            )
            self._history.add(source.role, times, value)
        return None

    def capture(self, stamp_s: float) -> Capture:
        """The frame with this stamp, or for 0 the newest; InputError if there is none."""
        with self._lock:
            return self._find(stamp_s)

    def check_alive(self, now_s: float) -> None:
        """InputError if the camera has stopped. `now_s` is on arrivals' clock, which may pause."""
        with self._lock:
            age_s = now_s - self._find(0).first_arrival_s
            if age_s > max(_DEAD_S, _OVERDUE_FRAMES * self._period_s(_SLOWEST_PERIOD_S)):
                raise InputError(f"the camera has stopped: its newest frame is {age_s:.0f} s old")

    def hold(self, stamp_s: float) -> None:
        """Keep this frame until MAX_HELD others have been held. Does nothing if it is gone."""
        with self._lock:
            try:
                frame = self._find(stamp_s)
            except InputError:
                return
            if frame in self._held:
                self._held.remove(frame)
            self._held.append(frame)

    def frame_ids(self) -> set[str]:
        """The `frame_id`s of the kept frames, which tell their cameras apart."""
        with self._lock:
            return {frame.header.frame_id for frame in self._frames}

    def problems(self, now_s: float) -> dict[str, str]:
        """What is wrong with each input that these settings need. `now_s` is on arrivals' clock."""
        with self._lock:
            found = self._history.problems(now_s)
            if problem := self._image_problem(now_s):
                found = {"image": problem, **found}
            if uncalibrated := next(
                (one.uncalibrated for one in self._newest() if one.uncalibrated), ""
            ):
                found.setdefault("camera_info", uncalibrated)
        if self._settings.source != "ros" and not self._settings.mount_deg():
            advice = "for a fixed camera, set mount"
            if "gimbal" not in self._inputs:
                found.setdefault("attitude", f"the camera's attitude is unknown: {advice}")
            elif found.get("gimbal") == "never heard":
                found["gimbal"] += f"; {advice}"
        return found

    def _image_problem(self, now_s: float) -> str:
        if not self._frames:
            return "never heard"
        silent_s = now_s - self._frames[-1].first_arrival_s
        if silent_s > max(_CAMERA_SILENT_S, _OVERDUE_FRAMES * self._period_s(0)):
            return f"stale: last heard {silent_s:.1f} s ago"
        return next((one.problem for one in self._newest() if one.problem), "")

    def _newest(self) -> list[Capture]:
        """Two frames, newest first, since the newest may not have been decoded yet."""
        return list(islice(reversed(self._frames), 2))

    def _period_s(self, unknown_s: float) -> float:
        """The camera's usual time between frames."""
        return median(self._gaps_s) if len(self._gaps_s) >= 3 else unknown_s

    def _add_frame(self, name: str, message: Any, times: Timestamps) -> Capture | None:
        frame = Capture(message, times, self._settings, self._history, self._lock)
        last = self._last.get(name)
        if last and not last.stamp_s and frame.stamp_s >= max(last.arrival_s - JUMP_S, 1e-9):
            # A simulator's first frame has the stamp 0, and its time simply runs on.
            self._clear_frames()
        elif (last and times.jumps_back_from(last)) or self._far_behind(frame):
            self._restart(times.arrival_s)
        repeated = self._is_duplicate(name, times)
        self._last[name] = times
        if repeated:
            return None
        if self._frames and frame.repeats(self._frames[-1]):
            frame.first_arrival_s = self._frames[-1].first_arrival_s
        elif self._frames:
            self._gaps_s.append(frame.arrival_s - self._frames[-1].arrival_s)
        insort(self._frames, frame, key=lambda kept: kept.time_s)
        self._unfrozen.append(frame)
        self._bytes += frame.size_bytes
        self._trim()
        self._freeze_telemetry(times.arrival_s)
        return frame if frame is self._frames[-1] else None

    def _far_behind(self, frame: Capture) -> bool:
        return bool(self._frames) and frame.time_s < self._frames[-1].time_s - MAX_DELAY_S

    def _is_duplicate(self, name: str, times: Timestamps) -> bool:
        """Whether the other image topic has brought this frame."""
        other = next((last for topic, last in self._last.items() if topic != name), None)
        if other is None:
            return False
        if not times.stamp_s:
            return name != "image" and times.arrival_s - other.arrival_s < _CAMERA_SILENT_S
        return any(kept.stamp_s == times.stamp_s for kept in reversed(self._frames))

    def _restart(self, arrival_s: float) -> None:
        self._clear_frames()
        self._history.restart(arrival_s)
        self.epoch += 1

    def _clear_frames(self) -> None:
        self._freeze_telemetry(None)
        for kept in (self._frames, self._held, self._last):
            kept.clear()
        self._bytes = 0

    def _freeze_telemetry(self, now_s: float | None) -> None:
        """Copies telemetry into older frames before the history drops it; into all for None."""
        while self._unfrozen and (
            now_s is None
            or now_s - self._unfrozen[0].arrival_s > MAX_DELAY_S
            or len(self._unfrozen) > len(self._frames)
        ):
            self._unfrozen.popleft().freeze_telemetry()

    def _trim(self) -> None:
        """Drops the oldest frames that exceed the limits, but never the newest."""
        while len(self._frames) > 1:
            old = self._frames[-1].time_s - self._frames[0].time_s > self._settings.keep_frames_s
            large = self._bytes > self._settings.keep_frames_mb * 1e6
            if not (old or large or len(self._frames) > _MAX_FRAMES):
                break
            self._short_of_memory = large and not old
            self._bytes -= self._frames.popleft().size_bytes

    def _find(self, stamp_s: float) -> Capture:
        if not self._frames:
            topics = (self._inputs[name].topic for name in ("image", "image/compressed"))
            raise InputError(f"no frame has arrived on the topics {' or '.join(topics)}")
        if not stamp_s:
            return self._frames[-1]
        for frame in self._held:
            if abs(frame.time_s - stamp_s) <= _SAME_STAMP_S:
                return frame
        frame = min(reversed(self._frames), key=lambda frame: abs(frame.time_s - stamp_s))
        if abs(frame.time_s - stamp_s) <= _SAME_FRAME_S:
            return frame
        early_s = self._frames[0].time_s - stamp_s
        if early_s > 0:
            advice = ", which fill keep_frames_mb" if self._short_of_memory else ""
            raise InputError(
                f"the prompt's stamp is {early_s:.1f} s older than the kept frames{advice}"
            )
        raise InputError(
            f"no frame has the prompt's stamp {stamp_s:.3f}: copy the frame's stamp, or leave it "
            "zero for the newest frame"
        )
