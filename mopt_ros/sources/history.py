"""The recent telemetry and calibrations, and what they say of one frame's moment."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from mopt_ros.errors import InputError
from mopt_ros.geometry.camera import Camera
from mopt_ros.sources.camera_info import camera_from_message
from mopt_ros.sources.inputs import Input, inputs_of
from mopt_ros.sources.reading import Reading, between
from mopt_ros.sources.settings import SourceSettings
from mopt_ros.sources.stream import MessageQueue, Timestamps

# A calibration and a home position hold until the next one, however long that takes.
_LASTING = ("camera_info", "home")
_WITH_FRAME_S = 0.02  # a CameraInfo that follows an image so closely belongs to it


@dataclass(frozen=True)
class SensorSnapshot:
    """All inputs at one frame's time."""

    camera: Camera | str | None
    """Or why the CameraInfo is unusable, or None if there was none."""
    readings: tuple[Reading, ...]
    stale: tuple[str, ...]
    """The inputs that have been heard, but not near this time."""


class SensorHistory:
    """Not for several threads at once: the Recorder guards it."""

    def __init__(self, settings: SourceSettings) -> None:
        self._timeout_s = settings.telemetry_timeout_s
        self._streams: dict[str, MessageQueue[Any]] = {
            each.role: MessageQueue() for each in inputs_of(settings) if each.role != "image"
        }
        self._restarted_s: dict[str, float] = {}

    @staticmethod
    def read(source: Input, message: Any) -> Reading | Camera | str:
        """The value to keep of a message."""
        if source.read:
            return source.read(message)
        try:
            return camera_from_message(message)
        except InputError as error:
            return str(error)

    def jumps_back(self, role: str, times: Timestamps) -> bool:
        """Whether this input's clock has been reset."""
        kept = self._streams[role].times
        return bool(kept) and times.jumps_back_from(kept[-1])

    def add(self, role: str, times: Timestamps, value: Reading | Camera | str) -> None:
        """After a jump back, the input starts afresh."""
        if self.jumps_back(role, times):
            self._streams[role].keep_last(0)
            self._restarted_s[role] = times.arrival_s
        self._streams[role].add(times, value)

    def restart(self, arrival_s: float) -> None:
        """The camera's time has jumped back: forget every input that has not just done so too."""
        for role, stream in self._streams.items():
            if abs(arrival_s - self._restarted_s.pop(role, -math.inf)) > self._timeout_s:
                stream.keep_last(role in _LASTING)

    def latest_camera(self) -> Camera | str | None:
        """What the newest CameraInfo says."""
        cameras: list[Camera | str] = self._streams["camera_info"].values
        return cameras[-1] if cameras else None

    def at(self, frame: Timestamps) -> SensorSnapshot:
        """From what has arrived so far."""
        delays_s = {role: stream.delay_s(frame) for role, stream in self._streams.items()}
        # Pictures travel slowly. An input without the frame's clock is read at the arrival that
        # the quickest input with that clock had for the frame's stamp.
        quickest_s = min((each for each in delays_s.values() if each is not None), default=math.inf)
        if quickest_s < frame.delay_s:
            frame = Timestamps(frame.stamp_s, frame.stamp_s + quickest_s)
        camera, readings, stale = None, [], []
        for role, stream in self._streams.items():
            near = stream.around(frame, by_stamp=delays_s[role] is not None)
            if not near:
                continue
            if role == "camera_info":
                camera = _in_force(near)
            elif role in _LASTING:
                readings.append(_in_force(near))
            elif reading := between(near, self._timeout_s):
                readings.append(reading)
            else:
                stale.append(role)
        return SensorSnapshot(camera, tuple(readings), tuple(stale))

    def problems(self, now_s: float) -> dict[str, str]:
        """What is wrong with each input that is needed."""
        found = {}
        for role, stream in self._streams.items():
            if role == "home":
                continue
            if not stream.values:
                found[role] = "never heard"
            elif role == "camera_info":
                if isinstance(stream.values[-1], str):
                    found[role] = stream.values[-1]
            elif (silent_s := now_s - stream.times[-1].arrival_s) > self._timeout_s:
                found[role] = f"stale: last heard {silent_s:.1f} s ago"
            elif stream.values[-1].problem:
                found[role] = stream.values[-1].problem
        return found


def _in_force(near: list[tuple[float, Any]]) -> Any:
    """The last one before the frame, unless the next one came with the frame."""
    (before_s, before), (after_s, after) = near[0], near[-1]
    return after if after_s <= min(_WITH_FRAME_S, abs(before_s)) else before
