"""Finds hills that the terrain lacks, from how far matches lie off along the lean."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.terrain import Relief
from mopt_ros.geometry.view import View
from mopt_ros.registration.flow import BLOCK, Flow

# In blocks: wide enough to follow a hillside, but not one building.
_SMOOTHING, _MARGIN = 1.6, 5
# Where the matches around weigh less than this, the terrain is left mostly as it is.
_STIFFNESS = 0.06
_TOLERANCES_M = (14, 9, 6)


def with_hills(view: View, flow: Flow, laid: View) -> View:
    """`view` over ground that is raised and lowered to fit a flow, which `laid` laid down."""
    centres_m, shifts_m, strengths = flow.matches()
    pixels = np.nan_to_num(laid.world_to_pixel(laid.terrain.draped(centres_m)))
    places_m = view.terrain.draped(centres_m + shifts_m)
    gaps_m = view.pixel_to_level(pixels, places_m[:, 2]) - places_m[:, :2]
    parallax_per_m = view.parallax_per_m(places_m)
    slant = (parallax_per_m**2).sum(axis=1) + 1e-6
    rises_m = (gaps_m * parallax_per_m).sum(axis=1) / slant
    # Height moves a match only along the lean, so one that is off across it is false.
    across = (
        np.linalg.norm(gaps_m - rises_m[:, None] * parallax_per_m, axis=1) / flow.cells.resolution_m
    )
    trust = np.clip(strengths / 3, 0, 1) * np.minimum(slant, 1) * np.exp(-(across**2))

    grid = flow.cells.coarsened(BLOCK).padded(_MARGIN)
    x, y = grid.world_to_pixel(places_m).astype(int).clip(0, (grid.width - 1, grid.height - 1)).T
    hills_m = np.zeros((grid.height, grid.width))
    for tolerance_m in _TOLERANCES_M:
        weights = trust / (1 + ((rises_m - hills_m[y, x]) / tolerance_m) ** 2) ** 2
        sums = np.zeros((grid.height, grid.width, 2))
        np.add.at(sums, (y, x), np.stack([weights * rises_m, weights], axis=1))
        spread: Array = cv2.GaussianBlur(sums, (0, 0), _SMOOTHING)
        hills_m = spread[..., 0] / (spread[..., 1] + _STIFFNESS)
    if earlier := view.terrain.hills:
        hills_m += earlier.sample(earlier.heights_m, grid.centres_m())
    hills = Relief(grid, hills_m, np.ones_like(hills_m))
    return replace(view, terrain=replace(view.terrain, hills=hills))
