"""Houses, halls, blocks and tanks. Each function builds nothing where the ground is taken."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.sim.town.mesh import Pattern, Visibility
from mopt_ros.sim.town.palette import CONCRETE, ROOFS, WALLS
from mopt_ros.sim.town.plan import Layer, TownPlan
from mopt_ros.sim.town.shapes import Site, lifted

_NEW_SHARE = 0.03
_LARGE_ROOF_ODDS = (5, 2, 4, 0.7, 2, 1.2, 0.4, 1.2, 0.7)
_SOLAR = (44, 56, 92)


@dataclass(frozen=True, eq=False)
class _Style:
    eaves_m: float
    slope: float
    hipped: bool
    roof_rgb: Array
    roof: Pattern
    wall_rgb: Array
    wall: Pattern


def house(plan: TownPlan, site: Site, length_m: float, width_m: float, kind: str = "house") -> bool:
    """One or two storeys under a gabled, hipped or flat roof."""
    name, rgb = plan.colour(ROOFS, plan.climate.roof_odds)
    flat = plan.chance(0.15)
    style = _Style(
        eaves_m=plan.pick((3.2, 6.2)) if kind == "house" else 2.3,
        slope=0 if flat else plan.rng.uniform(0.35, 0.8),
        hipped=plan.chance(0.5),
        roof_rgb=rgb,
        roof=Pattern.GRAVEL if flat else plan.pick((Pattern.TILES, Pattern.RIBS), (4, 1)),
        wall_rgb=plan.vary(plan.pick(WALLS)),
        wall=Pattern.WINDOWS if kind == "house" else Pattern.RIBS,
    )
    wings = plan.pick((0, 1, 2), (4, 4, 1)) if min(length_m, width_m) > 9.5 else 0
    return _build(plan, site, kind, name, length_m, width_m, wings, style)


def warehouse(plan: TownPlan, site: Site, length_m: float, width_m: float) -> bool:
    """A low hall clad in sheet metal."""
    name, rgb = plan.colour(ROOFS, _LARGE_ROOF_ODDS)
    slope = plan.pick((0, 0.15, 0.25))
    roof = Pattern.RIBS if slope else Pattern.GRAVEL
    wall_rgb = plan.vary(plan.pick(WALLS))
    style = _Style(plan.rng.uniform(6, 11), slope, False, rgb, roof, wall_rgb, Pattern.RIBS)
    return _build(plan, site, "warehouse", name, length_m, width_m, plan.pick((0, 0, 1)), style)


def tall_building(plan: TownPlan, site: Site, length_m: float, width_m: float, kind: str) -> bool:
    """Five to ten storeys with rows of windows."""
    name, rgb = plan.colour(ROOFS, _LARGE_ROOF_ODDS)
    slope = 0.3 if plan.chance(0.2) and width_m < 20 else 0
    wall = Pattern.BALCONIES if kind == "apartment block" else Pattern.GLAZING
    style = _Style(
        eaves_m=3.2 * int(plan.rng.integers(5, 11)),
        slope=slope,
        hipped=True,
        roof_rgb=rgb,
        roof=Pattern.TILES if slope else Pattern.GRAVEL,
        wall_rgb=plan.vary(plan.pick(WALLS)),
        wall=plan.pick((wall, Pattern.WINDOWS)),
    )
    wings = plan.pick((0, 1, 2)) if width_m > 20 else 0
    return _build(plan, site, kind, name, length_m, width_m, wings, style)


def tank(plan: TownPlan, site: Site, radius_m: float) -> bool:
    """A round tank with a shallow conical lid."""
    if not plan.claim(site.circle(radius_m + 1)):
        return False
    name, rgb = plan.colour(ROOFS, (2, 0.3, 6, 0.5, 1, 0.2, 0, 0.4, 0.6))
    outline, height_m = site.circle(radius_m), plan.rng.uniform(6, 13)
    top_m = height_m + 0.15 * radius_m
    plan.paint(Layer.PATHS, site.circle(radius_m + 1.5), plan.vary(CONCRETE), 0.6)
    plan.add("storage tank", name, outline, top_m)
    rim = lifted(outline, height_m)
    plan.mesh.band(lifted(outline, 0), rim, rgb, Pattern.PLAIN)
    plan.mesh.band(rim, lifted(site.circle(0), top_m), rgb, Pattern.PLAIN)
    walkway = site.at(0, 0, plan.rng.uniform(0, 7)).at(0.45 * radius_m, 0)
    plan.mesh.box(walkway.rectangle(radius_m, 0.7), height_m, top_m, rgb * 0.65)
    return True


def _build(
    plan: TownPlan,
    site: Site,
    kind: str,
    colour: str,
    length_m: float,
    width_m: float,
    wings: int,
    style: _Style,
) -> bool:
    """A bar along x, with no wing, one (an L) or two (a U) reaching towards +y."""
    if width_m > length_m or plan.chance(0.3):
        turned = width_m > length_m
        site = site.at(0, 0, math.pi / 2 if turned else math.pi)
        length_m, width_m = max(length_m, width_m), min(length_m, width_m)
    if not plan.is_free(site.rectangle(length_m + 1, width_m + 1)):
        return False
    x, y = length_m / 2, width_m / 2
    bar_m = width_m * plan.rng.uniform(0.52, 0.68) if wings else width_m
    wing_m = min(bar_m, length_m * plan.rng.uniform(0.4, 0.55) * (0.7 if wings == 2 else 1))
    back = bar_m - y
    corners = [(-x, -y), (x, -y), (x, y)]
    if wings:
        corners += [(x - wing_m, y), (x - wing_m, back)]
    if wings == 2:
        corners += [(wing_m - x, back), (wing_m - x, y)]
    outline = site.place([*corners, (-x, back if wings == 1 else y)])
    plan.reserve(outline)
    plan.reserve(np.vstack([outline, outline[:1]]), 1)

    seen = Visibility.BY_CAMERA if plan.chance(_NEW_SHARE) else Visibility.ALWAYS
    apron = plan.vary(CONCRETE if seen == Visibility.ALWAYS else plan.climate.soil, 0.2)
    if plan.chance(0.6):
        margin_x, margin_y = plan.rng.uniform(0.5, 4, 2)
        apron_m = site.rectangle(length_m + margin_x, width_m + margin_y)
        plan.paint(Layer.PATHS, apron_m, apron, 0.6)
    plan.add(kind, colour, outline, style.eaves_m + style.slope * bar_m / 2, seen)
    _bar(plan, site.at(0, bar_m / 2 - y), length_m, bar_m, style)
    # A pitched wing runs in to the main ridge, so that the roofs meet in a valley.
    start = back - (bar_m / 2 if style.slope else 0)
    for side in (1, -1)[:wings]:
        wing = site.at(side * (x - wing_m / 2 - 0.02), (start + y) / 2, math.pi / 2)
        _bar(plan, wing, y - start, wing_m, replace(style, eaves_m=style.eaves_m - 0.02))
    return True


def _bar(plan: TownPlan, site: Site, length_m: float, width_m: float, style: _Style) -> None:
    mesh, outline = plan.mesh, site.rectangle(length_m, width_m)
    eaves = lifted(outline, style.eaves_m)
    mesh.band(lifted(outline, 0), eaves, style.wall_rgb, style.wall)
    if not style.slope:
        inner = lifted(site.rectangle(length_m - 0.8, width_m - 0.8), style.eaves_m)
        mesh.band(eaves, inner, 0.5 * style.roof_rgb + 100, Pattern.PLAIN)
        mesh.faces(inner, style.roof_rgb, style.roof)
        _clutter(plan, site, length_m, width_m, style)
        return
    reach = max(length_m - width_m, 0.2) / 2 if style.hipped else length_m / 2
    top_m = style.eaves_m + style.slope * width_m / 2
    a, b, c, d = eaves
    left, right = lifted(site.place([(-reach, 0), (reach, 0)]), top_m)
    mesh.faces([(a, b, right, left), (c, d, left, right)], style.roof_rgb, style.roof)
    ends = [(b, c, right, right), (d, a, left, left)]
    if style.hipped:
        mesh.faces(ends, style.roof_rgb, style.roof)
    else:
        mesh.faces(ends, style.wall_rgb)

    def lay(x_m: float, across_m: float, rgb: Array, pattern: Pattern) -> None:
        panel = site.at(x_m, -width_m / 4).rectangle(across_m, width_m * 0.3)
        rise = style.slope * width_m * np.array([0.1, 0.1, 0.4, 0.4])
        mesh.faces(np.column_stack([panel, style.eaves_m + rise + 0.08]), rgb, pattern)

    if reach > 2 and plan.chance(0.2):
        lay(0, reach * plan.rng.uniform(0.8, 1.7), plan.vary(_SOLAR), Pattern.SOLAR)
    elif length_m > 22 and plan.chance(0.6):
        for x_m in np.arange(3 - reach, reach - 2, plan.rng.uniform(4, 8)):
            lay(float(x_m), 1.1, 0.4 * style.roof_rgb + 130, Pattern.PLAIN)
    if plan.chance(0.6):
        chimney = site.at(plan.rng.uniform(-0.8, 0.8) * reach, width_m / 6)
        mesh.box(chimney.rectangle(0.8, 0.6), style.eaves_m, top_m, style.wall_rgb * 0.8)


def _clutter(plan: TownPlan, site: Site, length_m: float, width_m: float, style: _Style) -> None:
    """Vents, plant rooms and solar panels on a flat roof."""
    rng, roof_m = plan.rng, style.eaves_m
    if min(length_m, width_m) < 5:
        return
    if width_m > 9 and plan.chance(0.35):
        run_m = length_m * rng.uniform(0.2, 0.45)
        x_m = rng.uniform(-0.22, 0.22) * length_m
        for y_m in np.arange(2.5 - width_m / 2, width_m / 2 - 2, 2.6):
            row = site.at(x_m, float(y_m)).rectangle(run_m, 1.7)
            heights = roof_m + np.array([0.1, 0.1, 0.6, 0.6])
            plan.mesh.faces(np.column_stack([row, heights]), _SOLAR, Pattern.SOLAR)
    for index in range(int(rng.integers(1, 3 + int(length_m * width_m / 45)))):
        size = rng.uniform(3, 5, 2) if index == 0 and roof_m > 12 else rng.uniform(0.6, 2.2, 2)
        spot = rng.uniform(-0.5, 0.5, 2) * (np.array([length_m, width_m]) - size - 1)
        rgb = plan.vary(CONCRETE, 0.35)
        plan.mesh.box(site.at(*spot).rectangle(*size), roof_m, roof_m + 0.5 * size.min(), rgb)
