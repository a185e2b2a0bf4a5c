"""How far a fitted view can be trusted at one place, by the matches around it."""

from __future__ import annotations

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.uncertainty import height_covariance
from mopt_ros.registration.alignment import Alignment
from mopt_ros.registration.flow import BLOCK

# What each metre away from the matched features adds, in metres of error: on the ground, and in
# the ground's height with a DEM and without one.
_DRIFT, _SURVEYED_RISE, _UNSURVEYED_RISE = 0.02, 0.03, 0.15
_NEAREST = 3


def fit_covariance(alignment: Alignment, pixel: Array, ground_m: Array) -> Array:
    """The covariance of `ground_m`, at which the fitted view's ray through `pixel` lands."""
    view, flow = alignment.view, alignment.flow
    spread = view.jacobian(pixel[None], ground_m[None])[0]
    agreeing_m = flow.cells.pixel_to_world((flow.blocks[alignment.agreeing] + 0.5) * BLOCK)
    # More than one, since a lone match agrees by chance now and then.
    away_m = float(np.sort(np.linalg.norm(agreeing_m - ground_m[:2], axis=1))[:_NEAREST].max())
    rise = _SURVEYED_RISE if view.terrain.is_surveyed(ground_m) else _UNSURVEYED_RISE
    error: Array = (
        spread @ alignment.covariance @ spread.T
        + np.eye(2) * (_DRIFT * away_m) ** 2
        + height_covariance(view.parallax_per_m(ground_m), rise * away_m)
    )
    return error
