"""Gaussian errors on the ground: 95% radii, and the fusion of two estimates."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from mopt_ros.core.arrays import Array

SIGMAS_95_LINE = 1.96
SIGMAS_95_PLANE = math.sqrt(-2 * math.log(0.05))


@dataclass(frozen=True, eq=False)
class Estimate:
    """A Gaussian position: metres east and north, with a 2x2 covariance."""

    place_m: Array
    covariance_m2: Array

    @property
    def radius95_m(self) -> float:
        """The circle that holds 95% of the errors, to 1% for an ellipse of any shape."""
        minor, major = np.sqrt(np.linalg.eigvalsh(self.covariance_m2).clip(1e-12))
        spread = SIGMAS_95_PLANE - SIGMAS_95_LINE
        return float(major * (SIGMAS_95_LINE + spread * (minor / major) ** 2.7))

    def widened(self, covariance_m2: Array) -> Estimate:
        """With an independent error added."""
        return Estimate(self.place_m, self.covariance_m2 + covariance_m2)

    def sigmas_from(self, other: Estimate) -> float:
        """The Mahalanobis distance between two independent estimates."""
        gap = other.place_m - self.place_m
        return math.sqrt(gap @ np.linalg.solve(self.covariance_m2 + other.covariance_m2, gap))

    def fused(self, other: Estimate) -> Estimate:
        """The best estimate from two independent ones."""
        gain = self.covariance_m2 @ np.linalg.inv(self.covariance_m2 + other.covariance_m2)
        place_m = self.place_m + gain @ (other.place_m - self.place_m)
        return Estimate(place_m, self.covariance_m2 - gain @ self.covariance_m2)


def isotropic_covariance(radius95_m: float) -> Array:
    """The covariance of an error that is the same in all directions."""
    covariance: Array = np.eye(2) * (radius95_m / SIGMAS_95_PLANE) ** 2
    return covariance


def height_covariance(parallax_per_m: Array, sigma_m: float) -> Array:
    """The (..., 2, 2) covariance that an unknown height causes at (..., 2) parallaxes."""
    covariance: Array = parallax_per_m[..., :, None] * parallax_per_m[..., None, :] * sigma_m**2
    return covariance
