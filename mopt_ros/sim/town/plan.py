"""A town while it is being laid out: what stands where, and which ground is still free."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mopt_ros.core.arrays import Array
from mopt_ros.sim.town.mesh import MeshBuilder, Visibility
from mopt_ros.sim.town.objects import Patch, TownObject
from mopt_ros.sim.town.palette import CLIMATES, Colours

T = TypeVar("T")

_CELLS_PER_M = 2


class Layer(IntEnum):
    """The order in which the ground is painted."""

    LAND = 0
    PATHS = 1
    KERBS = 2
    ROADS = 3
    DETAIL = 4


class TownPlan:
    """A town under construction: its objects, mesh, ground paint and occupied ground."""

    def __init__(self, rng: np.random.Generator, size_m: float) -> None:
        self.rng = rng
        self.size_m = size_m
        self.climate = self.pick(CLIMATES)
        self.density = rng.uniform(0.7, 1.0)
        self.asphalt = self.vary(np.full(3, rng.uniform(78, 150)), 0)
        self.mesh = MeshBuilder()
        self.objects: list[TownObject] = []
        self._layers: list[list[Patch]] = [[] for _ in Layer]
        self._taken = np.zeros((int(size_m * _CELLS_PER_M) + 1,) * 2, np.uint8)

    def chance(self, probability: float) -> bool:
        """True with this probability."""
        return self.rng.random() < probability

    def pick(self, options: Sequence[T], odds: Sequence[float] | None = None) -> T:
        """One of the options; the odds need not add up to one."""
        if odds is None:
            return options[int(self.rng.integers(len(options)))]
        return options[int(np.searchsorted(np.cumsum(odds), self.rng.random() * sum(odds)))]

    def vary(self, rgb: ArrayLike, brightness: float = 0.1) -> Array:
        """A similar colour, near enough to keep its name."""
        gain = self.rng.uniform(1 - brightness, 1 + brightness) + self.rng.uniform(-0.03, 0.03, 3)
        varied: Array = np.minimum(np.asarray(rgb) * gain, 255)
        return varied

    def colour(self, colours: Colours, odds: Sequence[float] | None = None) -> tuple[str, Array]:
        """A colour's name and one shade of it."""
        name = self.pick(list(colours), odds)
        return name, self.vary(colours[name])

    def turf(self, driest: float = 0.6) -> Array:
        """A colour between the climate's grass and its soil."""
        dry = self.rng.uniform(-0.2, driest)
        return self.vary(
            (1 - dry) * np.array(self.climate.grass) + dry * np.array(self.climate.soil), 0.13
        )

    def paint(
        self,
        layer: Layer,
        points_m: Array,
        rgb: ArrayLike,
        roughness: float = 0.3,
        width_m: float = 0.0,
        living: bool = False,
    ) -> None:
        """Adds a `Patch`."""
        self._layers[layer].append(Patch(points_m, np.asarray(rgb), roughness, width_m, living))

    def patches(self) -> tuple[Patch, ...]:
        """All paint, the lowest first."""
        return tuple(patch for layer in self._layers for patch in layer)

    def add(
        self,
        kind: str,
        colour: str,
        outline_m: Array,
        height_m: float,
        seen: Visibility = Visibility.ALWAYS,
    ) -> None:
        """Adds an object, which owns the faces added next. One that only the map has gets no id."""
        if seen == Visibility.ON_MAP:
            self.mesh.begin(0, seen)
            return
        number = len(self.objects) + 1
        on_map = seen == Visibility.ALWAYS
        self.objects.append(TownObject(number, kind, colour, outline_m, float(height_m), on_map))
        self.mesh.begin(number, seen)

    def inside(self, points_m: Array) -> bool:
        """Whether all points lie in the town's square."""
        return bool(np.abs(points_m).max() < self.size_m / 2)

    def reserve(self, points_m: Array, width_m: float = 0.0) -> None:
        """Marks a polygon, or a line of this width, as occupied, whether it was free or not."""
        cells = [self._cells(points_m)]
        if width_m:
            cv2.polylines(self._taken, cells, False, (1,), round(width_m * _CELLS_PER_M))
        else:
            cv2.fillPoly(self._taken, cells, (1,))

    def is_free(self, outline_m: Array) -> bool:
        """Whether a polygon lies in the town and on nothing else."""
        if not self.inside(outline_m):
            return False
        cells = self._cells(outline_m)
        x, y, width, height = cv2.boundingRect(cells)
        mask = np.zeros((height, width), np.uint8)
        cv2.fillPoly(mask, [cells], (1,), offset=(-x, -y))
        return not (mask & self._taken[y : y + height, x : x + width]).any()

    def claim(self, outline_m: Array) -> bool:
        """Marks a polygon as occupied if it is free, and returns whether it was."""
        free = self.is_free(outline_m)
        if free:
            self.reserve(outline_m)
        return free

    def _cells(self, points_m: Array) -> Array:
        return np.asarray((points_m + self.size_m / 2) * _CELLS_PER_M, np.int32)
