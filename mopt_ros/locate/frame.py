"""One picture with its camera and telemetry."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mopt_ros.core.arrays import Image
from mopt_ros.core.image_codec import MAX_SIDE_PX
from mopt_ros.errors import InputError
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.pyramid import Pyramid
from mopt_ros.geometry.telemetry import Telemetry

MIN_SIDE_PX = 64
_USUAL_HFOV_DEG = 75.0


@dataclass(frozen=True, eq=False)
class Frame:
    """An RGB picture. A calibration for another size of the same aspect ratio is scaled to it."""

    image: Image
    camera: Camera
    telemetry: Telemetry = field(default_factory=Telemetry)
    calibrated: bool = True
    """False when `camera` is a guess, which will do for matching but not for a ray-cast."""

    def __post_init__(self) -> None:
        if self.image.dtype != np.uint8 or self.image.shape[2:] != (3,):
            raise InputError(
                f"the image must be height x width x 3 bytes, not {self.image.shape} "
                f"of {self.image.dtype}"
            )
        height, width = self.image.shape[:2]
        if min(width, height) < MIN_SIDE_PX or max(width, height) > MAX_SIDE_PX:
            raise InputError(
                f"the image is {width}x{height}; each side must have {MIN_SIDE_PX} to "
                f"{MAX_SIDE_PX} pixels"
            )
        object.__setattr__(self, "camera", self.camera.resized(width, height))

    @cached_property
    def pyramid(self) -> Pyramid:
        """The image pyramid that registration, MoPT and tracking share."""
        return Pyramid(self.image)

    @classmethod
    def with_hfov(cls, image: Image, hfov_deg: float | None, telemetry: Telemetry) -> Frame:
        """A frame from an undistorted camera of which at most the field of view is known."""
        hfov = _USUAL_HFOV_DEG if hfov_deg is None else hfov_deg
        camera = Camera.from_hfov(image.shape[1], image.shape[0], hfov)
        return cls(image, camera, telemetry, calibrated=hfov_deg is not None)
