"""A north-up raster of square pixels on a local frame."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.boxes import box_corners
from mopt_ros.geometry.local_frame import LocalFrame


@dataclass(frozen=True)
class Grid:
    """A raster's georeference. `west_m` and `north_m` are the outer corner of the first pixel."""

    frame: LocalFrame
    west_m: float
    north_m: float
    resolution_m: float
    width: int
    height: int

    @classmethod
    def centred(cls, frame: LocalFrame, centre_m: Array, side_m: float, size: int) -> Grid:
        """A square of `size` pixels a side."""
        west, north = float(centre_m[0]) - side_m / 2, float(centre_m[1]) + side_m / 2
        return cls(frame, west, north, side_m / size, size, size)

    @classmethod
    def covering(
        cls, frame: LocalFrame, points_m: Array, resolution_m: float, multiple: int
    ) -> Grid:
        """The least grid around (n, 2) points whose edges lie on whole `multiple`s of pixels."""
        step = resolution_m * multiple
        low = np.floor(points_m[:, :2].min(axis=0) / step)
        high = np.floor(points_m[:, :2].max(axis=0) / step) + 1
        width, height = (int(count) * multiple for count in high - low)
        return cls(frame, float(low[0] * step), float(high[1] * step), resolution_m, width, height)

    def padded(self, pixels: int) -> Grid:
        """With `pixels` more on every side."""
        return self.part(-pixels, -pixels, self.width + 2 * pixels, self.height + 2 * pixels)

    def coarsened(self, factor: int) -> Grid:
        """The same ground in cells of `factor` pixels a side."""
        width, height = self.width // factor, self.height // factor
        return replace(self, resolution_m=self.resolution_m * factor, width=width, height=height)

    def refined(self, factor: int) -> Grid:
        """The same ground with each pixel cut into `factor` a side."""
        width, height = self.width * factor, self.height * factor
        return replace(self, resolution_m=self.resolution_m / factor, width=width, height=height)

    def part(self, left: int, top: int, width: int, height: int) -> Grid:
        """A window, in this grid's pixels. It may reach beyond the edges."""
        west_m, north_m = self.pixel_to_world(np.array([left, top])).tolist()
        return Grid(self.frame, west_m, north_m, self.resolution_m, width, height)

    def pixel_to_world(self, pixels: Array) -> Array:
        """(..., 2) pixels x, y to metres east and north."""
        points: Array = pixels * (self.resolution_m, -self.resolution_m) + (
            self.west_m,
            self.north_m,
        )
        return points

    def world_to_pixel(self, points_m: Array) -> Array:
        """(..., 2 or 3) metres to pixels x, y."""
        offsets = points_m[..., :2] - (self.west_m, self.north_m)
        pixels: Array = offsets / (self.resolution_m, -self.resolution_m)
        return pixels

    def corners_m(self) -> Array:
        """The four outer corners, clockwise from the north-west."""
        return self.pixel_to_world(box_corners((0, 0, self.width, self.height)))

    def centres_m(self) -> Array:
        """(height, width, 2) metres of every pixel's centre."""
        pixels = np.stack(np.meshgrid(np.arange(self.width), np.arange(self.height)), axis=-1)
        return self.pixel_to_world(pixels + 0.5)
