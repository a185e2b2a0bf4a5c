"""Pictures and words, made from nothing but seeds, on which the export calibrates its graphs."""

from __future__ import annotations

import cv2
import numpy as np

from mopt_ros.core.arrays import Array, Image
from mopt_ros.sim.town import Town, map_image
from mopt_training.data.augment import degrade, edge_of_view, relight
from mopt_training.data.towns import FIRST_SEED

TEXTS = (
    "the red house next to the swimming pool",
    "a small white van parked on the left of a long grey warehouse",
    "person in an orange jacket between the river and some tall trees",
    "largest round storage tank at the top right",
    "the collapsed building with a dark blue roof and solar panels near a flooded road junction",
    "boat closest to the bridge behind two tennis courts",
)


class CalibrationImages:
    """A source of calibration images: a generated town on two days, randomly augmented."""

    def __init__(self) -> None:
        town = Town.generate(FIRST_SEED, size_m=160)
        self.days = [map_image(town, 0.4, look_seed) for look_seed in (0, 1)]
        self._rng = np.random.default_rng(0)

    def pair(self, size: int) -> Image:
        """One place on both days, at any turn and scale, as (2, size, size, 3)."""
        rng = self._rng
        centre, zoom = rng.uniform(0, len(self.days[0]), 2), np.exp(rng.uniform(-0.9, 0.7))
        turn: Array = cv2.getRotationMatrix2D(centre.tolist(), rng.uniform(0, 360), zoom)
        turn[:, 2] += size / 2 - centre
        views = (
            cv2.warpAffine(day, turn, (size, size), borderMode=cv2.BORDER_REFLECT)
            for day in self.days
        )
        first, second = (degrade(rng, relight(rng, view), 1.5) for view in views)
        if rng.random() < 0.3:
            first = first * edge_of_view(rng, size)[..., None]
        return np.stack([first, second])
