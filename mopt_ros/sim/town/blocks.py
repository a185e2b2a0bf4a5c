"""Fills each block of the street grid with houses, industry, parks or sports grounds."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from mopt_ros.sim.town import buildings, grounds, props
from mopt_ros.sim.town.palette import CONCRETE
from mopt_ros.sim.town.plan import Layer, TownPlan
from mopt_ros.sim.town.shapes import Site
from mopt_ros.sim.town.streets import Block

Use = Callable[[TownPlan, Block], None]


def fill_blocks(plan: TownPlan, blocks: list[Block]) -> None:
    """Gives every block a use. The central ones share out one of each, so no town lacks any."""
    central: list[Use] = []
    rings: list[list[Use]] = [
        [_sports, _homes],
        [_flats, _homes, _offices],
        [_industry, _park, _homes, _pitch],
    ]
    for ring in rings:
        central += [ring[index] for index in plan.rng.permutation(len(ring))]
    uses = (_homes, _flats, _offices, _industry, _park, _waste, _wood, _field)
    urban = (plan.rng.uniform(5, 14), *plan.rng.uniform(0.8, 3, 3), 0.6, 0.6, 0.3, 0.2)
    rural = (3, 0.2, 0.2, 1, 0.5, 1, 1.5 * plan.climate.tree_cover, 4)
    for index, block in enumerate(blocks):
        built_up = block.distance_m < 0.6 * plan.size_m * plan.density
        use = plan.pick(uses, urban if built_up else rural)
        plan.paint(Layer.LAND, block.outline(7), plan.turf(), 0.9, living=True)
        (central[index] if index < len(central) else use)(plan, block)


def _spots(plan: TownPlan, block: Block, count: float, reach: float = 1.0) -> Iterator[Site]:
    size = np.array([block.length_m, block.width_m]) * reach / 2
    for x_m, y_m in plan.rng.uniform(-1, 1, (int(count), 2)) * size:
        yield block.site(x_m, y_m)


def _fit(plan: TownPlan, block: Block, build: Callable[[Site], bool], count: int = 1) -> None:
    """Tries places, nearer and nearer the block's middle, until `count` things are built."""
    tries = (site for reach in (0.8, 0.6, 0.4) for site in _spots(plan, block, 30, reach))
    for _ in islice(filter(build, tries), count):
        pass


def _trees(plan: TownPlan, block: Block, per_hectare: float, largest_m: float = 5.5) -> None:
    count = per_hectare * plan.climate.tree_cover * block.length_m * block.width_m / 1e4
    for site in _spots(plan, block, count + plan.rng.random()):
        props.tree(plan, site, plan.rng.uniform(0.8, largest_m))


def _people(plan: TownPlan, block: Block, count: int) -> None:
    for site in _spots(plan, block, count):
        if plan.claim(site.rectangle(1, 1)):
            props.person(plan, site.at(0, 0, plan.rng.uniform(0, 7)))


def _people_by_buildings(plan: TownPlan, first: int, share: float) -> None:
    for built in plan.objects[first:]:
        if (
            built.kind not in ("tree", "bush", "truck")
            and built.height_m > 3
            and plan.chance(share)
        ):
            start, step = built.outline_m[0], built.outline_m[1] - built.outline_m[0]
            wall = Site(start[0], start[1], math.atan2(step[1], step[0]))
            site = wall.at(plan.rng.random() * math.hypot(*step), -plan.rng.uniform(2, 4))
            if plan.claim(site.rectangle(0.6, 0.6)):
                props.person(plan, site)


def _wear(plan: TownPlan, block: Block, count: int) -> None:
    for site in _spots(plan, block, count, 0.85):
        size = plan.rng.uniform(2, 0.3 * min(block.length_m, block.width_m) + 2, 2)
        patch = site.at(0, 0, plan.rng.uniform(0, 7)).blob(plan.rng, *size)
        plan.paint(Layer.LAND, patch, plan.turf(1.0), 1, living=True)


def _path(plan: TownPlan, block: Block, paved: bool = True) -> None:
    x = np.linspace(-1, 1, 24)
    start, slope, sway, phase = plan.rng.uniform(-1, 1, 4)
    y = 0.3 * start + 0.4 * slope * x + 0.3 * sway * np.sin(3 * x + 3 * phase)
    x, y = (x, y) if plan.chance(0.5) else (y, x)
    line = block.place(np.stack([x * (block.length_m / 2 + 4), y * (block.width_m / 2 + 4)], 1))
    rgb = plan.vary(CONCRETE if paved else plan.climate.soil) * 1.05
    plan.paint(Layer.PATHS, line, rgb, 0.6, plan.rng.uniform(1.2, 2.6))


