"""Draws a frame and the map side by side, with the prompt and its answer."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable

import cv2
import numpy as np

from mopt_ros.core.arrays import Array, Image
from mopt_ros.geometry.boxes import box_corners
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.local_frame import LocalFrame
from mopt_ros.locate.fix import Fix, Status
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.prompt import Prompt
from mopt_ros.maps.satellite import SatelliteMap
from mopt_ros.track import Update

_HEIGHT_PX, _MAX_WIDTH_PX, _LINE_PX = 540, 1440, 26
_WHITE, _BLACK = (255, 255, 255), (0, 0, 0)
_COLOURS = {
    Status.MATCHED: (40, 255, 110),
    Status.TELEMETRY: (255, 170, 0),
    Status.AMBIGUOUS: (255, 110, 255),
    Status.NONE: (255, 90, 90),
}
_Colour = tuple[int, int, int]


def draw_overlay(
    frame: Frame, prompt: Prompt, fix: Fix, satellite_map: SatelliteMap | None
) -> Image:
    """The frame, beside the map if any: the prompt in white, and the fix with its 95% circle."""
    picture = _frame_panel(frame, prompt, fix)
    if satellite_map:
        picture = np.hstack([picture, _map_panel(fix, satellite_map)])
    summary = fix.status.value
    if fix.position is not None:
        summary += (
            f"  {fix.position.lat:.6f}, {fix.position.lon:.6f}  +/- {fix.position.radius95_m:.1f} m"
        )
    parts = (summary, fix.reason, prompt.text and f'"{prompt.text}"')
    lines = textwrap.wrap("   ".join(filter(None, parts)), max(picture.shape[1] // 13, 1))
    caption = np.zeros((_LINE_PX * len(lines) + 12, picture.shape[1], 3), np.uint8)
    for number, line in enumerate(lines, 1):
        _draw_text(caption, line, (10, _LINE_PX * number), _COLOURS[fix.status])
    return np.vstack([picture, caption])


def draw_objects(image: Image, updates: Iterable[Update]) -> Image:
    """A copy of a frame with the objects that it shows, each in its status's colour."""
    image = image.copy()
    for update in updates:
        fix, colour = update.fix, _COLOURS[update.fix.status]
        if fix.position is None or fix.frame_point is None:
            continue
        if fix.frame_box is None:
            _draw_cross(image, np.array(fix.frame_point), colour)
        else:
            _draw_polygon(image, box_corners(fix.frame_box), colour)
        x, y = fix.frame_box[:2] if fix.frame_box else np.add(fix.frame_point, (8, -4))
        label = f"{update.id[:24]} {fix.status.value} +/- {fix.position.radius95_m:.1f} m"
        _draw_text(
            image,
            label,
            (int(min(x, image.shape[1] - 11 * len(label))), max(int(y) - 7, 16)),
            colour,
        )
    return image


def _frame_panel(frame: Frame, prompt: Prompt, fix: Fix) -> Image:
    scale = min(_HEIGHT_PX / frame.camera.height, _MAX_WIDTH_PX / frame.camera.width)
    image = cv2.resize(frame.image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    for candidate in fix.candidates if fix.status is Status.AMBIGUOUS else ():
        corners = box_corners(candidate.frame_box) * scale
        _draw_polygon(image, corners, _WHITE)
        _draw_text(
            image,
            f"{candidate.score:.0%}",
            (int(corners[0, 0]) + 4, int(corners[0, 1]) + 20),
            _WHITE,
        )
    for box, colour in ((fix.frame_box, _COLOURS[fix.status]), (prompt.box, _WHITE)):
        if box is not None:
            _draw_polygon(image, box_corners(box) * scale, colour)
    if prompt.point is not None:
        _draw_cross(image, np.array(prompt.point) * scale, _WHITE)
    return np.pad(image, ((0, _HEIGHT_PX - len(image)), (0, 6), (0, 0)))


def _map_panel(fix: Fix, satellite_map: SatelliteMap) -> Image:
    if fix.position is None:
        return np.zeros((_HEIGHT_PX, _HEIGHT_PX, 3), np.uint8)
    local = LocalFrame.near(fix.position.lat, fix.position.lon)
    place_m = local.to_local(fix.position.lat, fix.position.lon)
    angles = np.linspace(0, 2 * np.pi, 72)
    shapes_m = [
        place_m + fix.position.radius95_m * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    ]
    if fix.outline:
        shapes_m.append(local.to_local(*np.transpose(fix.outline)))
    side_m = max(120.0, 3 * float(np.abs(np.concatenate(shapes_m) - place_m).max()))
    grid = Grid.centred(local, place_m, side_m, _HEIGHT_PX)
    image = satellite_map.read(grid)
    for shape_m, colour in zip(shapes_m, (_WHITE, _COLOURS[fix.status]), strict=False):
        _draw_polygon(image, grid.world_to_pixel(shape_m), colour)
    _draw_cross(image, grid.world_to_pixel(place_m), _COLOURS[fix.status])
    _draw_text(image, f"north is up, {side_m:.0f} m across", (10, _HEIGHT_PX - 12), _WHITE)
    return image


def _draw_polygon(image: Image, pixels: Array, colour: _Colour) -> None:
    points = [np.nan_to_num(pixels).clip(-1e4, 1e4).round().astype(np.int32)]
    for ink, width in ((_BLACK, 4), (colour, 2)):
        cv2.polylines(image, points, True, ink, width, cv2.LINE_AA)


def _draw_cross(image: Image, pixel: Array, colour: _Colour) -> None:
    for arm in np.eye(2) * 9:
        _draw_polygon(image, np.array([pixel - arm, pixel + arm]), colour)


def _draw_text(image: Image, text: str, origin: tuple[int, int], colour: _Colour) -> None:
    text = text.encode("ascii", "replace").decode()  # OpenCV's fonts have nothing else.
    for ink, width in ((_BLACK, 4), (colour, 1)):
        cv2.putText(image, text, origin, cv2.FONT_HERSHEY_DUPLEX, 0.62, ink, width, cv2.LINE_AA)
