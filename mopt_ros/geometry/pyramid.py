"""An image pyramid, so that a picture can be sampled at any step without aliasing."""

from __future__ import annotations

import cv2

from mopt_ros.core.arrays import Image

_SMALLEST_PX = 16


class Pyramid:
    """A lazy pyramid: each level is half as wide as the one before."""

    def __init__(self, image: Image) -> None:
        self._levels = {0: image}

    def at_least(self, width_px: float) -> Image:
        """The smallest level that is this wide; the whole picture if none is."""
        level, image = 0, self._levels[0]
        while image.shape[1] >= 2 * width_px and min(image.shape[:2]) >= _SMALLEST_PX:
            level += 1
            if level not in self._levels:
                height, width = (side // 2 for side in image.shape[:2])
                # An exact halving is many times faster than any other ratio.
                method = (
                    cv2.INTER_LINEAR if (image.shape[0] | image.shape[1]) & 1 else cv2.INTER_AREA
                )
                self._levels[level] = cv2.resize(image, (width, height), interpolation=method)
            image = self._levels[level]
        return image
