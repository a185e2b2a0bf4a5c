"""What the tracker keeps of one frame."""

from __future__ import annotations

from dataclasses import dataclass

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.pyramid import Pyramid
from mopt_ros.geometry.view import View
from mopt_ros.locate import Prior, PropagatedPose
from mopt_ros.track.odometry import Link


@dataclass(frozen=True, eq=False)
class Moment:
    """`prior` is the view by this frame's telemetry, less the faults that matches have shown."""

    time_s: float
    link: Link
    camera: Camera
    """As the frame reports it, which is what the link's rays are of."""
    prior: Prior

    def pixel_in(self, other: Moment, pixel: Array) -> Array | None:
        """Where the other frame shows the ground at this frame's pixel; None across a break."""
        homography = self.link.homography_to(other.link)
        if homography is None:
            return None
        return other.camera.ray_to_pixel(homography @ self.camera.pixel_to_ray(pixel))


@dataclass(frozen=True, eq=False)
class Shot:
    """A moment with its picture, and the best view that is known of it."""

    moment: Moment
    picture: Pyramid
    propagated: PropagatedPose

    @property
    def view(self) -> View:
        """The carried one."""
        return self.propagated.prior.view
