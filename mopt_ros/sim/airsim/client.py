"""The few calls of AirSim's msgpack-RPC interface that move a camera and take its picture.

AirSim's own Python client would bring in an old Tornado for the same few lines.
"""

from __future__ import annotations

import socket
from dataclasses import dataclass
from typing import Any

import cv2
import msgpack  # type: ignore[import-untyped]
import numpy as np
from scipy.spatial.transform import Rotation

from mopt_ros.core.arrays import Array, Image
from mopt_ros.errors import InputError

_TIMEOUT_S = 60
_XYZW = ("x_val", "y_val", "z_val", "w_val")


@dataclass(frozen=True, eq=False)
class NedPose:
    """A pose of forward-right-down axes, in north-east-down metres from the vehicle's start."""

    position_m: Array
    rotation: Rotation

    def relative_to(self, parent: NedPose) -> NedPose:
        """This pose relative to `parent`."""
        back = parent.rotation.inv()
        return NedPose(back.apply(self.position_m - parent.position_m), back * self.rotation)


class AirSimCamera:
    """An RPC client for one camera of one vehicle. Every failure is an InputError."""

    def __init__(self, host: str, port: int, vehicle: str, camera: str) -> None:
        self._where, self._vehicle, self._camera = f"AirSim at {host}:{port}", vehicle, camera
        self._replies = msgpack.Unpacker()
        try:
            self._socket = socket.create_connection((host, port), _TIMEOUT_S)
        except (OSError, OverflowError) as error:
            raise InputError(f"cannot reach {self._where}: {error}") from error

    def close(self) -> None:
        """Closes the connection."""
        self._socket.close()

    def home(self) -> tuple[float, float]:
        """The latitude and longitude at which the vehicle started."""
        point = self._call("getHomeGeoPoint", self._vehicle)
        if not (abs(point["latitude"]) <= 90 and abs(point["longitude"]) <= 180):
            raise InputError(f"{self._where} has no home position for the vehicle yet")
        return point["latitude"], point["longitude"]

    def state(self) -> tuple[NedPose, float]:
        """The camera's pose and its horizontal field of view in degrees."""
        info = self._on_camera("simGetCameraInfo")
        return _pose(info["pose"]["position"], info["pose"]["orientation"]), info["fov"]

    def place(self, pose: NedPose, hfov_deg: float) -> None:
        """Sets the camera's field of view, and its pose relative to what it is attached to."""
        position = dict(zip(_XYZW, map(float, pose.position_m), strict=False))
        orientation = dict(zip(_XYZW, map(float, pose.rotation.as_quat()), strict=True))
        self._on_camera("simSetCameraPose", {"position": position, "orientation": orientation})
        self._on_camera("simSetCameraFov", float(hfov_deg))

    def capture(self) -> tuple[Image, NedPose]:
        """Captures an RGB image, and gives the pose from which it was rendered."""
        request = {"camera_name": self._camera, "image_type": 0}
        request |= {"pixels_as_float": False, "compress": True}
        (reply,) = self._call("simGetImages", [request], self._vehicle, False)
        png = np.frombuffer(reply["image_data_uint8"], np.uint8)
        if not png.size or (bgr := cv2.imdecode(png, cv2.IMREAD_COLOR)) is None:
            raise InputError(f"{self._where} gave no picture. {reply['message']}")
        pose = _pose(reply["camera_position"], reply["camera_orientation"])
        return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), pose

    def _on_camera(self, method: str, *values: object) -> Any:
        return self._call(method, self._camera, *values, self._vehicle, False)

    def _call(self, method: str, *values: object) -> Any:
        try:
            self._socket.sendall(msgpack.packb([0, 0, method, values]))
            while (reply := next(self._replies, None)) is None:
                if not (data := self._socket.recv(1 << 20)):
                    raise InputError(f"{self._where} hung up during {method}")
                self._replies.feed(data)
            _, _, failure, result = reply
        except (OSError, TypeError, ValueError) as error:
            raise InputError(f"{self._where} did not answer {method}: {error}") from error
        if failure:
            raise InputError(
                f"{self._where} refused {method} for the camera '{self._camera}' of the vehicle "
                f"'{self._vehicle}': {failure}"
            )
        return result


def _pose(position: dict[str, float], orientation: dict[str, float]) -> NedPose:
    return NedPose(
        np.array([position[name] for name in _XYZW[:3]]),
        Rotation.from_quat([orientation[name] for name in _XYZW]),
    )
