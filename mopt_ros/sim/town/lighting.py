"""The light and the season of one day."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mopt_ros.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Lighting:
    """The sun, the ambient light and the colour gains of one day.

    `sun` is the unit vector towards the sun. `cast` and `season` are RGB gains.
    """

    seed: int
    sun: Array
    ambient: float
    cast: Array
    season: Array

    @classmethod
    def of(cls, town_seed: int, look_seed: int) -> Lighting:
        """Draws the lighting of one day in one town from the two seeds."""
        rng = np.random.default_rng([town_seed, look_seed, 1])
        # Steps of the golden angle keep the suns of neighbouring seeds far apart.
        azimuth = 2.39996 * (town_seed + look_seed) + rng.uniform(-0.5, 0.5)
        elevation = np.radians(rng.uniform(32, 64))
        level = np.cos(elevation)
        sun = np.array([level * np.sin(azimuth), level * np.cos(azimuth), np.sin(elevation)])
        cast = rng.uniform(0.93, 1.1) * rng.uniform(0.95, 1.05, 3)
        season = 1 + rng.uniform(-0.6, 1) * np.array([0.2, 0.04, 0.12])
        return cls(look_seed, sun, rng.uniform(0.38, 0.58), cast, season)

    @property
    def shade(self) -> Array:
        """The RGB gain on level ground that only the blue sky lights."""
        shade: Array = self.ambient * np.array([0.92, 1.0, 1.16])
        return shade
