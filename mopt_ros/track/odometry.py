"""Visual odometry: the ground's homography between frames, by KLT optical flow."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace

import cv2
import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.pyramid import Pyramid

MAX_GAP_S = 1.1
"""Frames farther apart than this are not linked."""
_WIDTH_PX, _CORNERS, _MIN_CORNERS = 240, 70, 14
# Corners are followed from one key frame until they have moved this share of the picture's width,
# since small steps add up more error than long ones.
_KEY_SHIFT, _KEY_AGE_S = 0.025, 1.0
_TOLERANCE = 0.004
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.02)
_CHAINS = itertools.count()


@dataclass(frozen=True, eq=False)
class Link:
    """A frame's place in an unbroken chain of frames."""

    chain: int
    from_start: Array
    """The homography of the ground, from rays of the chain's first frame to rays of this one."""
    travel: float
    """How far the picture has moved along the chain, in radians."""

    @classmethod
    def alone(cls) -> Link:
        """The start of a new chain."""
        return cls(next(_CHAINS), np.eye(3), 0.0)

    def homography_to(self, other: Link) -> Array | None:
        """From this frame's rays to the other's; None across a break."""
        if self.chain != other.chain:
            return None
        homography: Array = other.from_start @ np.linalg.inv(self.from_start)
        return homography


@dataclass(frozen=True, eq=False)
class _Key:
    time_s: float
    link: Link
    grey: Array
    corners: Array
    rays: Array


class Odometry:
    """Takes frames in order. It works on rays, so lens distortion and zoom do not disturb it."""

    def __init__(self) -> None:
        self._key: _Key | None = None
        self._latest: Array = np.empty(0)
        self._latest_s = 0.0

    def link(
        self, time_s: float, picture: Pyramid, camera: Camera, start: Link | None = None
    ) -> Link:
        """The next frame's link. One that follows on no other gets `start`, or a new chain."""
        grey = cv2.cvtColor(picture.at_least(_WIDTH_PX), cv2.COLOR_RGB2GRAY)
        camera = camera.resized(grey.shape[1], grey.shape[0])
        key, link, shift = self._key, None, 0.0
        if key and key.grey.shape == grey.shape and 0 <= time_s - self._latest_s <= MAX_GAP_S:
            link, shift = self._follow(key, grey, camera)
        self._latest_s = time_s
        if key is None or link is None or shift > _KEY_SHIFT or time_s - key.time_s > _KEY_AGE_S:
            link = link or start or Link.alone()
            self._key = self._new_key(time_s, link, grey, camera)
        return link

    def _new_key(self, time_s: float, link: Link, grey: Array, camera: Camera) -> _Key | None:
        corners = cv2.goodFeaturesToTrack(grey, _CORNERS, 0.02, camera.width / 16)
        if corners is None or len(corners) < _MIN_CORNERS:
            return None
        self._latest = corners.copy()
        return _Key(time_s, link, grey, corners, camera.pixel_to_ray(corners[:, 0] + 0.5)[:, :2])

    def _follow(self, key: _Key, grey: Array, camera: Camera) -> tuple[Link | None, float]:
        self._latest, found, _ = cv2.calcOpticalFlowPyrLK(
            key.grey, grey, key.corners, self._latest, winSize=(11, 11), maxLevel=3,
            criteria=_STOP, flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )  # fmt: skip
        kept = found[:, 0] > 0
        if kept.sum() < _MIN_CORNERS:
            return None, 0
        before, after = key.rays[kept], camera.pixel_to_ray(self._latest[kept, 0] + 0.5)[:, :2]
        span = camera.width / camera.fx
        homography, agreeing = cv2.findHomography(
            before, after, cv2.RANSAC, _TOLERANCE * span, maxIters=60
        )
        if homography is None or agreeing.sum() < max(_MIN_CORNERS, 0.4 * len(before)):
            return None, 0
        total: Array = homography @ key.link.from_start
        total /= np.cbrt(np.linalg.det(total))
        if not np.abs(total).max() < 1e5:  # Hours of drift would eat the digits.
            return None, 0
        shift = float(np.linalg.norm(after - before, axis=1)[agreeing[:, 0] > 0].mean())
        return replace(key.link, from_start=total, travel=key.link.travel + shift), shift / span
