"""A video's frames with the telemetry of its subtitles."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2

from mopt_ros.core.arrays import Array
from mopt_ros.errors import InputError
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.locate.frame import Frame
from mopt_ros.replay.recording import RecordedFrame
from mopt_ros.replay.subtitles import Subtitles
from mopt_ros.sources.sample import TelemetrySample
from mopt_ros.sources.settings import SourceSettings
from mopt_ros.sources.telemetry import telemetry_of

# Of a 4:3 sensor with the diagonal of 35 mm film. Video modes crop it by a share they do not state.
_SENSOR_WIDTH_MM = 34.6
_MAX_BAD_FRAMES = 100


def subtitles_beside(video: Path) -> Path | None:
    """The SRT file of the same name, if there is one."""
    return next(filter(Path.is_file, (video.with_suffix(end) for end in (".SRT", ".srt"))), None)


class VideoFlight:
    """The Recording in a video file and its DJI subtitles.

    `hfov_deg` is the first frame's, and `angles` stand in where the subtitles have no gimbal's.
    """

    def __init__(
        self,
        path: Path,
        subtitles: Path | None,
        settings: SourceSettings,
        hfov_deg: float | None = None,
        angles: Telemetry | None = None,
    ) -> None:
        self._path, self._settings, self._hfov_deg = path, settings, hfov_deg
        self._angles = angles or Telemetry()
        if hfov_deg is not None:
            Camera.from_hfov(1, 1, hfov_deg)  # refuses a bad one before the work
        self._subtitles = subtitles and Subtitles(subtitles)
        samples = self._subtitles.samples if self._subtitles else []
        self._first = next((each for each in samples if each.values), TelemetrySample())
        video = self._open()
        self.frame_count = max(int(video.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        video.release()
        self._notes: list[str] = []
        if not any("lat" in sample.values for sample in samples):
            lack = f"{subtitles} has no position" if subtitles else "the video has no .SRT file"
            self._notes.append(f"{lack}, so only a search of the whole map places it")
        if self._angles.pitch_deg is None and not any(sample.attitudes for sample in samples):
            self._notes.append(
                "the camera's pitch is unknown: give it with --pitch if it was fixed"
            )
        if hfov_deg is None:
            self._notes.append("the field of view is a guess: give it with --hfov if you know it")

    def notes(self) -> list[str]:
        """What was missing, guessed or damaged."""
        return list(self._notes)

    def frames(self) -> Iterator[RecordedFrame]:
        """Each frame that OpenCV can decode."""
        video, count, failures, time_s = self._open(), 0, 0, 0.0
        try:
            while failures < _MAX_BAD_FRAMES:
                found, bgr = video.read()
                failures = 0 if found else failures + 1
                if found:
                    count += 1
                    time_s = max(video.get(cv2.CAP_PROP_POS_MSEC) / 1000, time_s)
                    yield RecordedFrame(time_s, time_s, partial(self._frame, bgr, time_s))
        finally:
            video.release()
        if count < self.frame_count - 1:
            self._notes.append(
                f"{self._path} is cut off or damaged: {count} of its {self.frame_count} frames "
                "can be read"
            )

    def _open(self) -> cv2.VideoCapture:
        # An absolute path, which FFmpeg cannot take for an address.
        video = cv2.VideoCapture(str(self._path.resolve()), cv2.CAP_FFMPEG)
        if not video.isOpened():
            raise InputError(
                f"{self._path} is neither a ROS 2 bag nor a video that can be read; an MP4 that "
                "was cut off has no index, and must be repaired first"
            )
        return video

    def _frame(self, bgr: Array, time_s: float) -> Frame:
        image = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
        sample = self._subtitles.at(time_s) if self._subtitles else TelemetrySample()
        telemetry = telemetry_of([sample], self._settings)
        if not sample.attitudes:
            telemetry = replace(
                telemetry, yaw_deg=self._angles.yaw_deg, pitch_deg=self._angles.pitch_deg
            )
        # Some aircraft count digital zoom into the focal length, and others do not.
        zoom = self._ratio_to_first(sample, "focal_mm") or self._ratio_to_first(sample, "zoom") or 1
        if self._hfov_deg:
            half_width = math.tan(math.radians(self._hfov_deg) / 2)
        elif focal_mm := self._first.values.get("focal_mm"):
            focal_mm *= self._first.values.get("zoom", 1)
            half_width = _SENSOR_WIDTH_MM / 2 / focal_mm * image.shape[1] / max(image.shape)
        else:
            return Frame.with_hfov(image, None, telemetry)
        frame = Frame.with_hfov(image, math.degrees(2 * math.atan(half_width / zoom)), telemetry)
        return replace(frame, calibrated=bool(self._hfov_deg) and zoom == 1)

    def _ratio_to_first(self, sample: TelemetrySample, name: str) -> float | None:
        """A lens value divided by the first frame's; None if it has not changed."""
        first, now = self._first.values.get(name), sample.values.get(name)
        return now / first if first and now and now != first else None
