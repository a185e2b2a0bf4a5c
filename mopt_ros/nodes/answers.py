"""Prompt messages to prompts, and fixes to messages."""

from __future__ import annotations

import math
from collections.abc import Iterable

from sensor_msgs.msg import NavSatFix
from std_msgs.msg import Header

import mopt_ros.msg as msg
from mopt_ros.errors import InputError
from mopt_ros.geometry.terrain import Datum
from mopt_ros.locate.fix import Fix, Position
from mopt_ros.locate.prompt import Prompt
from mopt_ros.nodes.telemetry import navsat_message


def prompt_from_message(message: msg.Prompt) -> Prompt:
    """InputError if the point or the box has the wrong count of numbers."""
    point, box = tuple(message.point), tuple(message.box)
    if len(point) not in (0, 2):
        raise InputError(f"a point is two numbers, x and y, not {len(point)}")
    if len(box) not in (0, 4):
        raise InputError(f"a box is four numbers, x0, y0, x1 and y1, not {len(box)}")
    return Prompt(point=point or None, box=box or None, text=message.text)


def fix_message(fix: Fix, prompt_id: str, header: Header, *, simulated: bool) -> msg.ObjectFix:
    """The whole answer."""
    return msg.ObjectFix(
        header=header,
        id=prompt_id,
        status=fix.status.value,
        reason=fix.reason,
        simulated=simulated,
        position=_position_message(fix.position),
        confidence=float(fix.confidence),
        bounds=_floats(fix.bounds or ()),
        outline=[msg.LatLon(latitude=float(lat), longitude=float(lon)) for lat, lon in fix.outline],
        frame_box=_floats(fix.frame_box or ()),
        candidates=[
            msg.Candidate(frame_box=_floats(candidate.frame_box), score=float(candidate.score))
            for candidate in fix.candidates
        ],
        camera=_position_message(fix.camera),
        disagreement_m=_float(fix.disagreement_m),
    )


def position_as_navsat(position: Position | None, header: Header) -> NavSatFix:
    """The position for stock viewers, or "no fix" without one."""
    if position is None:
        return navsat_message(header, None, None)
    message = navsat_message(header, position.lat, position.lon, position.covariance_m2)
    if position.altitude_datum is Datum.ELLIPSOID:
        message.altitude = _float(position.altitude_m)
    return message


def _position_message(position: Position | None) -> msg.Position:
    position = position or Position(math.nan, math.nan, math.nan, (math.nan, math.nan, math.nan))
    return msg.Position(
        latitude=float(position.lat),
        longitude=float(position.lon),
        radius95_m=float(position.radius95_m),
        covariance_m2=_floats(position.covariance_m2),
        altitude_m=_float(position.altitude_m),
        altitude_datum=position.altitude_datum.value if position.altitude_datum else "",
    )


def _float(value: float | None) -> float:
    return math.nan if value is None else float(value)


def _floats(values: Iterable[float]) -> list[float]:
    """An int or a NumPy float32 in a float field makes rclpy abort the process."""
    return [float(value) for value in values]
