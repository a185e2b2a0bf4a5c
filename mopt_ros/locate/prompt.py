"""What the operator points at."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from mopt_ros.core.arrays import Array, Box
from mopt_ros.errors import InputError

MAX_TEXT_CHARACTERS = 300


@dataclass(frozen=True)
class Prompt:
    """Any mix of a point, a box and words. Pixels count from the frame's top-left corner."""

    point: tuple[float, float] | None = None
    box: Box | None = None
    text: str = ""

    @property
    def is_click(self) -> bool:
        """A point alone asks for that very spot, and not for an object's centre."""
        return self.box is None and not self.text

    @property
    def anchor(self) -> Array:
        """The pixel that stands for this prompt: its point, or else its box's centre."""
        pixels = np.array(self.box if self.point is None else self.point, np.float64)
        anchor: Array = pixels.reshape(-1, 2).mean(axis=0)
        return anchor

    def scaled(self, x: float, y: float) -> Prompt:
        """This prompt for the same picture at another size."""
        point = self.point and (self.point[0] * x, self.point[1] * y)
        box = self.box and (self.box[0] * x, self.box[1] * y, self.box[2] * x, self.box[3] * y)
        return Prompt(point, box, self.text)

    def checked(self, width: int, height: int) -> Prompt:
        """This prompt with its box ordered and cut to the frame; InputError if it is unusable."""
        text = checked_text(self.text)
        if self.point is None and self.box is None and not text:
            raise InputError("the prompt is empty: give a point, a box or words")
        if self.point is not None:
            x, y = self.point
            if not (0 <= x <= width and 0 <= y <= height):
                raise InputError(f"the point {x:g},{y:g} is outside the {width}x{height} frame")
        box = None if self.box is None else _cut_to_frame(self.box, width, height)
        point = self.point
        if (
            point is not None
            and box
            and not (box[0] <= point[0] <= box[2] and box[1] <= point[1] <= box[3])
        ):
            point = None  # It names some other thing, and the box says more.
        return Prompt(point, box, text)


def checked_text(text: str) -> str:
    """The text with single spaces; InputError if it is too long."""
    text = " ".join(text.split())
    if len(text) > MAX_TEXT_CHARACTERS:
        raise InputError(f"the text has {len(text)} characters; the limit is {MAX_TEXT_CHARACTERS}")
    return text


def _cut_to_frame(box: Box, width: int, height: int) -> Box:
    named = "the box " + ",".join(f"{value:g}" for value in box)
    if not all(map(math.isfinite, box)):
        raise InputError(f"{named} is not four finite numbers")
    (x0, x1), (y0, y1) = sorted(box[::2]), sorted(box[1::2])
    if x0 == x1 or y0 == y1:
        raise InputError(f"{named} has no area")
    if x1 <= 0 or y1 <= 0 or x0 >= width or y0 >= height:
        raise InputError(f"{named} is outside the {width}x{height} frame")
    return max(x0, 0), max(y0, 0), min(x1, width), min(y1, height)
