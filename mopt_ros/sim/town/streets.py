"""A turned, bent and uneven street grid, and the blocks between its streets."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from numpy.typing import ArrayLike

from mopt_ros.core.arrays import Array
from mopt_ros.sim.town import props
from mopt_ros.sim.town.palette import CONCRETE, MARKING
from mopt_ros.sim.town.plan import Layer, TownPlan
from mopt_ros.sim.town.shapes import Site

# From a street's centre line to the first plot: the widest carriageway and its pavement.
_VERGE_M = 7.0


@dataclass(frozen=True, eq=False)
class StreetGrid:
    """The street grid's transform: square coordinates, bent by two sine waves, then rotated."""

    axes: Site
    bend_m: Array
    wavelength_m: Array
    phase_rad: Array

    def place(self, points_m: ArrayLike) -> Array:
        """(..., 2) grid coordinates in the town's axes."""
        points = np.asarray(points_m, np.float64)
        waves = np.sin(points[..., ::-1] * math.tau / self.wavelength_m + self.phase_rad)
        return self.axes.place(points + self.bend_m * waves)


@dataclass(frozen=True)
class Block:
    """A rectangle of the grid with axes of its own, which bend with the streets."""

    grid: StreetGrid
    axes: Site
    length_m: float
    width_m: float

    def place(self, points_m: ArrayLike) -> Array:
        """(..., 2) points of the block in the town's axes."""
        return self.grid.place(self.axes.place(points_m))

    def site(self, x_m: float, y_m: float, turn_rad: float = 0.0) -> Site:
        """Rigid axes at a point, along the street nearby."""
        (east, north), ahead = self.place([(x_m, y_m), (x_m + 1, y_m)])
        return Site(east, north, math.atan2(ahead[1] - north, ahead[0] - east) + turn_rad)

    def part(self, x_m: float, y_m: float, length_m: float, width_m: float, turn: int = 0) -> Block:
        """A smaller rectangle about a point, turned by quarter turns."""
        return Block(self.grid, self.axes.at(x_m, y_m, turn * math.pi / 2), length_m, width_m)

    def outline(self, margin_m: float = 0.0) -> Array:
        """The bent border, grown by a margin."""
        corners = Site(0, 0).rectangle(self.length_m + 2 * margin_m, self.width_m + 2 * margin_m)
        steps = np.arange(6)[:, None, None] / 6
        sides = corners + steps * (np.roll(corners, -1, axis=0) - corners)
        return self.place(sides.transpose(1, 0, 2).reshape(-1, 2))

    @property
    def distance_m(self) -> float:
        """The distance from the town's centre."""
        return float(np.linalg.norm(self.place((0, 0))))


def lay_streets(plan: TownPlan) -> list[Block]:
    """Paints the streets with their traffic, and returns the blocks, the most central first."""
    rng = plan.rng
    # Streets along the map's axes would hide mistakes about rotation.
    axes = Site(0, 0, math.radians(rng.uniform(12, 78) + plan.pick((0, 90))))
    grid = StreetGrid(axes, rng.uniform(1, 11, 2), rng.uniform(300, 560, 2), rng.uniform(0, 7, 2))
    xs, ys = _lines(plan, rng.uniform(76, 112)), _lines(plan, rng.uniform(58, 76))
    circle = (xs[np.abs(xs - rng.uniform(-110, 110)).argmin()], ys[np.abs(ys - 70).argmin()])
    island = Site(*grid.place(circle))
    for along, across, turn_rad in ((xs, ys, 0.0), (ys, -xs, math.pi / 2)):
        for offset in across:
            width_m = plan.pick((5.5, 7.0, 9.5))
            rgb = plan.vary(plan.asphalt, 0.12)
            for start, end in pairwise(along):
                middle = Site(0, 0, turn_rad).at((start + end) / 2, offset)
                street = Block(grid, middle, end - start, width_m)
                # Missing links make T-junctions and larger blocks.
                if street.distance_m < 0.8 * plan.size_m and (width_m > 9 or plan.chance(0.85)):
                    _street(plan, street, rgb, island)
    _roundabout(plan, island)
    blocks = []
    for (x0, x1), (y0, y1) in product(pairwise(xs), pairwise(ys)):
        middle = Site((x0 + x1) / 2, (y0 + y1) / 2, plan.pick((0, math.pi)))
        block = Block(grid, middle, x1 - x0 - 2 * _VERGE_M, y1 - y0 - 2 * _VERGE_M)
        if np.abs(block.outline(_VERGE_M)).max(axis=1).min() < plan.size_m / 2:
            blocks.append(block)
    return sorted(blocks, key=lambda block: block.distance_m)


