"""Solves for the view that brings matched pixels onto their places on the map."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.uncertainty import height_covariance
from mopt_ros.geometry.view import DEGREES_OF_FREEDOM, View

# Roofs and trees stand above the terrain, and so lie off their matches along the lean.
_CLUTTER_SIGMA_M = 2.5
# Neighbouring blocks see much the same pixels, so about this many count as one measurement.
_BLOCKS_PER_MEASUREMENT = 6
# The tolerance starts wide, to take in a rough view, and narrows to shed false matches.
_TOLERANCES = (4, 3, 2, 1.5, 1, 1, 1)


@dataclass(frozen=True, eq=False)
class Resection:
    """A fitted view, the covariance of its freedoms, and each match's miss in sigmas."""

    view: View
    covariance: Array
    misses: Array


def resect(
    view: View, sigmas: Array, pixels: Array, places_m: Array, weights: Array, sigma_m: float
) -> Resection:
    """Robust Gauss-Newton from `view`, which `sigmas` holds in place where the matches cannot."""
    parallax_per_m = view.parallax_per_m(view.terrain.draped(places_m))
    noise = np.eye(2) * sigma_m**2 + height_covariance(parallax_per_m, _CLUTTER_SIGMA_M)
    whiten = np.linalg.inv(np.linalg.cholesky(noise))
    jacobian = whiten @ view.jacobian(pixels, places_m)
    stiffness = np.diag(1 / sigmas**2)

    def errors(view: View) -> Array:
        gaps = places_m - view.pixel_to_level(pixels, view.terrain.height_m(places_m))
        whitened: Array = (whiten @ gaps[..., None])[..., 0]
        return whitened

    moved = np.zeros(DEGREES_OF_FREEDOM)
    for tolerance in _TOLERANCES:
        error = errors(view.moved(moved))
        trust = weights / (1 + (error**2).sum(axis=1) / (2 * tolerance) ** 2) ** 2
        weighted = (jacobian * (trust / _BLOCKS_PER_MEASUREMENT)[:, None, None]).reshape(
            -1, DEGREES_OF_FREEDOM
        )
        information = weighted.T @ jacobian.reshape(-1, DEGREES_OF_FREEDOM) + stiffness
        moved += np.linalg.solve(information, weighted.T @ error.ravel() - stiffness @ moved)
    view = view.moved(moved)
    return Resection(view, np.linalg.inv(information), np.linalg.norm(errors(view), axis=1))
