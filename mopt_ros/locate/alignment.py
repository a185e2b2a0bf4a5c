"""Refines one guess at the view against the map, and measures how well the two then agree."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from mopt_ros.arrays import Array
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.view import View
from mopt_ros.locate.descriptors import STRIDE, Described, Describer, on_ladder
from mopt_ros.locate.flow import BLOCK, REACH, Flow
from mopt_ros.locate.prior import slope_sigma
from mopt_ros.locate.rectify import Rectifier, footprint
from mopt_ros.locate.resection import resect

# The side of a square of as many pixels as a rectified frame should have.
_TYPICAL_SIDE_PX = 260
_MAX_SIDE_PX = 832
_MIN_BLOCKS = 12
_PASSES = 3


@dataclass(frozen=True, eq=False)
class Alignment:
    """A view fitted to the map, and the evidence for it."""

    view: View
    covariance: Array
    flow: Flow
    flow_view: View
    """The view that laid the frame down for `flow`; a small step from `view`."""
    agreeing: Array
    """For each of the flow's blocks, whether its own best match is where the view puts it."""
    agreement: float
    """The share of the blocks' weight that agrees."""
    support: float
    """The weight that agrees, in clear matches."""

    def differs_from(self, other: Alignment) -> bool:
        """Whether the two put the matched part of the frame in different places."""
        places_m = self.view.terrain.draped(self.flow.matches()[0][self.agreeing])
        pixels = self.view.world_to_pixel(places_m)
        others_m = other.view.pixel_to_level(pixels, other.view.terrain.height_m(places_m))
        others_m = self.view.frame.to_local(*other.view.frame.to_geodetic(others_m).T)
        gap_m = np.median(np.linalg.norm(others_m - places_m[:, :2], axis=1))
        return bool(gap_m > 3 * self.flow.cells.resolution_m)


def _resolution_for(points_m: Array, map_resolution_m: float) -> float:
    """The pixel size at which to match a footprint."""
    area_m2 = cv2.contourArea(cv2.convexHull(points_m[:, :2].astype(np.float32)))
    wanted = max(
        math.sqrt(area_m2) / _TYPICAL_SIDE_PX,
        1.2 * float(np.ptp(points_m[:, :2], axis=0).max()) / _MAX_SIDE_PX,
        0.75 * map_resolution_m,
    )
    return on_ladder(wanted)


class Aligner:
    """Works on one frame."""

    def __init__(self, describer: Describer, rectifier: Rectifier, map_resolution_m: float) -> None:
        self._describer, self._rectifier = describer, rectifier
        self._map_resolution_m = map_resolution_m

    def describe(
        self, view: View, resolution_m: float | None = None, max_side_px: int = _MAX_SIDE_PX
    ) -> Described | None:
        """The frame's descriptors as `view` lays it down; None if it shows too little ground."""
        points_m = footprint(view)
        if len(points_m) < 3:
            return None
        resolution_m = resolution_m or _resolution_for(points_m, self._map_resolution_m)
        middle_m, half_m = np.median(points_m, axis=0), max_side_px * resolution_m / 2
        points_m = points_m.clip(middle_m - half_m, middle_m + half_m)
        grid = Grid.covering(view.frame, points_m, resolution_m, STRIDE * BLOCK)
        described = self._describer.of_view(self._rectifier.onto(view, grid), grid)
        return described if described.vectors.any(axis=2).sum() >= _MIN_BLOCKS * BLOCK**2 else None

    def align(self, view: View, tilt_sigma_rad: float, hopeless: float) -> Alignment | None:
        """Match and resect until the view settles, or its agreement is below `hopeless`."""
        alignment = None
        for _ in range(_PASSES):
            alignment, moved_cells = self._step(view, tilt_sigma_rad)
            if alignment is None or moved_cells < 1 or alignment.agreement < hopeless:
                break
            view = alignment.view
        return alignment

    def _step(self, view: View, tilt_sigma_rad: float) -> tuple[Alignment | None, float]:
        described = self.describe(view)
        if described is None:
            return None, 0
        flow = Flow.between(described, self._describer.of_map(described.grid.padded(REACH)))
        centres_m, shifts_m, strengths = flow.matches()
        pixels = view.world_to_pixel(view.terrain.draped(centres_m))
        weights = np.clip(strengths / 2, 0, 1) * view.camera.contains(pixels)
        if np.count_nonzero(weights) < _MIN_BLOCKS:
            return None, 0
        pixels = np.nan_to_num(pixels)
        cell_m = flow.cells.resolution_m
        slope = slope_sigma(view.terrain, centres_m.mean(axis=0))
        loose_m = 4 * REACH * cell_m
        sigmas = np.array([loose_m] * 3 + [tilt_sigma_rad] * 2 + [0.3, slope, slope])
        fit = resect(view, sigmas, pixels, centres_m + shifts_m, weights, cell_m / 2)
        agreeing = (fit.misses < 2.5) & (weights > 0)
        support = float(weights[agreeing].sum())
        moved_m = fit.view.pixel_to_level(pixels, fit.view.terrain.height_m(centres_m)) - centres_m
        moved_cells = np.average(np.linalg.norm(moved_m, axis=1), weights=weights) / cell_m
        alignment = Alignment(
            fit.view, fit.covariance, flow, view, agreeing, support / float(weights.sum()), support
        )
        return alignment, float(moved_cells)
