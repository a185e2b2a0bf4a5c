"""A camera placed over the ground: pixels to places and back."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.local_frame import LocalFrame
from mopt_ros.geometry.pose import Pose, rotation_from_vector
from mopt_ros.geometry.terrain import Terrain

DEGREES_OF_FREEDOM = 8
"""A view moves east, north and up, turns about those three axes, and tilts its ground two ways."""


@dataclass(frozen=True, eq=False)
class View:
    """A camera model, its pose and the terrain that it sees. Lengths are metres in `frame`."""

    frame: LocalFrame
    camera: Camera
    pose: Pose
    terrain: Terrain

    @property
    def height_m(self) -> float:
        """The camera's height over the DEM below it, or without one over the level ground."""
        position_m, relief = self.pose.position_m, self.terrain.relief
        ground_m = 0 if relief is None else relief.sample(relief.heights_m, position_m)
        return max(float(position_m[2] - ground_m), 1)

    def directions(self, pixels: Array) -> Array:
        """(n, 2) pixels to (n, 3) directions east, north and up."""
        directions: Array = self.camera.pixel_to_ray(pixels) @ self.pose.enu_from_optical.T
        return directions

    def pixel_to_world(self, pixels: Array) -> Array:
        """(n, 2) pixels to (n, 3) points on the ground; NaN where the ray misses it."""
        return self.terrain.intersect(self.pose.position_m, self.directions(pixels))

    def pixel_to_level(self, pixels: Array, heights_m: Array | float) -> Array:
        """(n, 2) pixels to the (n, 2) places at which their rays have come down to `heights_m`."""
        directions = self.directions(pixels)
        steps = (self.pose.position_m[2] - heights_m) / np.maximum(-directions[:, 2], 1e-3)
        places: Array = self.pose.position_m[:2] + directions[:, :2] * steps[:, None]
        return places

    def world_to_pixel(self, points_m: Array) -> Array:
        """(..., 3) points to pixels; NaN behind the camera."""
        return self.camera.ray_to_pixel(self.pose.world_to_optical(points_m))

    def parallax_per_m(self, points_m: Array) -> Array:
        """Relief displacement: (..., 2) metres for each metre of height, at (..., 3) points."""
        offsets = points_m - self.pose.position_m
        parallax_per_m: Array = offsets[..., :2] / np.maximum(-offsets[..., 2:], 1e-3)
        return parallax_per_m

    def moved(self, step: Array) -> View:
        """After a step along each of the FREEDOMS, in metres, radians and slope."""
        return replace(self, pose=self.pose.moved(step), terrain=self.terrain.tilted(step[6:]))

    def raised(self, rise_m: float) -> View:
        """The same camera over terrain that is `rise_m` higher everywhere."""
        return replace(self, terrain=replace(self.terrain, level_m=self.terrain.level_m + rise_m))

    def similarity_transformed(
        self, anchor_m: Array, target_m: Array, turn_rad: float, scale: float
    ) -> View:
        """The view after a turn and scaling about `anchor_m`, which is moved to `target_m`."""
        turn = rotation_from_vector((0, 0, turn_rad))
        offset = self.pose.position_m - self.terrain.draped(anchor_m)
        terrain = replace(self.terrain, pivot_m=(target_m[0], target_m[1]))
        position = terrain.draped(target_m) + scale * turn @ offset
        return replace(
            self, pose=Pose(position, turn @ self.pose.enu_from_optical), terrain=terrain
        )

    def jacobian(self, pixels: Array, places_m: Array) -> Array:
        """(n, 2, FREEDOMS): of the places seen at pixels, by the view's state."""
        directions = self.directions(pixels)
        east, north = (directions[:, :2] / np.maximum(-directions[:, 2:], 1e-3)).T
        drop_m = self.pose.position_m[2] - self.terrain.height_m(places_m)
        x_m, y_m = (places_m[:, :2] - self.terrain.pivot_m).T
        one, zero = np.ones_like(east), np.zeros_like(east)
        rows = np.array([
            [one, zero, east, east * north, -1 - east**2, -north, -east * x_m, -east * y_m],
            [zero, one, north, 1 + north**2, -east * north, east, -north * x_m, -north * y_m],
        ])  # fmt: skip
        rows[:, 3:6] *= drop_m
        return rows.transpose(2, 0, 1)
