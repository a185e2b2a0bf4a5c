"""Turns places in a local frame into a fix in latitude and longitude."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mopt_ros.arrays import Array, Box
from mopt_ros.geometry.uncertainty import Estimate
from mopt_ros.geometry.view import View
from mopt_ros.locate.alignment import Alignment
from mopt_ros.locate.fix import Fix, Position, Status
from mopt_ros.locate.mopt import Finding
from mopt_ros.locate.prompt import Prompt
from mopt_ros.locate.verify import Placed


def placed_fix(status: Status, view: View, placed: Placed, finding: Finding, prompt: Prompt) -> Fix:
    """The fix for a placed answer. A box or a spot says which thing is meant; only MoPT's own choice is in doubt."""
    place_m = placed.estimate.place_m
    altitude_m = (
        float(view.terrain.height_m(place_m)) if view.terrain.is_surveyed(place_m) else None
    )
    fix = Fix(
        status,
        position=_position(view, placed.estimate, altitude_m),
        confidence=1.0,
        frame_box=prompt.box,
    )
    if placed.outline_m is None:
        return fix
    outline = view.frame.to_geodetic(placed.outline_m)
    (south, west), (north, east) = outline.min(axis=0).tolist(), outline.max(axis=0).tolist()
    fix = replace(
        fix, bounds=(west, south, east, north), outline=tuple(map(tuple, outline.tolist()))
    )
    if prompt.box is not None or finding.seen_m is None:
        return fix
    return replace(fix, confidence=finding.is_object, frame_box=_frame_box(view, finding.seen_m))


def camera_position(match: Alignment, map_error: Array) -> Position:
    """Where the match puts the camera."""
    position_m = match.view.pose.position_m
    altitude_m = float(position_m[2]) if match.view.terrain.is_surveyed(position_m) else None
    return _position(
        match.view, Estimate(position_m[:2], match.covariance[:2, :2] + map_error), altitude_m
    )


def _position(view: View, estimate: Estimate, altitude_m: float | None) -> Position:
    lat, lon = view.frame.to_geodetic(estimate.place_m).tolist()
    (east, across), (_, north) = estimate.covariance_m2.tolist()
    return Position(lat, lon, estimate.radius95_m, (east, across, north), altitude_m)


def _frame_box(view: View, outline_m: Array) -> Box | None:
    pixels = view.world_to_pixel(view.terrain.draped(outline_m))
    pixels = pixels[np.isfinite(pixels).all(axis=1)].clip(
        0, (view.camera.width, view.camera.height)
    )
    if not len(pixels):
        return None
    (x0, y0), (x1, y1) = pixels.min(axis=0).tolist(), pixels.max(axis=0).tolist()
    return x0, y0, x1, y1
