"""A ray-cast whose radius allows for false telemetry: the 95% quantile of a mixture of views."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.terrain import MAX_RANGE_M
from mopt_ros.geometry.uncertainty import Estimate, isotropic_covariance
from mopt_ros.geometry.view import View
from mopt_ros.registration.hypotheses import pitch_deg, pitched, varied
from mopt_ros.registration.prior import Alternative, Prior
from mopt_ros.registration.telemetry_model import MODEL, Value

_FALSE_TURNS_DEG = (30, -30, 60, -60, 120, -120, 180)
_SAMPLES = 7
_RADII = np.geomspace(1, 1e4, 600)
# A radius this many times that of sound telemetry is explained in the fix's reason.
_REMARKABLE = 1.7


def widened_for_faults(ray: Estimate, prior: Prior, pixel: Array) -> tuple[Estimate, str]:
    """The prior's ray-cast of a pixel, widened to the mixture's radius; and why, if by much."""
    others = list(alternatives_of(prior))
    if not others:
        return ray, ""
    gaps_m = np.array([_gap_m(prior.view, one.view, pixel, ray.place_m) for one in others])
    odds = np.array([one.odds for one in others])
    sound_m = ray.radius95_m
    radius_m = _quantile95_m(np.append(gaps_m, 0), np.append(odds, 1), sound_m)
    ray = ray.widened(isotropic_covariance(math.sqrt(max(radius_m**2 - sound_m**2, 0))))
    ray = replace(ray, covariance_m2=ray.covariance_m2 * (radius_m / ray.radius95_m) ** 2)
    if radius_m < _REMARKABLE * sound_m:
        return ray, ""
    reasons = np.array([one.reason for one in others])
    far = odds * (gaps_m > radius_m / 2)
    reason = max(sorted(set(reasons)), key=lambda one: far[reasons == one].sum())
    return ray, f"{reason}, or else the radius would be {sound_m:.0f} m"


def alternatives_of(prior: Prior) -> Iterator[Alternative]:
    """The prior's own alternatives, and a few views for each value that may be false."""
    yield from prior.alternatives
    for value, odds in prior.fault_odds.items():
        views = _false_views(prior.view, value)
        for view in views:
            yield Alternative(view, odds / len(views), f"the {value} may be false")


def recentred(prior: Prior, map_covariance: Array) -> Prior:
    """The same mixture about its likeliest view."""
    best = max(prior.alternatives, key=lambda one: one.odds, default=None)
    if best is None or best.odds <= 1:
        return prior
    own = Alternative(prior.view, 1, "the frame may lie where the telemetry says")
    others = (one for one in (own, *alternatives_of(prior)) if one is not best)
    return replace(
        prior.corrected(best.view, map_covariance),
        alternatives=tuple(replace(one, odds=one.odds / best.odds) for one in others),
    )


def _false_views(view: View, value: Value) -> list[View]:
    if value is Value.POSITION:
        distances_m = np.geomspace(*MODEL.false_position_m, _SAMPLES)
        return [view.moved(np.eye(8)[0] * distance_m) for distance_m in distances_m]
    if value is Value.HEADING:
        return [varied(view, math.radians(turn)) for turn in _FALSE_TURNS_DEG]
    if value is Value.HEIGHT:
        return [
            varied(view, height=one) for one in np.geomspace(*MODEL.false_heights, _SAMPLES - 1)
        ]
    if value is Value.PITCH:
        reported = pitch_deg(view)
        return [pitched(view, pitch) for pitch in (-90, -55, -35, reported - 15, reported + 15)]
    return [varied(view, zoom=zoom) for zoom in (0.6, 1.7, 2.9, 4.9)]


def _gap_m(view: View, other: View, pixel: Array, place_m: Array) -> float:
    """How far from `place_m` the other view puts the pixel, over ground at that place's level."""
    drop_m = view.pose.position_m[2] - view.terrain.height_m(place_m) - view.height_m
    level_m = other.pose.position_m[2] - max(other.height_m + drop_m, 1)
    other_m = view.frame.adopted(other.pixel_to_level(pixel[None], level_m)[0], other.frame)
    return min(float(np.linalg.norm(other_m - place_m)), MAX_RANGE_M)


def _quantile95_m(gaps_m: Array, odds: Array, sound_m: float) -> float:
    """Each view's own errors follow a t distribution that holds 95% within `sound_m`."""
    power, radii_m = MODEL.degrees_of_freedom / 2, sound_m * _RADII
    room = (radii_m[:, None] ** 2 - gaps_m**2).clip(0) / sound_m**2
    held = 1 - (1 + (20 ** (1 / power) - 1) * room) ** -power
    return float(np.interp(0.95, held @ odds / odds.sum(), radii_m))