def _homes(plan: TownPlan, block: Block) -> None:
    first, depth_m = len(plan.objects), block.width_m / 2
    frontage_m = plan.rng.uniform(13, 18) / plan.density
    for side in (-1, 1):
        widths = plan.rng.uniform(0.85, 1.2, max(2, round(block.length_m / frontage_m)))
        widths *= block.length_m / widths.sum()
        for end_m, width_m in zip(np.cumsum(widths), widths, strict=True):
            x_m = end_m - width_m / 2 - block.length_m / 2
            _plot(plan, block.part(x_m, side * depth_m / 2, width_m, depth_m, 1 + side))
    _people_by_buildings(plan, first, 0.15)
    _trees(plan, block, plan.rng.uniform(70, 170))


def _plot(plan: TownPlan, plot: Block) -> None:
    """One house and garden, with the street at -y."""
    rng, x, y = plan.rng, plot.length_m / 2, plot.width_m / 2
    plan.paint(Layer.LAND, plot.outline(), plan.turf(0.9), rng.uniform(0.6, 1), living=True)
    _wear(plan, plot, 2)
    length_m = min(rng.uniform(0.75, 1) * (2 * x - 4.5), 19)
    width_m, setback_m = rng.uniform(8, min(14, max(1.1 * y, 9))), rng.uniform(2, 5)
    side = plan.pick((-1, 1))
    site = plot.site(-1.4 * side, setback_m + width_m / 2 - y, rng.normal(0, 0.025))
    if not (plan.chance(0.95) and buildings.house(plan, site, length_m, width_m)):
        return
    paving = plan.vary(plan.pick((CONCRETE, CONCRETE, (110, 108, 106), plan.climate.soil)), 0.15)
    drive_m = side * (length_m / 2 + 0.5)
    drive = plot.site(drive_m, setback_m - y, math.pi / 2)
    plan.paint(Layer.PATHS, drive.rectangle(2 * setback_m + 10, 3), paving, 0.5)
    plan.paint(Layer.PATHS, plot.place([(-side, -y - 4), (-side, setback_m - y)]), paving, 0.5, 1)
    if plan.claim(drive.at(1, 0).rectangle(5.4, 1.2)):
        props.vehicles(plan, drive.at(1, 0), 0.5)
    garden = plot.site(rng.uniform(-0.3, 0.3) * x, (setback_m + width_m) / 2 + 0.3)
    if plan.chance(0.2):
        grounds.pool(plan, garden, rng.uniform(6, 10), rng.uniform(3, 4.5))
    elif plan.chance(0.5):
        bed = garden.rectangle(*rng.uniform(2, 7, 2))
        plan.paint(Layer.PATHS, bed, plan.vary(plan.pick((CONCRETE, plan.climate.soil)), 0.3), 0.9)
    if plan.chance(0.45):
        shed = plot.site(side * (x - 4), y - 3.3)
        buildings.house(plan, shed, rng.uniform(3, 6), rng.uniform(2.5, 4), "shed")
    if plan.chance(0.8):
        props.boundary(plan, plot.site(x, 2, math.pi / 2), 2 * y - 4)
    if plan.chance(0.6):
        props.boundary(plan, plot.site(0, y), 2 * x)


def _tall(plan: TownPlan, block: Block, kind: str, widest_m: float, count: int) -> None:
    rng = plan.rng

    def build(site: Site) -> bool:
        size = rng.uniform(20, 48), rng.uniform(12, widest_m)
        built = buildings.tall_building(plan, site, size[0], size[1], kind)
        if built:
            _people_by_buildings(plan, len(plan.objects) - 1, 0.7)
            plan.reserve(site.rectangle(size[0] + 6, size[1] + 6))
        return built

    _fit(plan, block, build)
    _fit(plan, block, lambda site: grounds.car_park(plan, site, rng.uniform(20, 45), 16))
    _fit(plan, block, build, count - 1)
    _path(plan, block)
    _people(plan, block, 5)
    _trees(plan, block, 70)


def _flats(plan: TownPlan, block: Block) -> None:
    _wear(plan, block, 6)
    _path(plan, block)
    _tall(plan, block, "apartment block", 25, 3)


def _offices(plan: TownPlan, block: Block) -> None:
    plan.paint(Layer.LAND, block.outline(-plan.rng.uniform(0, 6)), plan.vary(CONCRETE) * 0.9, 0.6)
    for site in _spots(plan, block, 5, 0.7):
        lawn = site.rectangle(*plan.rng.uniform(6, 20, 2))
        plan.paint(Layer.LAND, lawn, plan.turf(0.2), 0.8, living=True)
    _tall(plan, block, "office building", 36, 2)


