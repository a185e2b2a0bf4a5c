"""Turns places in a local frame into a fix in latitude and longitude."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mopt_ros.core.arrays import Array, Box
from mopt_ros.geometry.uncertainty import Estimate
from mopt_ros.geometry.view import View
from mopt_ros.grounding.predictor import Prediction
from mopt_ros.locate.fix import Fix, Position, Status
from mopt_ros.locate.placement import Placement
from mopt_ros.locate.prompt import Prompt
from mopt_ros.registration.alignment import Alignment


def placed_fix(status: Status, prompt: Prompt, prediction: Prediction, placed: Placement) -> Fix:
    """The fix for a placed answer. Only an object that MoPT found under a point is in doubt."""
    view, output, box = prediction.view, prediction.output, prompt.box
    fix = Fix(status, position=position_of(view, placed.estimate), confidence=1.0, frame_box=box)
    fix = replace(fix, frame_point=tuple(prompt.anchor.tolist()))
    if placed.outline_m is None:
        return fix
    fix = fix.outlined(view.frame.to_geodetic(placed.outline_m))
    if box is not None or output.seen_m is None:
        return fix
    return replace(
        fix,
        confidence=output.is_object,
        frame_box=frame_box(view, view.terrain.draped(output.seen_m)),
    )


def camera_position(match: Alignment, map_covariance: Array) -> Position:
    """The camera's own position, by resection."""
    position_m = match.view.pose.position_m
    estimate = Estimate(position_m[:2], match.covariance[:2, :2] + map_covariance)
    return position_of(match.view, estimate, float(position_m[2]))


def position_of(view: View, estimate: Estimate, altitude_m: float | None = None) -> Position:
    """An estimate on WGS 84, at `altitude_m` or on the ground. Only a DEM gives an altitude."""
    lat, lon = view.frame.to_geodetic(estimate.place_m).tolist()
    (east, across), (_, north) = estimate.covariance_m2.tolist()
    position = Position(lat, lon, estimate.radius95_m, (east, across, north))
    relief = view.terrain.relief
    if relief is None or not view.terrain.is_surveyed(estimate.place_m):
        return position
    if altitude_m is None:
        altitude_m = float(relief.sample(relief.heights_m, estimate.place_m))
    return replace(position, altitude_m=altitude_m, altitude_datum=relief.datum)


def frame_box(view: View, points_m: Array) -> Box | None:
    """The box around (n, 3) points, cut to the frame."""
    pixels = view.world_to_pixel(points_m)
    pixels = pixels[np.isfinite(pixels).all(axis=1)].clip(
        0, (view.camera.width, view.camera.height)
    )
    if not len(pixels):
        return None
    (x0, y0), (x1, y1) = pixels.min(axis=0).tolist(), pixels.max(axis=0).tolist()
    return x0, y0, x1, y1
