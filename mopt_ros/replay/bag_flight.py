"""A bag's frames with their telemetry, through the same Recorder as in flight."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from mopt_ros.errors import InputError
from mopt_ros.geometry.camera import Camera
from mopt_ros.replay.bag import Bag
from mopt_ros.replay.recording import Shot
from mopt_ros.replay.topics import choose_topics
from mopt_ros.sources import Recorder, SourceSettings
from mopt_ros.sources.images import decode_image

_LOOK_AHEAD_S = 1.0  # so that the telemetry after a frame has arrived, too
_MAX_WAITING = 60


class BagFlight:
    """See Recording. `hfov_deg` takes the place of the bag's CameraInfo."""

    def __init__(
        self,
        bag: Bag,
        settings: SourceSettings,
        topics: Mapping[str, str],
        hfov_deg: float | None = None,
    ) -> None:
        self._bag, self._settings, self._hfov_deg = bag, settings, hfov_deg
        if hfov_deg is not None:
            Camera.from_hfov(1, 1, hfov_deg)  # refuses a bad one before the work
            topics = {**topics, "camera_info": ""}
        self.inputs = choose_topics(bag.topics, settings, topics)
        if hfov_deg is None and all(each.role != "camera_info" for each in self.inputs.values()):
            raise InputError("the bag has no CameraInfo: give the field of view with --hfov")
        for topic in self.inputs:
            bag.learn(bag.topics[topic])
        self.frame_count = bag.topics[next(iter(self.inputs))].count
        self.notes = bag.notes

    def shots(self) -> Iterator[Shot]:
        """See Recording."""
        recorder = Recorder(replace(self._settings, keep_frames_s=2 * _LOOK_AHEAD_S))
        waiting: deque[tuple[float, Shot]] = deque()
        troubled: Counter[str] = Counter()
        problems: dict[str, str] = {}
        last: tuple[float, Shot] | None = None
        origin_s, count, hfov_deg = 0.0, 0, self._hfov_deg

        def ready(now_s: float) -> Shot:
            for role, problem in recorder.problems(now_s).items():
                troubled[role] += 1
                problems[role] = problem.partition(": last heard")[0]
            return waiting.popleft()[1]

        for topic, arrival_s, message in self._bag.messages(self.inputs):
            source = self.inputs[topic]
            if hfov_deg and source.role == "image":
                with suppress(InputError):
                    recorder.add("camera_info", _pinhole(message, hfov_deg), arrival_s)
                    hfov_deg = None
            while waiting and (
                arrival_s - waiting[0][0] > _LOOK_AHEAD_S or len(waiting) > _MAX_WAITING
            ):
                yield ready(waiting[0][0])
            if capture := recorder.add(source.name, message, arrival_s):
                if last is None:
                    origin_s = capture.time_s
                elif recorder.epoch != last[1].epoch:
                    origin_s = capture.time_s - last[1].time_s - max(arrival_s - last[0], 0)
                shot = Shot(
                    capture.time_s - origin_s, capture.time_s, capture.decode, recorder.epoch
                )
                waiting.append(last := (arrival_s, shot))
                count += 1
        while waiting:
            yield ready(waiting[0][0])
        self.notes += [
            f"{role}, at {troubled[role]} of {count} frames: {problem}"
            for role, problem in problems.items()
            if role != "image"
        ]


def _pinhole(image: Any, hfov_deg: float) -> Any:
    """A CameraInfo for this picture."""
    height, width = decode_image(image).shape[:2]
    camera = Camera.from_hfov(width, height, hfov_deg)
    return SimpleNamespace(
        width=width, height=height, distortion_model="", d=(),
        k=(camera.fx, 0, camera.cx - 0.5, 0, camera.fy, camera.cy - 0.5),
        roi=SimpleNamespace(width=0, height=0, x_offset=0, y_offset=0),
    )  # fmt: skip
