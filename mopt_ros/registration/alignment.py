"""Refines one guess at the view against the map, and measures how well the two then agree."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.rectify import Rectifier, footprint
from mopt_ros.geometry.view import View
from mopt_ros.maps.satellite import SatelliteMap
from mopt_ros.registration.descriptors import (
    STRIDE,
    FeatureExtractor,
    FeatureMap,
    on_ladder,
    worthwhile_side_px,
)
from mopt_ros.registration.edges import MARGIN_PX, edge_correlation
from mopt_ros.registration.evidence import Evidence
from mopt_ros.registration.flow import BLOCK, REACH, Flow
from mopt_ros.registration.prior import slope_sigma
from mopt_ros.registration.relief import with_hills
from mopt_ros.registration.resection import resect

# The side of a square of as many pixels as a rectified frame should have.
_TYPICAL_SIDE_PX, _FINE_SIDE_PX = 260, 370
_MAX_SIDE_PX = 832
_MIN_BLOCKS = 12
_PASSES = 3
# With this much agreement, a view that has moved fewer cells gains nothing from another pass.
_PLAIN, _SETTLED_CELLS = 0.5, 3
SAME_PLACE_M = 6.0
"""Alignments that lie closer than this, as on a roof and on the ground, are of one place."""
_HOPELESS = 0.1
# The finest matching, in the map's pixels. The search keeps to the descriptor's own range.
_FINEST_MAP_PIXELS, _FINEST_SEARCH_M = 0.5, 0.3
_SLANTED_RAD = math.radians(20)


@dataclass(frozen=True, eq=False)
class Alignment:
    """A view fitted to the map, and the evidence for it."""

    view: View
    covariance: Array
    features: FeatureMap
    """The frame's descriptors, as `flow_view` rectified it."""
    flow: Flow
    flow_view: View
    """The view that laid the frame down for `flow`; a small step from `view`."""
    agreeing: Array
    """For each of the flow's blocks, whether its own best match is where the view puts it."""
    evidence: Evidence

    def differs_from(self, other: Alignment) -> bool:
        """Whether the two put the matched part of the frame in different places."""
        places_m = self.view.terrain.draped(self.flow.matches()[0][self.agreeing])
        pixels = self.view.world_to_pixel(places_m)
        others_m = other.view.pixel_to_level(pixels, other.view.terrain.height_m(places_m))
        others_m = self.view.frame.adopted(others_m, other.view.frame)
        gap_m = np.median(np.linalg.norm(others_m - places_m[:, :2], axis=1))
        return bool(gap_m > max(3 * self.flow.cells.resolution_m, SAME_PLACE_M))


def _resolution_for(points_m: Array, map_resolution_m: float, side_px: int) -> float:
    """The pixel size at which to match a footprint."""
    area_m2 = cv2.contourArea(cv2.convexHull(points_m[:, :2].astype(np.float32)))
    wanted = max(
        math.sqrt(area_m2) / side_px,
        1.2 * float(np.ptp(points_m[:, :2], axis=0).max()) / _MAX_SIDE_PX,
        _FINEST_MAP_PIXELS * map_resolution_m,
    )
    return on_ladder(wanted)


