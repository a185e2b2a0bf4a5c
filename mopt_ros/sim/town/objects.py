"""A town's labelled objects, and the paint on its ground."""

from __future__ import annotations

from dataclasses import dataclass

from mopt_ros.core.arrays import Array


@dataclass(frozen=True, eq=False)
class TownObject:
    """A labelled object of the town, such as a house or a car.

    `outline_m` is the (n, 2) footprint, east and north; `colour` names the roof or body.
    """

    id: int
    kind: str
    colour: str
    outline_m: Array
    height_m: float
    on_map: bool

    @property
    def centre_m(self) -> Array:
        """The (2,) centre of the footprint's north-up box."""
        centre: Array = (self.outline_m.min(axis=0) + self.outline_m.max(axis=0)) / 2
        return centre


@dataclass(frozen=True, eq=False)
class Patch:
    """Paint on the ground: a filled (n, 2) polygon, or a line through the points if it has a width.

    `roughness` runs from 0 (water) to 1 (scrub). A `living` patch changes with the season.
    """

    points_m: Array
    rgb: Array
    roughness: float
    width_m: float = 0.0
    living: bool = False
