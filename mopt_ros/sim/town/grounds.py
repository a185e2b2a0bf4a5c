"""Flat objects: pools, courts, pitches, ponds and car parks, each built on free ground."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from mopt_ros.core.arrays import Array
from mopt_ros.sim.town import props
from mopt_ros.sim.town.palette import CONCRETE, COURTS, MARKING
from mopt_ros.sim.town.plan import Layer, TownPlan
from mopt_ros.sim.town.shapes import Site


def pool(plan: TownPlan, site: Site, length_m: float, width_m: float) -> bool:
    """A swimming pool in a paved surround, with lanes if it is long."""
    deck = site.rectangle(length_m + 2.4, width_m + 2.4)
    if not plan.claim(deck):
        return False
    outline = site.rectangle(length_m, width_m)
    if length_m < 12 and plan.chance(0.3):
        outline = site.blob(plan.rng, length_m + 1, width_m + 1)
    rgb = plan.vary((72, 168, 204), 0.15)
    plan.paint(Layer.DETAIL, deck, plan.vary((204, 196, 180)))
    plan.paint(Layer.DETAIL, outline, rgb, 0.2)
    if length_m > 15:
        for y_m in np.arange(2 - width_m / 2, width_m / 2 - 1, 2):
            lane = site.place([(1.5 - length_m / 2, y_m), (length_m / 2 - 1.5, y_m)])
            plan.paint(Layer.DETAIL, lane, rgb * 0.75, 0.2, 0.2)
    plan.add("swimming pool", "blue", outline, 0)
    return True


def tennis_court(plan: TownPlan, site: Site) -> bool:
    """A court of regulation size with its run-off."""
    if not _court(plan, site, "tennis court", 32, 16):
        return False
    for length_m, width_m in ((23.77, 10.97), (23.77, 8.23), (12.8, 8.23)):
        _ring(plan, site.rectangle(length_m, width_m))
    _line(plan, site, [(-6.4, 0), (6.4, 0)])
    plan.mesh.box(site.rectangle(0.08, 12.4), 0, 0.95, (190, 190, 190))
    return True


def basketball_court(plan: TownPlan, site: Site) -> bool:
    """A full court with keys and three-point arcs."""
    if not _court(plan, site, "basketball court", 30, 17):
        return False
    key_rgb = plan.colour(COURTS)[1] * 1.15
    _ring(plan, site.rectangle(28, 15))
    _ring(plan, site.circle(1.8))
    _line(plan, site, [(0, -7.5), (0, 7.5)])
    for end in (site, site.at(0, 0, math.pi)):
        key = end.at(11.1, 0).rectangle(5.8, 4.9)
        plan.paint(Layer.DETAIL, key, key_rgb)
        _ring(plan, key)
        _ring(plan, end.at(8.2, 0).circle(1.8))
        arc = Site(12.4, 0).circle(6.75)[6:19]
        _line(plan, end, np.vstack([(14, 6.75), arc, (14, -6.75)]))
    return True


def football_pitch(plan: TownPlan, site: Site, length_m: float) -> bool:
    """A mown pitch, scaled down to fit a block."""
    width_m = 0.62 * length_m
    outline = site.rectangle(length_m + 3, width_m + 3)
    if not plan.claim(outline):
        return False
    rgb = plan.vary((88, 122, 72))
    plan.paint(Layer.DETAIL, outline, rgb, 0.5)
    for stripe in range(-6, 6, 2):
        mown = site.at((stripe + 0.5) * length_m / 12, 0).rectangle(length_m / 12, width_m)
        plan.paint(Layer.DETAIL, mown, rgb * 1.09, 0.5)
    _ring(plan, site.rectangle(length_m, width_m))
    _ring(plan, site.circle(0.09 * length_m))
    _line(plan, site, [(0, -width_m / 2), (0, width_m / 2)])
    for side in (-1, 1):
        for depth, span in ((0.16, 0.6), (0.055, 0.27)):
            area = site.at(side * length_m * (1 - depth) / 2, 0)
            _ring(plan, area.rectangle(depth * length_m, span * width_m))
    plan.add("football pitch", "green", outline, 0)
    return True


def pond(plan: TownPlan, site: Site, length_m: float, width_m: float) -> bool:
    """Dark water with a muddy bank."""
    outline = site.blob(plan.rng, length_m, width_m)
    if not plan.claim(outline):
        return False
    name, rgb = plan.colour({"blue": (54, 84, 108), "green": (58, 86, 74)})
    bank = np.vstack([outline, outline[:1]])
    plan.paint(Layer.DETAIL, bank, plan.vary(plan.climate.soil) * 0.8, 1, 2)
    plan.paint(Layer.DETAIL, outline, rgb, 0.1)
    plan.add("pond", name, outline, 0)
    return True


def car_park(plan: TownPlan, site: Site, length_m: float, width_m: float) -> bool:
    """Aisles with a row of marked bays on either side."""
    aisles = max(1, int(width_m // 16))
    outline = site.rectangle(length_m, 16 * aisles)
    if not plan.claim(outline):
        return False
    plan.paint(Layer.PATHS, site.rectangle(length_m + 1, 16 * aisles + 1), CONCRETE)
    plan.paint(Layer.DETAIL, outline, plan.vary(plan.asphalt, 0.15), 0.55)
    plan.add("car park", "grey", outline, 0)
    share = plan.rng.uniform(0.2, 0.7)
    for aisle in range(aisles):
        for side in (-1, 1):
            y_m = 16 * (aisle - (aisles - 1) / 2) + side * 5.4
            for x_m in np.arange(2 - length_m / 2, length_m / 2 - 2, 2.7):
                bay = site.at(float(x_m), y_m, plan.pick((-1, 1)) * math.pi / 2)
                _line(plan, site, [(x_m + 1.35, y_m - 2.4), (x_m + 1.35, y_m + 2.4)])
                if plan.chance(0.4):
                    stain = bay.at(1, 0).circle(plan.rng.uniform(0.3, 0.6), 7)
                    plan.paint(Layer.DETAIL, stain, plan.asphalt * 0.8, 0.8)
                props.vehicles(plan, bay, share)
    return True


def _court(plan: TownPlan, site: Site, kind: str, length_m: float, width_m: float) -> bool:
    outline = site.rectangle(length_m, width_m)
    if not plan.claim(outline):
        return False
    name, rgb = plan.colour(COURTS)
    plan.paint(Layer.PATHS, site.rectangle(length_m + 2, width_m + 2), plan.vary(CONCRETE))
    plan.paint(Layer.DETAIL, outline, rgb)
    plan.add(kind, name, outline, 0)
    return True


def _line(plan: TownPlan, site: Site, points_m: ArrayLike) -> None:
    plan.paint(Layer.DETAIL, site.place(points_m), MARKING, 0.5, 0.12)


def _ring(plan: TownPlan, outline_m: Array) -> None:
    _line(plan, Site(0, 0), np.vstack([outline_m, outline_m[:1]]))
