"""Views to try when the telemetry is wrong or missing."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from mopt_ros.geometry.view import DEGREES_OF_FREEDOM, View
from mopt_ros.registration.prior import Prior

# The descriptor bears about 15 degrees and 25% of scale, so views 30 degrees and a factor of 1.7
# apart leave no gap when each is correlated at these turns and scales.
TURNS = np.radians([-11.25, -3.75, 3.75, 11.25]).tolist()
SCALES = (0.8, 0.89, 1.0, 1.12, 1.26)
_ALL_HEADINGS = tuple(range(0, 360, 30))
_ALL_HEIGHTS = (1.0, 0.6, 1.7, 0.35, 2.9)


def other_views(prior: Prior) -> Iterator[list[View]]:
    """Rounds of views, likeliest first: all values of what is missing, then one thing far off."""
    unscaled = "height" in prior.missing or "field of view" in prior.missing
    headings = _ALL_HEADINGS if "heading" in prior.missing else (0,)
    heights = _ALL_HEIGHTS if unscaled else (1.0,)
    for raised_deg, height in itertools.product(
        (0, 40) if "pitch" in prior.missing else (0,), heights
    ):
        yield _varied(prior.view, headings, [height], raised_deg)
    if "heading" not in prior.missing:
        yield _varied(prior.view, (-30, 30), heights[:3])
    if not unscaled:
        yield _varied(prior.view, headings, _ALL_HEIGHTS[1:3])
    if "heading" not in prior.missing:
        yield _varied(prior.view, (-60, 60), heights[:1])


def _varied(
    view: View, turns_deg: Sequence[float], heights: Sequence[float], raised_deg: float = 0
) -> list[View]:
    step = np.zeros(DEGREES_OF_FREEDOM)
    step[3:6] = view.pose.enu_from_optical[:, 0] * math.radians(raised_deg)
    below_m = view.pose.position_m[:2]
    return [
        view.moved(step).similarity_transformed(below_m, below_m, math.radians(turn), height)
        for turn, height in itertools.product(turns_deg, heights)
    ]
