"""Keeps one thing's pixel from frame to frame, and knows it again after a gap."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.track.template import Spot, Template

_HALF, _SURROUNDINGS_HALF = 8, 16
_MIN_SURROUNDINGS_M = 7.0
# Likenesses: at which a thing is seen; below which its look is renewed; that finds it again.
_SEEN, _FRESH, _AGAIN = 0.5, 0.8, 0.62
# An unexpected place must be this much liker, or one parked car would pass for the next.
_LEAD = 0.15
_NEAR_M, _GROWTHS = 1.0, 3
_ALBUM, _NOVEL_LEAN = 40, 0.15
# How far the colour of a thing's middle may stray before it is taken to be hidden by another.
_STRAY = 48.0
_TURNS = [cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2] for degrees in (0, -7, 7)]


@dataclass(frozen=True, eq=False)
class _Page:
    parallax_per_m: Array
    thing: Template
    surroundings: Template


class PatchTracker:
    """`half_axes_m` spans the thing's patch. A featureless one that `may_grow` takes in more."""

    def __init__(self, spot: Spot, half_axes_m: Array, *, may_grow: bool) -> None:
        self.has_grown = False
        """Whether the patch is of the ground around a spot, which cannot move."""
        for _ in range(_GROWTHS * may_grow):
            if Template.of(spot, half_axes_m / _HALF, _HALF).is_distinct:
                break
            half_axes_m, self.has_grown = half_axes_m * 1.6, True
        self._look = Template.of(spot, half_axes_m / _HALF, _HALF)
        self._colour = self._middle(spot)
        reach_m = max(2.5 * float(np.hypot(*half_axes_m).max()), _MIN_SURROUNDINGS_M)
        self._surroundings_m = np.eye(2) * reach_m / _SURROUNDINGS_HALF
        self._album: list[_Page] = []

    def follow(self, expected: Spot, reach_m: float, *, turning: bool) -> Spot | None:
        """The thing in the next frame: near where it is expected, or else within `reach_m`."""
        shift_m, likeness = self._look.find(expected, _NEAR_M)
        if likeness < _FRESH and reach_m > _NEAR_M:
            farther_m, better = self._look.find(expected, reach_m)
            if better > max(likeness + _LEAD, _AGAIN):
                shift_m, likeness = farther_m, better
        if likeness < _SEEN:
            return None
        found = expected.shifted(shift_m)
        if likeness < _FRESH and self._is_own_colour(found):
            axes_m = self._look.axes_m
            if turning:
                axes_m = max(
                    (turn @ axes_m for turn in _TURNS),
                    key=lambda turned_m: self._look.laid(turned_m).find(found, 0)[1],
                )
            self.renew(found, axes_m)
        return found

    def renew(self, spot: Spot, axes_m: Array | None = None) -> None:
        """Takes the thing's look anew."""
        self._look = Template.of(spot, self._look.axes_m if axes_m is None else axes_m, _HALF)

    def remember(self, spot: Spot, parallax_per_m: Array) -> None:
        """Keeps the look of a standing thing and its surroundings, once for each direction."""
        novel = (
            abs(page.parallax_per_m - parallax_per_m).max() > _NOVEL_LEAN for page in self._album
        )
        if len(self._album) < _ALBUM and all(novel):
            surroundings = Template.of(spot, self._surroundings_m, _SURROUNDINGS_HALF)
            self._album.append(_Page(parallax_per_m, self._look, surroundings))

    def confirm(self, spot: Spot) -> Spot | None:
        """The place near `spot` that has the thing's first look. Renewed looks drift off it."""
        if not self._album:
            return None
        shift_m, likeness = self._album[0].thing.find(spot, 1.5 * _NEAR_M)
        if likeness < _AGAIN:
            return None
        found = spot.shifted(shift_m)
        self.renew(found)
        return found

    def is_whole(self, spot: Spot, height: int) -> bool:
        """Whether the picture holds all of the thing's patch."""
        reach = np.abs(spot.pixels_per_m @ self._look.axes_m).sum(axis=1) * _HALF
        return bool((np.minimum(spot.pixel, (spot.width, height) - spot.pixel) > reach).all())

    def forget(self) -> None:
        """The thing has left its surroundings."""
        self._album.clear()

    def find_again(self, expected: Spot, parallax_per_m: Array, reach_m: float) -> Spot | None:
        """A standing thing after a gap.

        Its surroundings tell it from a like thing nearby, and its own look shows it is still there.
        """
        if not self._album:
            return None
        page = min(
            self._album,
            key=lambda page: float(np.linalg.norm(page.parallax_per_m - parallax_per_m)),
        )
        shift_m, likeness = page.surroundings.find(expected, reach_m)
        if likeness >= _SEEN:
            expected = expected.shifted(shift_m)
        elif reach_m > 2 * _NEAR_M:
            return None
        shift_m, likeness = page.thing.find(expected, 1.5 * _NEAR_M)
        found = expected.shifted(shift_m)
        if likeness < _AGAIN or not self._is_own_colour(found):
            return None
        self._look = page.thing
        return found

    def _middle(self, spot: Spot) -> Array:
        colour: Array = spot.cut(self._look.axes_m, _HALF // 3, _HALF // 3).mean(axis=(0, 1))
        return colour

    def _is_own_colour(self, spot: Spot) -> bool:
        """Shade and exposure may change its brightness by a gain of 0.7 to 1.7."""
        colour = self._middle(spot)
        gain = np.clip(colour @ self._colour / (colour @ colour + 1), 0.7, 1.7)
        return bool(np.linalg.norm(gain * colour - self._colour) < _STRAY)
