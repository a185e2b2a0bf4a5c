"""Trees, hedges, vehicles and people."""

from __future__ import annotations

import math

import cv2
import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.sim.town.mesh import Pattern, Visibility
from mopt_ros.sim.town.palette import GLASS, PAINTS, VEHICLE_ODDS
from mopt_ros.sim.town.plan import TownPlan
from mopt_ros.sim.town.shapes import Site, lifted, unit_circle

_CROWN_SHAPES = 12


def _crown(seed: int, clumps: int) -> tuple[Array, Array]:
    """Clumps of leaves scattered over a unit ball, which give a ragged edge; and their shades."""
    rng = np.random.default_rng(seed)
    up = np.linspace(0.99, -0.5, clumps)
    # The golden angle spreads the clumps without gaps.
    turn = np.arange(clumps) * 2.39996 + rng.normal(0, 0.2, clumps)
    level = np.sqrt(1 - up**2)
    outward = np.stack([level * np.cos(turn), level * np.sin(turn), up], axis=-1)
    lobes = 0.1 * np.sin(outward @ rng.normal(0, 2.5, (3, 2))).sum(axis=1, keepdims=True)
    centres = outward * (rng.uniform(0.7, 0.9, (clumps, 1)) + lobes)
    normals = outward + rng.normal(0, 0.25, (clumps, 3)) + (0, 0, 0.45)
    across = np.cross(normals, rng.normal(size=(clumps, 3)))
    axes = np.stack([across, np.cross(normals, across)], axis=1)
    axes /= np.linalg.norm(axes, axis=-1, keepdims=True)
    flat = unit_circle(4) * rng.uniform(0.7, 1.3, (clumps, 4, 1)) * 2.7 / math.sqrt(clumps)
    shades = rng.uniform(0.85, 1.15, clumps) * (0.92 + 0.2 * up)
    return centres[:, None] + flat @ axes, shades[:, None]


_CROWNS = [[_crown(seed, clumps) for seed in range(_CROWN_SHAPES)] for clumps in (24, 72)]


def tree(plan: TownPlan, site: Site, radius_m: float) -> None:
    """A tree, or a bush if small, where its trunk finds free ground."""
    if not plan.inside(site.rectangle(3 * radius_m, 3 * radius_m)):
        return
    if not plan.claim(site.rectangle(radius_m, radius_m)):
        return
    bush = radius_m < 1.7
    unit, shades = plan.pick(_CROWNS[not bush])
    half_m = radius_m * plan.rng.uniform(0.75, 1.25)
    middle_m = half_m * (0.5 if bush else plan.rng.uniform(1.1, 1.5))
    site = site.at(0, 0, plan.rng.uniform(0, math.tau))
    crown = np.dstack(
        [site.place(unit[..., :2] * radius_m), np.maximum(unit[..., 2] * half_m + middle_m, 0)]
    )
    hull = cv2.convexHull(crown[..., :2].reshape(-1, 2).astype(np.float32))[:, 0]
    plan.add("bush" if bush else "tree", "green", hull.astype(np.float64), crown[..., 2].max())
    rgb = plan.vary(plan.climate.leaves, 0.25) * (plan.rng.uniform(0.95, 1.3), 1, 1)
    plan.mesh.faces(crown, rgb * shades, Pattern.LEAVES)
    core = lifted(site.circle(0.72 * radius_m, 5), middle_m)
    tip = lifted(site.circle(0, 5), middle_m + 0.65 * half_m)
    plan.mesh.band(core, tip, rgb * 0.7, Pattern.LEAVES)
    if not bush:
        trunk = site.circle(0.07 * radius_m, 3)
        plan.mesh.band(lifted(trunk, 0), lifted(trunk, middle_m), (84, 68, 54), Pattern.PLAIN)


def boundary(plan: TownPlan, site: Site, length_m: float) -> None:
    """A hedge or a fence along the site's x axis."""
    hedge = plan.chance(0.45)
    outline = site.rectangle(length_m, plan.rng.uniform(0.7, 1.4) if hedge else 0.18)
    if not plan.is_free(outline):
        return
    rgb = plan.vary(plan.climate.leaves if hedge else (150, 136, 118), 0.25)
    plan.mesh.begin()
    pattern = Pattern.LEAVES if hedge else Pattern.RIBS
    plan.mesh.box(outline, 0, plan.rng.uniform(1, 1.9), rgb, pattern)


def vehicles(plan: TownPlan, site: Site, share: float, truck: bool = False) -> None:
    """Parks a vehicle with this probability, independently for the camera and for the map."""
    for seen in (Visibility.BY_CAMERA, Visibility.ON_MAP):
        if plan.chance(share) and plan.inside(site.rectangle(12, 4)):
            x_m, y_m, turn_rad = plan.rng.normal(0, (0.2, 0.1, 0.025))
            (_truck if truck else _car)(plan, site.at(x_m, y_m, turn_rad), seen)


def person(plan: TownPlan, site: Site) -> None:
    """Someone standing, named by the colour of their top."""
    outline = site.rectangle(0.4, 0.6)
    if not plan.inside(outline):
        return
    name, rgb = plan.colour(PAINTS)
    plan.add("person", name, outline, 1.75, Visibility.BY_CAMERA)
    plan.mesh.box(site.rectangle(0.28, 0.4), 0, 0.85, plan.vary((52, 58, 78), 0.4))
    plan.mesh.box(outline, 0.85, 1.5, rgb)
    plan.mesh.box(site.rectangle(0.2, 0.2), 1.5, 1.75, plan.vary((130, 98, 76), 0.4))


def _car(plan: TownPlan, site: Site, seen: Visibility) -> None:
    name, rgb = plan.colour(PAINTS, VEHICLE_ODDS)
    length_m, height_m = plan.rng.uniform(3.9, 4.9), plan.rng.uniform(1.4, 1.7)
    outline = site.rectangle(length_m, 1.8)
    plan.add("car", name, outline, height_m, seen)
    plan.mesh.box(outline, 0.1, 0.9, rgb)
    sill = lifted(site.at(-0.25, 0).rectangle(0.64 * length_m, 1.66), 0.9)
    roof = lifted(site.at(-0.4, 0).rectangle(0.38 * length_m, 1.4), height_m)
    plan.mesh.band(sill, roof, GLASS, Pattern.PLAIN)
    plan.mesh.faces(roof, rgb)


def _truck(plan: TownPlan, site: Site, seen: Visibility) -> None:
    name, rgb = plan.colour(PAINTS, (8, 0.3, 1, 2, 2, 1, 1, 1))
    length_m = plan.rng.uniform(7, 11)
    plan.add("truck", name, site.rectangle(length_m, 2.5), 3.5, seen)
    plan.mesh.box(site.at(-1.1, 0).rectangle(length_m - 2.2, 2.5), 0.4, 3.5, rgb)
    cab = site.at(length_m / 2 - 1, 0)
    plan.mesh.box(cab.rectangle(2, 2.3), 0.2, 1.7, rgb)
    roof = lifted(cab.at(-0.2, 0).rectangle(1.5, 2.1), 2.6)
    plan.mesh.band(lifted(cab.rectangle(2, 2.3), 1.7), roof, GLASS, Pattern.PLAIN)
    plan.mesh.faces(roof, rgb)