class Aligner:
    """Aligns views of one frame to the map."""

    def __init__(
        self, extractor: FeatureExtractor, rectifier: Rectifier, satellite_map: SatelliteMap
    ) -> None:
        self._extractor, self._rectifier, self._map = extractor, rectifier, satellite_map

    def describe(
        self,
        view: View,
        side_px: int = _TYPICAL_SIDE_PX,
        resolution_m: float | None = None,
        max_side_px: int = _MAX_SIDE_PX,
        whole: bool = False,
        finest_m: float = _FINEST_SEARCH_M,
    ) -> FeatureMap | None:
        """The frame's descriptors as `view` lays it down; None if it shows too little ground.

        Unless it must be `whole`, a thin rim is left out.
        """
        points_m = footprint(view)
        if len(points_m) < 3:
            return None
        resolution_m = resolution_m or max(
            _resolution_for(points_m, self._map.raster.resolution_m, side_px), finest_m
        )
        middle_m, half_m = np.median(points_m, axis=0), max_side_px * resolution_m / 2
        points_m = points_m.clip(middle_m - half_m, middle_m + half_m)
        grid = Grid.covering(view.frame, points_m, resolution_m, STRIDE * BLOCK)
        if not whole:
            width, height, step = (
                *map(worthwhile_side_px, (grid.width, grid.height)),
                STRIDE * BLOCK,
            )
            left, top = (
                (cut // 2) // step * step for cut in (grid.width - width, grid.height - height)
            )
            grid = grid.part(left, top, width, height)
        described = self._extractor.of_view(self._rectifier.onto(view, grid), grid)
        return described if described.vectors.any(axis=2).sum() >= _MIN_BLOCKS * BLOCK**2 else None

    def align(self, view: View, tilt_sigma_rad: float) -> Alignment | None:
        """Matches and resects in turn until the view settles, or proves hopeless."""
        alignment = None
        for number in range(_PASSES):
            alignment, moved_cells = self._step(view, tilt_sigma_rad, whole=number > 0)
            if alignment is None or alignment.evidence.agreement < _HOPELESS:
                break
            # A doubtful view needs the evidence of the whole frame.
            if moved_cells < (
                _SETTLED_CELLS if alignment.evidence.agreement > _PLAIN else number > 0
            ):
                break
            view = alignment.view
        return alignment

    def with_edges(self, alignment: Alignment) -> Alignment:
        """The alignment with the correlation of the pictures' edges added to its evidence."""
        cells = alignment.flow.cells
        # An enlarged map has no edges at the finest scale.
        grid = cells.refined(STRIDE if cells.resolution_m > 3 * _FINEST_SEARCH_M else STRIDE // 2)
        here, elsewhere = edge_correlation(
            self._rectifier.onto(alignment.view, grid), self._map.read(grid.padded(MARGIN_PX))
        )
        evidence = replace(alignment.evidence, edge_peak=here, edge_rival=elsewhere)
        return replace(alignment, evidence=evidence)

    def refined(self, alignment: Alignment, tilt_sigma_rad: float) -> Alignment:
        """A slanted view again, in finer detail and over the hills that its matches show.

        Hills would let a wrong place agree better, so they come only after a view is confirmed.
        """
        if -alignment.view.pose.enu_from_optical[2, 2] > math.cos(_SLANTED_RAD):
            return alignment
        view = with_hills(alignment.view, alignment.flow, alignment.flow_view)
        finer = self._step(view, tilt_sigma_rad, _FINE_SIDE_PX, whole=True)[0]
        if finer is None or finer.evidence.inlier_count < alignment.evidence.inlier_count / 2:
            return replace(alignment, view=view)
        return replace(finer, view=with_hills(finer.view, finer.flow, finer.flow_view))

    def _step(
        self, view: View, tilt_sigma_rad: float, side_px: int = _TYPICAL_SIDE_PX, *, whole: bool
    ) -> tuple[Alignment | None, float]:
        described = self.describe(view, side_px, whole=whole, finest_m=0)
        if described is None:
            return None, 0
        flow = Flow.between(described, self._extractor.of_map(described.grid.padded(REACH)))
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
        # Fields and water give many faint matches, which together would outweigh a few clear ones.
        trust = weights * np.clip((strengths - 1.2) / 1.6, 0.05, 1.3)
        fit = resect(view, sigmas, pixels, centres_m + shifts_m, trust, cell_m / 2)
        agreeing = (fit.misses < 2.5) & (weights > 0)
        moved_m = fit.view.pixel_to_level(pixels, fit.view.terrain.height_m(centres_m)) - centres_m
        moved_cells = np.average(np.linalg.norm(moved_m, axis=1), weights=weights) / cell_m
        evidence = Evidence.of(described, flow, weights, agreeing, moved_m)
        alignment = Alignment(fit.view, fit.covariance, described, flow, view, agreeing, evidence)
        return alignment, float(moved_cells)
