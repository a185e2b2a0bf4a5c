"""A buffered image message, which is decoded only on demand."""

from __future__ import annotations

from threading import Lock
from typing import Any

import cv2

from mopt_ros.errors import InputError
from mopt_ros.locate.frame import Frame
from mopt_ros.sources.history import SensorHistory, SensorSnapshot
from mopt_ros.sources.images import decode_image
from mopt_ros.sources.settings import SourceSettings
from mopt_ros.sources.stream import Timestamps
from mopt_ros.sources.telemetry import telemetry_of


class Capture:
    """One undecoded frame with access to its telemetry, even after SensorBuffer has dropped it."""

    def __init__(
        self,
        message: Any,
        times: Timestamps,
        settings: SourceSettings,
        history: SensorHistory,
        lock: Lock,
    ) -> None:
        self.header = message.header
        self.stamp_s, self.arrival_s = times
        self.time_s = self.stamp_s or self.arrival_s
        self.size_bytes = len(message.data)
        self.stale: tuple[str, ...] = ()
        """After decoding: the inputs that have been heard, but not near this frame's time."""
        self.problem = ""
        """After decoding: why the picture is unusable, if it is."""
        self._message, self._times, self._settings = message, times, settings
        self._history, self._lock = history, lock
        self._snapshot: SensorSnapshot | None = None

    def freeze_telemetry(self) -> None:
        """Copies this frame's telemetry out of the history. The caller holds the lock."""
        self._snapshot = self._snapshot or self._history.at(self._times)

    def decode(self) -> Frame:
        """The Frame, with the telemetry that has arrived by now; InputError if it is unusable."""
        with self._lock:
            snapshot = self._snapshot or self._history.at(self._times)
            camera = snapshot.camera or self._history.latest_camera()
        self.stale = snapshot.stale
        if camera is None:
            raise InputError("no CameraInfo has arrived on the topic camera_info")
        if isinstance(camera, str):
            raise InputError(camera)
        try:
            image = decode_image(self._message)
            if self._settings.swap_red_blue:
                image = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
            return Frame(image, camera, telemetry_of(snapshot.samples, self._settings))
        except InputError as error:
            self.problem = str(error)
            raise
