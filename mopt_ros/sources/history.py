"""The recent telemetry and CameraInfo, interpolated to a frame's time."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from mopt_ros.errors import InputError
from mopt_ros.geometry.camera import Camera
from mopt_ros.sources.camera_info import calibration_problem, camera_from_message
from mopt_ros.sources.inputs import Input, inputs_of
from mopt_ros.sources.sample import TelemetrySample, interpolate
from mopt_ros.sources.settings import SourceSettings
from mopt_ros.sources.stream import MessageQueue, Timestamps

# A calibration and a home position hold until the next one, however long that takes.
_LATCHED = ("camera_info", "home")
_WITH_FRAME_S = 0.02  # a CameraInfo that follows an image so closely belongs to it


@dataclass(frozen=True)
class SensorSnapshot:
    """All inputs at one frame's time."""

    camera: Camera | InputError | None
    """The camera model; why the CameraInfo is unusable; or None if none has arrived."""
    samples: tuple[TelemetrySample, ...]
    stale: tuple[str, ...]
    """The inputs that have been heard, but not near this time."""


class SensorHistory:
    """A message queue for each input but the image. Not thread-safe: SensorBuffer locks it."""

    def __init__(self, settings: SourceSettings) -> None:
        self._timeout_s = settings.telemetry_timeout_s
        self._queues: dict[str, MessageQueue[Any]] = {
            each.role: MessageQueue() for each in inputs_of(settings) if each.role != "image"
        }
        self._restarted_s: dict[str, float] = {}

    @staticmethod
    def read(source: Input, message: Any) -> TelemetrySample | Camera | InputError:
        """Converts a message to a sample, to a camera, or to why its CameraInfo is unusable."""
        if source.read:
            return source.read(message)
        try:
            return camera_from_message(message)
        except InputError as error:
            return type(error)(str(error))  # without its traceback, which holds the message

    def jumps_back(self, role: str, times: Timestamps) -> bool:
        """Whether this input's clock has been reset."""
        kept = self._queues[role].times
        return bool(kept) and times.jumps_back_from(kept[-1])

    def add(
        self, role: str, times: Timestamps, value: TelemetrySample | Camera | InputError
    ) -> None:
        """Appends a value, first clearing the input's queue if its clock has jumped back."""
        if self.jumps_back(role, times):
            self._queues[role].keep_last(0)
            self._restarted_s[role] = times.arrival_s
        self._queues[role].add(times, value)

    def restart(self, arrival_s: float) -> None:
        """After the camera's clock is reset, clears each input that has not just been reset too."""
        for role, queue in self._queues.items():
            if abs(arrival_s - self._restarted_s.pop(role, -math.inf)) > self._timeout_s:
                queue.keep_last(role in _LATCHED)

    def latest_camera(self) -> Camera | InputError | None:
        """The camera of the newest CameraInfo, as in SensorSnapshot."""
        cameras: list[Camera | InputError] = self._queues["camera_info"].values
        return cameras[-1] if cameras else None

    def at(self, frame: Timestamps) -> SensorSnapshot:
        """All inputs at a frame's time, from the messages that have arrived so far."""
        delays_s = {role: queue.delay_s(frame) for role, queue in self._queues.items()}
        # Pictures travel slowly. An input without the frame's clock is read at the arrival that
        # the quickest input with that clock had for the frame's stamp.
        quickest_s = min((each for each in delays_s.values() if each is not None), default=math.inf)
        if quickest_s < frame.delay_s:
            frame = Timestamps(frame.stamp_s, frame.stamp_s + quickest_s)
        camera, samples, stale = None, [], []
        for role, queue in self._queues.items():
            near = queue.around(frame, by_stamp=delays_s[role] is not None)
            if not near:
                continue
            if role == "camera_info":
                camera = _latched_value(near)
            elif role in _LATCHED:
                samples.append(_latched_value(near))
            elif sample := interpolate(near, self._timeout_s):
                samples.append(sample)
            else:
                stale.append(role)
        return SensorSnapshot(camera, tuple(samples), tuple(stale))

    def problems(self, now_s: float) -> dict[str, str]:
        """What is wrong with each input that is needed."""
        found = {}
        for role, queue in self._queues.items():
            if role == "home":
                continue
            if not queue.values:
                found[role] = "never heard"
            elif role == "camera_info":
                if isinstance(queue.values[-1], InputError):
                    found[role] = calibration_problem(queue.values[-1])
            elif (silent_s := now_s - queue.times[-1].arrival_s) > self._timeout_s:
                found[role] = f"stale: last heard {silent_s:.1f} s ago"
            elif queue.values[-1].problem:
                found[role] = queue.values[-1].problem
        return found


def _latched_value(near: list[tuple[float, Any]]) -> Any:
    """The last value before the frame, unless the next one came with the frame."""
    (before_s, before), (after_s, after) = near[0], near[-1]
    return after if after_s <= min(_WITH_FRAME_S, abs(before_s)) else before
