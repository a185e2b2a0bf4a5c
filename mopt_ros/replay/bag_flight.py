"""A bag's frames with their telemetry, through the same SensorBuffer as in flight."""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from mopt_ros.errors import InputError
from mopt_ros.geometry.camera import Camera
from mopt_ros.replay.bag import Bag
from mopt_ros.replay.recording import RecordedFrame
from mopt_ros.replay.topics import choose_topics
from mopt_ros.sources.images import decode_image
from mopt_ros.sources.sensor_buffer import SensorBuffer
from mopt_ros.sources.settings import SourceSettings

_LOOK_AHEAD_S = 1.0  # so that the telemetry after a frame has arrived, too
_MAX_WAITING = 60


class BagFlight:
    """The Recording in a ROS 2 bag. `hfov_deg` takes the place of its CameraInfo."""

    def __init__(
        self,
        bag: Bag,
        settings: SourceSettings,
        topics: Mapping[str, str],
        hfov_deg: float | None = None,
    ) -> None:
        self._bag, self._hfov_deg = bag, hfov_deg
        if hfov_deg is not None:
            Camera.from_hfov(1, 1, hfov_deg)  # refuses a bad one before the work
            topics = {**topics, "camera_info": ""}
        self.inputs = choose_topics(bag.topics, settings, topics)
        if hfov_deg is None and all(each.role != "camera_info" for each in self.inputs.values()):
            raise InputError("the bag has no CameraInfo: give the field of view with --hfov")
        for topic in self.inputs:
            bag.register_type(bag.topics[topic])
        self.frame_count = bag.topics[next(iter(self.inputs))].count
        self._sensors = SensorBuffer(replace(settings, keep_frames_s=2 * _LOOK_AHEAD_S))
        self._count = 0
        self._problem_counts: Counter[str] = Counter()
        self._problems: dict[str, str] = {}

    def notes(self) -> list[str]:
        """The bag's damage, and each input that was missing or unusable at some frames."""
        return self._bag.notes() + [
            f"{role}, at {self._problem_counts[role]} of {self._count} frames: {problem}"
            for role, problem in self._problems.items()
            if role != "image"
        ]

    def frames(self) -> Iterator[RecordedFrame]:
        """Each frame, once the telemetry that follows it has been buffered."""
        waiting: deque[tuple[float, RecordedFrame]] = deque()
        for arrival_s, new in self._arrivals():
            if new:
                waiting.append((arrival_s, new))
            while waiting and (
                arrival_s - waiting[0][0] > _LOOK_AHEAD_S or len(waiting) > _MAX_WAITING
            ):
                frame_arrival_s, frame = waiting.popleft()
                self._count += 1
                for role, problem in self._sensors.problems(frame_arrival_s).items():
                    self._problem_counts[role] += 1
                    self._problems[role] = problem.partition(": last heard")[0]
                yield frame

    def _arrivals(self) -> Iterator[tuple[float, RecordedFrame | None]]:
        """Yields each message's arrival before it is buffered, and for an image its frame after."""
        sensors, hfov_deg = self._sensors, self._hfov_deg
        last: RecordedFrame | None = None
        origin_s = last_arrival_s = 0.0
        for topic, arrival_s, message in self._bag.messages(self.inputs):
            yield arrival_s, None
            source = self.inputs[topic]
            if hfov_deg and source.role == "image":
                with suppress(InputError):
                    sensors.add("camera_info", _pinhole(message, hfov_deg), arrival_s)
                    hfov_deg = None
            if capture := sensors.add(source.name, message, arrival_s):
                if last is None:
                    origin_s = capture.time_s
                elif sensors.epoch != last.epoch:
                    origin_s = capture.time_s - last.time_s - max(arrival_s - last_arrival_s, 0)
                last = RecordedFrame(
                    capture.time_s - origin_s, capture.time_s, capture.decode, sensors.epoch,
                    capture.ray_cast_problems,
                )  # fmt: skip
                last_arrival_s = arrival_s
                yield arrival_s, last
        yield math.inf, None


def _pinhole(image: Any, hfov_deg: float) -> Any:
    """A CameraInfo for this picture."""
    height, width = decode_image(image).shape[:2]
    camera = Camera.from_hfov(width, height, hfov_deg)
    return SimpleNamespace(
        width=width, height=height, distortion_model="", d=(), binning_x=0, binning_y=0,
        k=(camera.fx, 0, camera.cx - 0.5, 0, camera.fy, camera.cy - 0.5),
        roi=SimpleNamespace(width=0, height=0, x_offset=0, y_offset=0),
    )  # fmt: skip