def _lines(plan: TownPlan, spacing_m: float) -> Array:
    count = 2 * math.ceil(0.75 * plan.size_m / spacing_m) + 3
    lines = np.cumsum(spacing_m * plan.rng.uniform(0.85, 1.25, count))
    centred: Array = lines - lines[count // 2] + plan.rng.uniform(-0.5, 0.5) * spacing_m
    return centred


def _street(plan: TownPlan, street: Block, rgb: Array, island: Site) -> None:
    rng, half_m, width_m = plan.rng, street.length_m / 2, street.width_m

    def line(x0_m: float, x1_m: float, y_m: float, points: int = 12) -> Array:
        return street.place(np.linspace((x0_m, y_m), (x1_m, y_m), points))

    centre = line(-half_m, half_m, 0)
    plan.reserve(centre, width_m + 3)
    kerb = plan.vary(CONCRETE if width_m > 6 else plan.climate.soil, 0.06)
    plan.paint(Layer.KERBS, centre, kerb, 0.5, width_m + (3.4 if width_m > 6 else 1.2))
    plan.paint(Layer.ROADS, centre, plan.vary(rgb, 0.03), 0.35, width_m)
    free_m = half_m - 9
    for side in (-1, 1):
        plan.paint(Layer.ROADS, line(-free_m, free_m, side * width_m / 4), rgb * 0.95, 0.45, 1.4)
    for _ in range(rng.integers(5)):
        spot = street.site(rng.uniform(-free_m, free_m), rng.uniform(-0.25, 0.25) * width_m)
        repair = spot.rectangle(rng.uniform(1, 9), rng.uniform(0.7, 2.4))
        plan.paint(Layer.ROADS, repair, plan.vary(rgb, 0.22), 0.4)
    if width_m > 6:
        for x_m in np.arange(2 - free_m, free_m - 5, 7.0):
            plan.paint(Layer.ROADS, line(float(x_m), float(x_m) + 3, 0, 2), MARKING, 0.7, 0.15)
        for end in (-1, 1):
            if plan.chance(0.35):
                for y_m in np.arange(0.7 - width_m / 2, width_m / 2 - 0.4, 1.1):
                    stripe = street.site(end * (free_m + 1), float(y_m)).rectangle(3, 0.45)
                    plan.paint(Layer.ROADS, stripe, MARKING, 0.7)
    leafy = plan.chance(0.4 * plan.climate.tree_cover)
    for side, x_m in product((-1, 1), np.arange(4 - free_m, free_m - 4, 12.0)):
        lane = street.site(
            x_m + rng.uniform(0, 1), side * (width_m / 2 - 1.4), (side > 0) * math.pi
        )
        if math.hypot(lane.east_m - island.east_m, lane.north_m - island.north_m) < 22:
            continue
        props.vehicles(plan, lane, 0.13, truck=plan.chance(0.12))
        if plan.chance(0.05):
            props.person(plan, lane.at(0, -2.2, rng.uniform(0, 7)))
        if leafy and plan.chance(0.7):
            props.tree(plan, lane.at(4, -5.6), rng.uniform(2.2, 3.6))


def _roundabout(plan: TownPlan, site: Site) -> None:
    outline = site.circle(13.5, 40)
    if not plan.inside(outline):
        return
    plan.reserve(site.circle(15.5))
    plan.paint(Layer.KERBS, site.circle(15.2, 40), CONCRETE, 0.5)
    plan.paint(Layer.ROADS, outline, plan.asphalt, 0.35)
    plan.paint(Layer.ROADS, site.circle(7.2), CONCRETE, 0.5)
    plan.paint(Layer.ROADS, site.circle(6.2), plan.turf(0.1), 0.9, living=True)
    plan.add("roundabout", "grey", outline, 0)
