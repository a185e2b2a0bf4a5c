"""A buffered image message, which is decoded only on demand."""

from __future__ import annotations

from threading import Lock
from typing import Any

import cv2

from mopt_ros.core.arrays import Image
from mopt_ros.errors import InputError
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.intrinsics import ImplausibleCalibrationError
from mopt_ros.locate.frame import Frame
from mopt_ros.sources.camera_info import calibration_problem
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
        self.first_arrival_s = self.arrival_s
        """When this frame first came, if its driver has been sending it again and again."""
        self.size_bytes = len(message.data)
        self.stale: tuple[str, ...] = ()
        """After decoding: the inputs that have been heard, but not near this frame's time."""
        self.problem = ""
        """After decoding: why the picture is unusable, if it is."""
        self.uncalibrated = ""
        """After decoding: why its CameraInfo was ignored, if it was."""
        self._message, self._times, self._settings = message, times, settings
        self._history, self._lock = history, lock
        self._snapshot: SensorSnapshot | None = None

    def freeze_telemetry(self) -> None:
        """Copies this frame's telemetry out of the history. The caller holds the lock."""
        self._snapshot = self._snapshot or self._history.at(self._times)

    def repeats(self, other: Capture) -> bool:
        """Whether both are the same message: the same stamp and the same bytes."""
        is_same_stamp = bool(self.stamp_s) and self.stamp_s == other.stamp_s
        return is_same_stamp and bytes(self._message.data) == bytes(other._message.data)

    def ray_cast_problems(self) -> str:
        """After decoding: why values that a ray-cast needs were left out; empty if none were."""
        stale = f"stale and so unknown: {', '.join(self.stale)}" * bool(self.stale)
        return "; ".join(filter(None, (self.uncalibrated, stale)))

    def decode(self) -> Frame:
        """The Frame, with the telemetry that has arrived by now; InputError if it is unusable."""
        with self._lock:
            snapshot = self._snapshot or self._history.at(self._times)
            camera = snapshot.camera or self._history.latest_camera()
        self.stale = snapshot.stale
        if camera is None:
            raise InputError("no CameraInfo has arrived on the topic camera_info")
        if not isinstance(camera, Camera | ImplausibleCalibrationError):
            raise InputError(str(camera))
        try:
            image = decode_image(self._message)
            if self._settings.swap_red_blue:
                image = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
            telemetry, camera = (
                telemetry_of(snapshot.samples, self._settings),
                _fitted(camera, image),
            )
            if isinstance(camera, Camera):
                return Frame(image, camera, telemetry)
            self.uncalibrated = calibration_problem(camera)
            return Frame.with_hfov(image, None, telemetry)
        except InputError as error:
            self.problem = str(error)
            raise


def _fitted(
    camera: Camera | ImplausibleCalibrationError, image: Image
) -> Camera | ImplausibleCalibrationError:
    """The camera at the image's size, unless it is for another shape."""
    try:
        return camera.resized(*image.shape[1::-1]) if isinstance(camera, Camera) else camera
    except InputError as error:
        return ImplausibleCalibrationError(str(error))