def _industry(plan: TownPlan, block: Block) -> None:
    rng, first = plan.rng, len(plan.objects)
    yard = plan.vary(plan.pick((CONCRETE, (124, 122, 120), plan.climate.soil)))
    plan.paint(Layer.LAND, block.outline(1), yard, 0.7)
    for site in _spots(plan, block, 10, 0.8):
        plan.paint(Layer.LAND, site.rectangle(*rng.uniform(3, 16, 2)), plan.vary(yard, 0.15), 0.8)

    def hall(site: Site) -> bool:
        return buildings.warehouse(plan, site, rng.uniform(24, 52), rng.uniform(15, 30))

    def lorry(site: Site) -> bool:
        site = site.at(0, 0, plan.pick((0, math.pi / 2)))
        free = plan.claim(site.rectangle(12, 3.5))
        if free:
            props.vehicles(plan, site, 0.6, truck=True)
        return free

    _fit(plan, block, hall)
    if plan.chance(0.5) or all(built.kind != "storage tank" for built in plan.objects):
        radius_m = rng.uniform(4, 8.5)
        _fit(plan, block, lambda site: buildings.tank(plan, site, radius_m), plan.pick((1, 2, 4)))
    _fit(plan, block, hall, 2)
    _fit(plan, block, lorry, 5)
    _people_by_buildings(plan, first, 0.5)
    _trees(plan, block, 15)


def _sports(plan: TownPlan, block: Block) -> None:
    rng = plan.rng
    _wear(plan, block, 5)
    _path(plan, block)
    _fit(plan, block, lambda site: grounds.tennis_court(plan, site))
    _fit(plan, block, lambda site: grounds.pool(plan, site, rng.uniform(16, 25), 10))
    _fit(plan, block, lambda site: grounds.basketball_court(plan, site))
    _fit(plan, block, lambda site: buildings.house(plan, site, 15, 9))
    _fit(plan, block, lambda site: grounds.car_park(plan, site, rng.uniform(16, 28), 16))
    _people(plan, block, 10)
    _trees(plan, block, 70, 4.5)


def _pitch(plan: TownPlan, block: Block) -> None:
    longest_m = min(block.length_m, block.width_m / 0.62)
    for share in (0.92, 0.8, 0.68, 0.55):
        if grounds.football_pitch(plan, block.site(0, 0), share * longest_m):
            for site in _spots(plan, block, int(plan.rng.integers(6)), 0.4):
                props.person(plan, site)
            break
    _trees(plan, block, 60, 4)


def _park(plan: TownPlan, block: Block) -> None:
    rng = plan.rng
    _wear(plan, block, 10)
    _path(plan, block)
    _path(plan, block, paved=False)
    _fit(plan, block, lambda site: grounds.pond(plan, site, *rng.uniform((24, 16), (50, 34))))
    if plan.chance(0.25):
        court = plan.pick((grounds.tennis_court, grounds.basketball_court))
        _fit(plan, block, lambda site: court(plan, site))
    _people(plan, block, 6)
    _trees(plan, block, 90, 6.5)


def _waste(plan: TownPlan, block: Block) -> None:
    plan.paint(Layer.LAND, block.outline(), plan.vary(plan.climate.soil), 1)
    _wear(plan, block, 16)
    for _ in range(3):
        _path(plan, block, paved=False)
    _people(plan, block, 1)
    _trees(plan, block, 50, 2.6)


def _wood(plan: TownPlan, block: Block) -> None:
    plan.paint(Layer.LAND, block.outline(-2), plan.turf() * 0.7, 1, living=True)
    for site in _spots(plan, block, block.length_m * block.width_m / 30):
        props.tree(plan, site, plan.rng.uniform(3.5, 6.5))


def _field(plan: TownPlan, block: Block) -> None:
    strips = plan.pick((1, 2, 3))
    length_m = block.length_m / strips
    for strip in range(strips):
        x_m = (strip - (strips - 1) / 2) * length_m
        field = block.part(x_m, 0, length_m - 2, block.width_m)
        if plan.chance(0.5):
            field = block.part(x_m, 0, block.width_m, length_m - 2, 1)
        rgb = plan.vary(plan.turf(1.2), 0.15)
        plan.paint(Layer.LAND, field.outline(), rgb, 0.7, living=True)
        x, y = field.length_m / 2 - 1, field.width_m / 2 - 1
        for y_m in np.arange(-y, y, plan.rng.uniform(1.4, 3.5)):
            furrow = field.place(np.linspace((-x, y_m), (x, y_m), 7))
            plan.paint(Layer.LAND, furrow, rgb * plan.rng.uniform(0.8, 0.92), 0.9, 0.5, True)
        if plan.inside(field.outline()) and plan.is_free(field.outline(-3)):
            plan.reserve(field.outline(-3))
            plan.add("field", "green" if rgb[1] > rgb[0] else "brown", field.outline(), 0)
    _trees(plan, block, 50)
