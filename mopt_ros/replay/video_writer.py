"""Writes annotated frames as a video that plays at the speed of the flight."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from mopt_ros.core.arrays import Image
from mopt_ros.errors import InputError

_CODECS = {".mp4": "mp4v", ".avi": "MJPG"}
_FRAMES_FOR_RATE = 10
_LONGEST_PAUSE_S = 5.0


def check_video_name(path: Path) -> None:
    """InputError unless a video can have this name."""
    if path.suffix.lower() not in _CODECS:
        raise InputError(f"cannot write a video to {path}: end its name in {' or '.join(_CODECS)}")


class VideoWriter:
    """A constant-rate video of timed frames, each with its time printed in a corner.

    The first frames set its size and rate. Later ones are repeated or dropped to keep time.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._first: list[tuple[float, Image]] = []
        self._writer: cv2.VideoWriter | None = None
        self._last: tuple[float, Image] | None = None
        self._rate, self._played_s, self._count = 1.0, 0.0, 0

    def add(self, time_s: float, image: Image) -> None:
        """Appends an RGB frame."""
        bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
        scale = max(len(bgr) / 900, 0.4)
        for colour, width in (((0, 0, 0), 4), ((255, 255, 255), 1.5)):
            cv2.putText(
                bgr, f"{time_s:.2f} s", (round(12 * scale), len(bgr) - round(14 * scale)),
                cv2.FONT_HERSHEY_DUPLEX, scale, colour, round(width * scale), cv2.LINE_AA,
            )  # fmt: skip
        if self._writer:
            self._write(time_s, bgr)
        else:
            self._first.append((time_s, bgr))
            if len(self._first) == _FRAMES_FOR_RATE:
                self._start()

    def finish(self) -> bool:
        """Closes the file, and checks that it holds every frame: OpenCV reports no full disk."""
        if self._first:
            self._start()
        if not self._writer:
            return False
        self.close()
        video = cv2.VideoCapture(str(self._path), cv2.CAP_FFMPEG)
        whole = video.get(cv2.CAP_PROP_FRAME_COUNT) == self._count
        video.release()
        return whole

    def close(self) -> None:
        """Closes the file."""
        if self._writer:
            self._writer.release()

    def _start(self) -> None:
        first, self._first = self._first, []
        step_s = np.median(np.diff([time_s for time_s, _ in first])) if len(first) > 1 else 1
        self._rate = round(1 / float(np.clip(step_s, 1 / 60, 1)), 2)
        codec = cv2.VideoWriter.fourcc(*_CODECS[self._path.suffix.lower()])
        size = first[0][1].shape[1::-1]
        self._writer = cv2.VideoWriter(str(self._path), cv2.CAP_FFMPEG, codec, self._rate, size)
        for time_s, bgr in first:
            self._write(time_s, bgr)

    def _write(self, time_s: float, bgr: Image) -> None:
        assert self._writer
        last_s, last = self._last or (time_s, bgr)
        if bgr.shape != last.shape:
            bgr = cv2.resize(bgr, last.shape[1::-1], interpolation=cv2.INTER_AREA)
        self._played_s += min(time_s - last_s, _LONGEST_PAUSE_S)
        index = round(self._played_s * self._rate)
        while self._count <= index:
            self._writer.write(bgr if self._count == index else last)
            self._count += 1
        self._last = time_s, bgr
