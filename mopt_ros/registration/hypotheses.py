"""The views that a search tries when telemetry is missing, or may be false."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from mopt_ros.geometry.view import View
from mopt_ros.registration.prior import Prior
from mopt_ros.registration.telemetry_model import Value

# The descriptor bears about 15 degrees and 25% of scale, so views 30 degrees and a factor of 1.7
# apart leave no gap when each is correlated at these turns and scales.
TURNS = np.radians([-11.25, -3.75, 3.75, 11.25]).tolist()
SCALES = (0.8, 0.89, 1.0, 1.12, 1.26)
_OTHER_HEADINGS_RAD = np.radians([30, -30, 180, 60, -60, 90, -90, 120, -120, 150, -150]).tolist()
_OTHER_HEIGHTS = (0.6, 1.7, 0.35, 2.9, 0.21)
_OTHER_ZOOMS = (1.7, 2.9, 4.9, 0.6)
_PITCHES_DEG = (-90, -55, -35)
# A reported pitch this near to one of those has already been tried.
_SAME_PITCH_DEG = 5
# From above this pitch, a zoom looks the same as a lower height.
_STEEP_DEG = -75
_VIEWS_A_ROUND = 12
# A false value beside missing ones gets only its likeliest choices, as the two multiply.
_MAX_VIEWS, _MAX_DOUBTED_VIEWS = 144, 24


def rounds(prior: Prior, doubted: Value | None = None) -> Iterator[list[View]]:
    """Views with every choice for what is missing, and every other choice for a doubted value."""
    unknown = {*prior.missing, doubted}

    def options(value: Value, reported: float, others: Collection[float]) -> list[float]:
        return [reported] * (value is not doubted) + list(others) * (value in unknown)

    views, reported_deg = [], pitch_deg(prior.view)
    pitches_deg = [one for one in _PITCHES_DEG if abs(one - reported_deg) > _SAME_PITCH_DEG]
    turns = options(Value.HEADING, 0, _OTHER_HEADINGS_RAD)
    for pitch in options(Value.PITCH, reported_deg, pitches_deg):
        view = prior.view if pitch == reported_deg else pitched(prior.view, pitch)
        zooms = options(Value.ZOOM, 1, _OTHER_ZOOMS)
        heights = options(Value.HEIGHT, 1, _OTHER_HEIGHTS)
        if {Value.ZOOM, Value.HEIGHT} <= unknown or (doubted is Value.ZOOM and pitch < _STEEP_DEG):
            # Other heights cover the same scales.
            zooms = options(Value.ZOOM, 1, ())
        views += [
            varied(view, turn, height, zoom)
            for zoom, height, turn in itertools.product(zooms, heights, turns)
        ]
    may_be_turned = doubted is Value.PITCH or (doubted is None and prior.telemetry.roll_deg is None)
    if may_be_turned and Value.PITCH not in prior.missing and not is_steep(prior.view):
        # A viewer may have turned the photo half round, which from above is only another heading.
        over = pitched(prior.view, -180 - reported_deg)
        views += [varied(over, math.pi + turn) for turn in turns]
    views = views[: _MAX_VIEWS if doubted is None else _MAX_DOUBTED_VIEWS]
    for start in range(0, len(views), _VIEWS_A_ROUND):
        yield views[start : start + _VIEWS_A_ROUND]


def varied(view: View, turn_rad: float = 0, height: float = 1, zoom: float = 1) -> View:
    """The view turned about the vertical, at a multiple of its height and focal length."""
    below_m = view.pose.position_m[:2]
    view = view.similarity_transformed(below_m, below_m, turn_rad, height)
    return replace(view, camera=view.camera.zoomed(zoom))


def pitched(view: View, pitch: float) -> View:
    """The view with the camera pitched about its own x axis."""
    axis = view.pose.enu_from_optical[:, 0] * math.radians(pitch - pitch_deg(view))
    return replace(view, pose=view.pose.moved(np.append(np.zeros(3), axis)))


def pitch_deg(view: View) -> float:
    """The camera's pitch about its own x axis, which goes on past -90 to look backwards."""
    _, down, forward = view.pose.enu_from_optical[2]
    return math.degrees(math.atan2(forward, -down))


def is_steep(view: View) -> bool:
    """Whether a match cannot tell a zoom from a lower height."""
    return bool(view.pose.enu_from_optical[2, 2] < math.sin(math.radians(_STEEP_DEG)))


def refocused(view: View, height_m: float) -> View:
    """The view from that height on the same optical axis, zoomed to show the same ground."""
    gain, axis = height_m / view.height_m, view.pose.enu_from_optical[:, 2]
    back_m = axis * (height_m - view.height_m) / min(axis[2], -0.1)
    pose = replace(view.pose, position_m=view.pose.position_m + back_m)
    return replace(view, pose=pose, camera=view.camera.zoomed(gain))
