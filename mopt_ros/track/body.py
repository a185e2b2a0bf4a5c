"""An object's rough shape, from its first answer: enough to box it from any side."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from mopt_ros.core.arrays import Array, Box
from mopt_ros.geometry.boxes import extent_m
from mopt_ros.geometry.view import View
from mopt_ros.locate import MOVABLE_M, Answer, frame_box

# MoPT's cells are too coarse to outline anything smaller.
_TINY_M = 2.5
_TALLEST_SMALL_M, _TALLEST_M = 3.0, 80.0
_SPOT_PX = 20


@dataclass(frozen=True, eq=False)
class Body:
    """An upright prism. Lengths are metres from the answer's place."""

    outline_m: Array | None
    """None for a click on bare ground."""
    top_m: float
    is_spot: bool
    """Whether the answer is a clicked spot, and not the object's centre."""
    is_fixture: bool
    """Whether the map shows it, so that it is taken to stand."""
    doubt_m: float = 0.0
    """How much higher than `top_m` a clicked spot may be."""

    @classmethod
    def of(cls, answer: Answer) -> Body:
        """For an answer that has a position."""
        assert answer.prediction
        assert answer.placed
        prediction, placed, rise, box = (
            answer.prediction,
            answer.placed,
            answer.rise,
            answer.fix.frame_box,
        )
        is_spot, outline_m, box_m = (
            prediction.is_click,
            placed.outline_m,
            prediction.mopt_input.box_m,
        )
        if box_m is not None and extent_m(box_m) < _TINY_M:
            return cls(box_m - box_m.mean(axis=0), 0, is_spot, is_fixture=False)
        is_fixture, doubt_m = rise.height_m > 0, 2 * rise.sigma_m
        if outline_m is None or box is None:
            return cls(None, rise.height_m, is_spot, is_fixture, doubt_m)
        is_charted = answer.by_match and prediction.output.on_map >= 0.5
        is_fixture |= is_charted and extent_m(outline_m) >= MOVABLE_M
        top_m = rise.height_m or _fitted_top_m(prediction.view, outline_m, box)
        return cls(outline_m - placed.estimate.place_m, top_m, is_spot, is_fixture, doubt_m)

    @property
    def is_small(self) -> bool:
        """Whether it may be a person or a car."""
        return self.outline_m is not None and extent_m(self.outline_m) < MOVABLE_M

    @property
    def is_place(self) -> bool:
        """Whether it is a spot on the ground or on something large, and so has no edge."""
        return self.is_spot and not self.is_small

    @property
    def tallest_m(self) -> float:
        """A bound on the followed point's height. Past it, a shift is motion and not parallax."""
        if self.is_fixture:
            return _TALLEST_M
        return self.doubt_m + (
            _TALLEST_SMALL_M if self.is_small else 2 * _TALLEST_SMALL_M + self.top_m
        )

    def patch_m(self, pixel_m: float) -> Array:
        """The patch to follow, as two half-axes in columns, for frames with pixels of that size."""
        if self.outline_m is None or self.is_place:
            return np.eye(2) * max(_SPOT_PX * pixel_m / 2, 1.5 * self.is_fixture)
        _, sides_m, angle_deg = cv2.minAreaRect(self.outline_m.astype(np.float32))
        turn = cv2.getRotationMatrix2D((0, 0), -angle_deg, 1)[:, :2]
        axes_m: Array = turn * (np.array(sides_m) / 2 + 2.5 * pixel_m)
        return axes_m


def prism(outline_m: Array, top_m: float) -> Array:
    """The (2n, 3) corners of an (n, 2) outline that is extruded from height 0 to `top_m`."""
    corners_m = np.zeros((2, len(outline_m), 3))
    corners_m[..., :2], corners_m[1, :, 2] = outline_m, top_m
    return corners_m.reshape(-1, 3)


def _fitted_top_m(view: View, outline_m: Array, box: Box) -> float:
    """The height that fills the frame's box; from straight above, the usual one for that size."""
    extent, ground_m = extent_m(outline_m), view.terrain.draped(outline_m.mean(axis=0))
    pixels_per_m = view.camera.fx / float(np.linalg.norm(ground_m - view.pose.position_m))

    def misfit(top_m: float) -> float:
        found = frame_box(view, prism(outline_m, top_m) + ground_m * (0, 0, 1))
        gaps_m = np.subtract(found or box, box) / pixels_per_m
        return float(gaps_m @ gaps_m + (0.1 * (top_m - min(0.35 * extent, 8))) ** 2)

    tallest_m = _TALLEST_SMALL_M if extent < MOVABLE_M else min(2.5 * extent, _TALLEST_M)
    return float(min(np.linspace(0, tallest_m, 24), key=misfit))
