"""The ground's height, and where rays meet it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.datum import Datum
from mopt_ros.geometry.grid import Grid

MAX_RANGE_M = 5000.0
_RANGES_M = np.concatenate([[0.0], np.geomspace(1, MAX_RANGE_M, 300)])
_MANY_RAYS = 100


@dataclass(frozen=True, eq=False)
class Relief:
    """A piece of a DEM. Holes and surroundings hold the nearest height, and are not `known`."""

    grid: Grid
    heights_m: Array
    known: Array
    datum: Datum = Datum.SEA_LEVEL

    def sample(self, values: Array, points_m: Array) -> Array:
        """One of this relief's arrays, read bilinearly at (..., 2) points."""
        limit = (self.grid.width - 1.001, self.grid.height - 1.001)
        pixels = np.nan_to_num(self.grid.world_to_pixel(points_m) - 0.5).clip(0, limit)
        x, y = pixels[..., 0].astype(int), pixels[..., 1].astype(int)
        fx, fy = pixels[..., 0] - x, pixels[..., 1] - y
        upper = values[y, x] * (1 - fx) + values[y, x + 1] * fx
        lower = values[y + 1, x] * (1 - fx) + values[y + 1, x + 1] * fx
        blended: Array = upper * (1 - fy) + lower * fy
        return blended


@dataclass(frozen=True, eq=False)
class Terrain:
    """A relief, or level ground at height 0, plus a plane for the slope that it lacks."""

    relief: Relief | None = None
    slope: tuple[float, float] = (0.0, 0.0)
    """The plane's rise for each metre east and north."""
    pivot_m: tuple[float, float] = (0.0, 0.0)
    """Where the plane adds nothing."""
    hills: Relief | None = None
    """Residual relief, estimated from the match."""
    level_m: float = 0.0
    """A constant offset of the height."""

    def height_m(self, points_m: Array) -> Array:
        """The ground's height at (..., 2 or 3) points."""
        heights: Array = (points_m[..., :2] - self.pivot_m) @ np.array(self.slope) + self.level_m
        for relief in filter(None, (self.relief, self.hills)):
            heights = heights + relief.sample(relief.heights_m, points_m)
        return heights

    def is_surveyed(self, point_m: Array) -> bool:
        """Whether the DEM has a height for this place."""
        return self.relief is not None and bool(
            self.relief.sample(self.relief.known, point_m) > 0.5
        )

    def draped(self, points_m: Array) -> Array:
        """(..., 2) points with the ground's height as their third coordinate."""
        return np.concatenate([points_m[..., :2], self.height_m(points_m)[..., None]], axis=-1)

    def tilted(self, change: Array) -> Terrain:
        """With `change` added to the slope."""
        return replace(self, slope=(self.slope[0] + change[0], self.slope[1] + change[1]))

    def intersect(self, origin_m: Array, directions: Array) -> Array:
        """Where (n, 3) rays first meet the ground; NaN for the sky, and from below the ground."""
        unit = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        if self.relief is None and self.hills is None:
            above_m = origin_m[2] - self.height_m(origin_m)
            sinking = unit[:, :2] @ np.array(self.slope) - unit[:, 2]
            meets = (above_m > 0) & (sinking * MAX_RANGE_M >= above_m)
            on_plane: Array = (
                origin_m + (above_m / np.where(meets, sinking, np.nan))[:, None] * unit
            )
            return on_plane
        rows = np.arange(len(unit))
        # Many rays at once only outline a view, and may step over a thin ridge.
        steps_m = _RANGES_M if len(unit) < _MANY_RAYS else _RANGES_M[::6]
        ranges = np.broadcast_to(steps_m, (len(unit), len(steps_m)))
        hit = np.ones(len(unit), bool)
        for _ in range(2):
            points = origin_m + ranges[..., None] * unit[:, None]
            clearance = points[..., 2] - self.height_m(points)
            first = (clearance <= 0).argmax(axis=1)
            hit &= first > 0
            near, far = ranges[rows, first - 1], ranges[rows, first]
            ranges = np.linspace(near, far, 9, axis=1)
        above, below = clearance[rows, first - 1], clearance[rows, first]
        share = above / np.where(hit, above - below, np.nan)
        points_m: Array = origin_m + (near + share * (far - near))[:, None] * unit
        return points_m
