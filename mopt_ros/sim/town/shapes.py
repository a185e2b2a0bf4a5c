"""Plane figures. Polygons are (n, 2) metres and run anticlockwise."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mopt_ros.core.arrays import Array


@dataclass(frozen=True)
class Site:
    """A 2D frame (origin and heading) in which a building or a court is drawn."""

    east_m: float
    north_m: float
    angle_rad: float = 0.0

    def place(self, points_m: ArrayLike) -> Array:
        """Transforms (..., 2) points from this frame to the town's."""
        cos, sin = math.cos(self.angle_rad), math.sin(self.angle_rad)
        turned = np.asarray(points_m, np.float64) @ np.array([[cos, sin], [-sin, cos]])
        placed: Array = turned + np.array([self.east_m, self.north_m])
        return placed

    def at(self, x_m: float, y_m: float, turn_rad: float = 0.0) -> Site:
        """A child frame, given in this one."""
        cos, sin = math.cos(self.angle_rad), math.sin(self.angle_rad)
        return Site(
            self.east_m + cos * x_m - sin * y_m,
            self.north_m + sin * x_m + cos * y_m,
            self.angle_rad + turn_rad,
        )

    def rectangle(self, length_m: float, width_m: float) -> Array:
        """A centred rectangle with its length along x."""
        x, y = length_m / 2, width_m / 2
        return self.place([(-x, -y), (x, -y), (x, y), (-x, y)])

    def circle(self, radius_m: float, corners: int = 24) -> Array:
        """A regular polygon."""
        return self.place(radius_m * unit_circle(corners))

    def blob(self, rng: np.random.Generator, length_m: float, width_m: float) -> Array:
        """An uneven oval, no larger than the given size."""
        angles = np.linspace(0, math.tau, 32, endpoint=False)
        waves = np.arange(2, 7)[:, None]
        ripple = rng.uniform(0, 0.4, (5, 1)) / waves
        radius = 1 + (ripple * np.sin(waves * angles + rng.uniform(0, 7, (5, 1)))).sum(axis=0)
        size = np.array([length_m, width_m]) / 2 / radius.max()
        return self.place(unit_circle(32) * radius[:, None] * size)


def unit_circle(corners: int) -> Array:
    """Evenly spaced directions."""
    angles = np.arange(corners) * (math.tau / corners)
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def lifted(points_m: Array, height_m: float) -> Array:
    """(n, 2) points to (n, 3) at one height."""
    points = np.full((len(points_m), 3), height_m, np.float64)
    points[:, :2] = points_m
    return points
