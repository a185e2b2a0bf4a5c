"""Places one pixel by the matches around it, which know of hills that the terrain lacks."""

from __future__ import annotations

import numpy as np

from mopt_ros.arrays import Array
from mopt_ros.geometry.uncertainty import Estimate, height_error
from mopt_ros.locate.alignment import Alignment
from mopt_ros.locate.flow import SHIFTS

# In cells: wide enough that one car or roof cannot draw the answer to itself.
_REACH = 5.0
# Neighbouring cells see much the same pixels; those within reach count as this many opinions.
_OPINIONS = 3.0
_SURVEYED_SIGMA_M, _UNSURVEYED_SIGMA_M = 4.0, 7.0


def place_by_surroundings(alignment: Alignment, pixel: Array, ground_m: Array) -> Estimate:
    """Corrects `ground_m`, the (3,) point at which the fitted view's ray through `pixel` lands."""
    view, flow = alignment.view, alignment.flow
    cell_m = flow.cells.resolution_m
    spread = view.sensitivity(pixel[None], ground_m[None])[0]
    sigma_m = _SURVEYED_SIGMA_M if view.terrain.is_surveyed(ground_m) else _UNSURVEYED_SIGMA_M
    doubt = spread @ alignment.covariance @ spread.T + height_error(view.lean(ground_m), sigma_m)
    doubt += np.eye(2) * (cell_m / 2) ** 2

    laid_m = alignment.flow_view.pixel_to_level(pixel[None], ground_m[2])[0]
    distances = np.linalg.norm(flow.cell_places_m() - laid_m, axis=-1) / cell_m
    weights = np.exp(-((distances / _REACH) ** 2) / 2) / (2 * np.pi * _REACH**2)
    evidence = _OPINIONS * np.tensordot(weights.astype(np.float32), flow.votes, 3).ravel()
    places_m = laid_m + SHIFTS.reshape(-1, 2) * cell_m
    offsets = places_m - ground_m[:2]
    misses = ((offsets @ np.linalg.inv(doubt)) * offsets).sum(axis=1)
    # Student's t, with four degrees of freedom: now and then the ground is far from the terrain.
    logits = evidence - 3 * np.log1p(misses / 4)
    chances = np.exp(logits - logits.max())
    near = np.linalg.norm(places_m - places_m[chances.argmax()], axis=1) < 2.5 * cell_m
    place_m = np.average(places_m, 0, chances * near)
    gaps = places_m - place_m
    seen = min(1.0, 3 * float(weights.sum()))
    return Estimate(place_m, gaps.T * (chances / chances.sum()) @ gaps + (1 - seen) * doubt)
