"""Everything that stands above the ground, as flat convex faces."""

from __future__ import annotations

from dataclasses import dataclass, fields
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from mopt_ros.core.arrays import Array
from mopt_ros.sim.town.shapes import lifted


class Pattern(IntEnum):
    """The repeating texture that multiplies a face's colour."""

    PLAIN = 0
    TILES = 1
    RIBS = 2
    GRAVEL = 3
    LEAVES = 4
    SOLAR = 5
    WINDOWS = 6
    BALCONIES = 7
    GLAZING = 8


class Visibility(IntEnum):
    """Whether a face shows to the camera, on the map (which is older), or both."""

    ALWAYS = 0
    BY_CAMERA = 1
    ON_MAP = 2


@dataclass(frozen=True, eq=False)
class Mesh:
    """The town's quad faces with their colours and labels, as arrays.

    One row a face. `corners_m` is (n, 4, 3), anticlockwise from outside.

    A triangle repeats its last corner. `object_id` is 0 for what has no name, such as a fence.
    """

    corners_m: Array
    rgb: Array
    pattern: Array
    object_id: Array
    seen: Array

    def without(self, seen: Visibility) -> Mesh:
        """The mesh without the faces of this visibility."""
        keep = self.seen != seen
        return Mesh(*(getattr(self, field.name)[keep] for field in fields(self)))


class MeshBuilder:
    """Collects faces, which belong to the object last begun."""

    def __init__(self) -> None:
        self._corners: list[Array] = []
        self._rgb: list[Array] = []
        self._labels: list[tuple[int, int, int]] = []
        self._owner = (0, Visibility.ALWAYS)

    def begin(self, object_id: int = 0, seen: Visibility = Visibility.ALWAYS) -> None:
        """Starts the next object."""
        self._owner = (object_id, seen)

    def faces(self, corners_m: ArrayLike, rgb: ArrayLike, pattern: Pattern = Pattern.PLAIN) -> None:
        """Adds (n, 4, 3) faces with one colour, or one each."""
        corners = np.asarray(corners_m, np.float64).reshape(-1, 4, 3)
        self._corners.append(corners)
        self._rgb.append(np.full((len(corners), 3), rgb, np.float32))
        self._labels.append((pattern, *self._owner))

    def band(self, low_m: Array, high_m: Array, rgb: ArrayLike, pattern: Pattern) -> None:
        """Joins two (n, 3) rings. The upper may shrink to a ridge or a point."""
        after = np.arange(1, len(low_m) + 1) % len(low_m)
        self.faces(np.stack([low_m, low_m[after], high_m[after], high_m], axis=1), rgb, pattern)

    def box(
        self,
        outline_m: Array,
        low_m: float,
        high_m: float,
        rgb: ArrayLike,
        pattern: Pattern = Pattern.PLAIN,
    ) -> None:
        """Four walls and a lid of one material."""
        lid = lifted(outline_m, high_m)
        self.band(lifted(outline_m, low_m), lid, rgb, pattern)
        self.faces(lid, rgb, pattern)

    def build(self) -> Mesh:
        """The mesh of all faces added so far."""
        counts = [len(corners) for corners in self._corners]
        pattern, object_id, seen = np.repeat(np.array(self._labels, np.int32), counts, axis=0).T
        return Mesh(
            np.concatenate(self._corners), np.concatenate(self._rgb), pattern, object_id, seen
        )
