"""Converts prompts, fixes and the agent's state to and from ROS messages."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from rclpy.time import Time
from sensor_msgs.msg import NavSatFix
from std_msgs.msg import Header

import mopt_ros.msg as msg
from mopt_ros.errors import InputError
from mopt_ros.geometry.datum import Datum
from mopt_ros.geometry.rectify import footprint
from mopt_ros.geometry.uncertainty import Estimate
from mopt_ros.locate.fix import Candidate, Fix, Position, Status
from mopt_ros.locate.prompt import Prompt, checked_text
from mopt_ros.locate.report import position_of
from mopt_ros.registration.prior import PropagatedPose
from mopt_ros.ros.sensor_messages import navsat_message
from mopt_ros.sources.capture import Capture
from mopt_ros.sources.geoid import geoid_height_m
from mopt_ros.track import Update

MAX_ID_CHARACTERS = 128


def prompt_message(prompt: Prompt, object_id: str, stamp: Any = None) -> msg.Prompt:
    """Converts a prompt about the frame with this `builtin_interfaces/Time`, or else the newest."""
    return msg.Prompt(
        id=object_id,
        stamp=stamp or Time().to_msg(),
        text=prompt.text,
        point=_floats(prompt.point or ()),
        box=_floats(prompt.box or ()),
    )


def prompt_from_message(message: msg.Prompt) -> Prompt:
    """Converts a Prompt message. Raises InputError if it is malformed."""
    point, box = tuple(message.point), tuple(message.box)
    if len(message.id) > MAX_ID_CHARACTERS:
        raise InputError(f"an id has at most {MAX_ID_CHARACTERS} characters")
    if len(point) not in (0, 2):
        raise InputError(f"a point is two numbers, x and y, not {len(point)}")
    if len(box) not in (0, 4):
        raise InputError(f"a box is four numbers, x0, y0, x1 and y1, not {len(box)}")
    return Prompt(point=point or None, box=box or None, text=checked_text(message.text))


def shown_size(message: msg.Prompt) -> tuple[float, float] | None:
    """The size of the picture that the prompt's pixels are of, if it names one."""
    size = tuple(message.shown_size)
    if size and not (len(size) == 2 and all(0 < side < math.inf for side in size)):
        raise InputError("shown_size is two positive numbers, the width and the height")
    return size or None


def header_of(capture: Capture) -> Header:
    """The frame's header. A frame without a stamp gets its arrival time."""
    if capture.stamp_s:
        return capture.header
    return Header(stamp=Time(seconds=capture.time_s).to_msg(), frame_id=capture.header.frame_id)


def fix_message(update: Update, header: Header, *, simulated: bool) -> msg.ObjectFix:
    """Converts a tracker's update to an ObjectFix message."""
    fix = update.fix
    return msg.ObjectFix(
        header=header,
        id=update.id,
        text=update.text,
        status=fix.status.value,
        state=update.state.value,
        reason=fix.reason,
        simulated=simulated,
        position=_position_message(fix.position),
        velocity_m_s=_floats(fix.velocity_m_s or ()),
        confidence=float(fix.confidence),
        bounds=_floats(fix.bounds or ()),
        outline=_outline_message(fix.outline),
        frame_point=_floats(fix.frame_point or ()),
        frame_box=_floats(fix.frame_box or ()),
        candidates=[
            msg.Candidate(frame_box=_floats(candidate.frame_box), score=float(candidate.score))
            for candidate in fix.candidates
        ],
        camera=_position_message(fix.camera),
        disagreement_m=_float(fix.disagreement_m),
    )


def fix_from_message(message: msg.ObjectFix) -> Fix:
    """Converts an ObjectFix message: the inverse of `fix_message`."""
    return Fix(
        Status(message.status),
        message.reason,
        _position(message.position),
        message.confidence,
        _tuple(message.bounds),
        tuple((corner.latitude, corner.longitude) for corner in message.outline),
        _tuple(message.frame_box),
        tuple(Candidate(_tuple(one.frame_box), one.score) for one in message.candidates),
        _position(message.camera),
        _known(message.disagreement_m),
        _tuple(message.frame_point),
        _tuple(message.velocity_m_s),
    )


def state_message(header: Header, propagated: PropagatedPose | None) -> msg.AgentState:
    """An AgentState with the camera's position, heading and footprint, if its pose is known."""
    state = msg.AgentState(header=header, camera=_position_message(None), heading_deg=math.nan)
    if propagated is None:
        return state
    view = propagated.prior.view
    position_m, rotation = view.pose.position_m, view.pose.enu_from_optical
    estimate = Estimate(position_m[:2], propagated.prior.covariance[:2, :2])
    state.camera = _position_message(position_of(view, estimate, float(position_m[2])))
    state.camera_matched = propagated.is_close
    # The line of sight and the picture's top together: one of them always has a heading.
    east, north, _ = rotation[:, 2] - rotation[:, 1]
    state.heading_deg = math.degrees(math.atan2(east, north)) % 360
    points_m = footprint(view)[:, :2]
    if len(points_m) >= 3:
        hull_m = cv2.convexHull(points_m.astype(np.float32))[:, 0].astype(np.float64)
        state.footprint = _outline_message(tuple(map(tuple, view.frame.to_geodetic(hull_m))))
    return state


def position_as_navsat(position: Position | None, header: Header) -> NavSatFix:
    """The position for stock viewers, or "no fix" without one."""
    if position is None:
        return navsat_message(header, None, None)
    message = navsat_message(header, position.lat, position.lon, position.covariance_m2)
    if position.altitude_m is not None:
        is_ellipsoidal = position.altitude_datum is Datum.ELLIPSOID
        geoid_m = 0 if is_ellipsoidal else geoid_height_m(position.lat, position.lon)
        message.altitude = position.altitude_m + _float(geoid_m)
    return message


@lru_cache(maxsize=256)  # A standing object's is the same for many frames.
def _outline_message(outline: tuple[tuple[float, ...], ...]) -> list[msg.LatLon]:
    return [msg.LatLon(latitude=float(lat), longitude=float(lon)) for lat, lon in outline]


@lru_cache(maxsize=256)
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


def _position(message: msg.Position) -> Position | None:
    if math.isnan(message.latitude):
        return None
    return Position(
        message.latitude,
        message.longitude,
        message.radius95_m,
        _tuple(message.covariance_m2),
        _known(message.altitude_m),
        Datum(message.altitude_datum) if message.altitude_datum else None,
    )


def _tuple(values: Iterable[float]) -> Any:
    return tuple(_floats(values)) or None


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value


def _float(value: float | None) -> float:
    return math.nan if value is None else float(value)


def _floats(values: Iterable[float]) -> list[float]:
    """Casts to float: an int or a NumPy float32 in a float field makes rclpy abort."""
    return [float(value) for value in values]
