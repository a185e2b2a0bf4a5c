"""Keeps the recent messages, undecoded, and picks those that belong to one frame."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from builtin_interfaces.msg import Time

from mopt_ros.errors import InputError
from mopt_ros.geometry.terrain import Datum
from mopt_ros.locate.frame import Frame
from mopt_ros.nodes.camera_info import camera_from_message
from mopt_ros.nodes.images import decode_image
from mopt_ros.nodes.telemetry import telemetry_from_messages

TELEMETRY_TOPICS = ("position", "attitude", "height")

MAX_FRAME_BYTES = 512 << 20  # five seconds of 1280x720 RGB at 30 Hz take 400 MB
_MAX_SAMPLES = 2048  # ten seconds at 200 Hz
_SAME_FRAME_S = 0.1  # a neighbour stands in for a frame that the viewer got and the agent lost


def seconds(stamp: Time) -> float:
    """A stamp as one number; 0 means unstamped."""
    return float(stamp.sec + stamp.nanosec * 1e-9)


@dataclass(frozen=True, eq=False)
class Sample:
    """A message, and the node's time when it arrived."""

    message: Any
    arrival_s: float

    @cached_property
    def stamp_s(self) -> float:
        """The message's own stamp, or 0."""
        return seconds(self.message.header.stamp) if hasattr(self.message, "header") else 0.0

    def apart_s(self, other: Sample) -> float:
        """By their stamps where both have one, else by their arrivals: never a mix of clocks."""
        mine, theirs = self.stamp_s, other.stamp_s
        return abs(mine - theirs if mine and theirs else self.arrival_s - other.arrival_s)


@dataclass(frozen=True)
class Capture:
    """The messages of one frame. Captures of the very same messages are equal."""

    image: Sample
    camera_info: Sample | None
    telemetry: tuple[Sample | None, ...]
    """In the order of TELEMETRY_TOPICS."""
    stale: tuple[str, ...]
    """The telemetry topics that have been heard, but not near this frame's time."""
    datum: Datum
    """The DEM's."""

    def decode(self) -> Frame:
        """InputError if one of the messages is unusable."""
        if self.camera_info is None:
            raise InputError("no CameraInfo has arrived on the topic camera_info")
        return Frame(
            decode_image(self.image.message),
            camera_from_message(self.camera_info.message),
            telemetry_from_messages(
                *(sample and sample.message for sample in self.telemetry), datum=self.datum
            ),
        )


class Recorder:
    """Bounded in time, count and bytes. Used by one thread."""

    def __init__(
        self, keep_frames_s: float, telemetry_timeout_s: float, datum: Datum = Datum.SEA_LEVEL
    ) -> None:
        self._datum = datum
        self._keep_frames_s, self._timeout_s = keep_frames_s, telemetry_timeout_s
        self._frames: deque[Sample] = deque()
        self._frame_bytes = 0
        self._samples: dict[str, deque[Sample]] = {
            topic: deque(maxlen=_MAX_SAMPLES) for topic in ("camera_info", *TELEMETRY_TOPICS)
        }

    def add(self, topic: str, sample: Sample) -> None:
        """Keep a CameraInfo or a telemetry message."""
        self._samples[topic].append(sample)

    def add_frame(self, frame: Sample) -> None:
        """Keep an image, raw or compressed. The newest stays, however long the camera is silent."""
        self._frames.append(frame)
        self._frame_bytes += len(frame.message.data)
        while len(self._frames) > 1 and (
            # The absolute value, because simulated time can jump back.
            abs(frame.arrival_s - self._frames[0].arrival_s) > self._keep_frames_s
            or self._frame_bytes > MAX_FRAME_BYTES
            or len(self._frames) > _MAX_SAMPLES
        ):
            self._frame_bytes -= len(self._frames.popleft().message.data)

    def frame_ids(self) -> set[str]:
        """The `frame_id`s of the kept frames, which tell their cameras apart."""
        return {frame.message.header.frame_id for frame in self._frames}

    def capture(self, stamp_s: float) -> Capture:
        """The frame with this stamp, or for 0 the newest; InputError if there is none."""
        if not self._frames:
            raise InputError("no frame has arrived on the topics image or image/compressed")
        image = self._stamped_frame(stamp_s) if stamp_s else self._frames[-1]
        nearest = {topic: _nearest(samples, image) for topic, samples in self._samples.items()}
        stale = tuple(
            topic
            for topic in TELEMETRY_TOPICS
            if (sample := nearest[topic]) and sample.apart_s(image) > self._timeout_s
        )
        telemetry = tuple(None if topic in stale else nearest[topic] for topic in TELEMETRY_TOPICS)
        return Capture(image, nearest["camera_info"], telemetry, stale, self._datum)

    def _stamped_frame(self, stamp_s: float) -> Sample:
        frame = min(reversed(self._frames), key=lambda frame: abs(frame.stamp_s - stamp_s))
        if abs(frame.stamp_s - stamp_s) <= _SAME_FRAME_S:
            return frame
        early_s = min(frame.stamp_s for frame in self._frames) - stamp_s
        if early_s > 0:
            raise InputError(f"the prompt's stamp is {early_s:.1f} s older than the kept frames")
        raise InputError(
            f"no frame has the prompt's stamp {stamp_s:.3f}: copy the frame's stamp, or leave it "
            "zero for the newest frame"
        )


def _nearest(samples: Iterable[Sample], image: Sample) -> Sample | None:
    """Of equally near ones the later wins, so that a corrected message replaces a bad one."""
    return min(samples, key=lambda sample: (image.apart_s(sample), -sample.arrival_s), default=None)
