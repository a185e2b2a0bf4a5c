"""Our types to ROS messages and back."""

import math

import cv2
import numpy as np
import pytest
from builtin_interfaces.msg import Time
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import NavSatStatus
from std_msgs.msg import Header

from mopt_ros import msg
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.datum import Datum
from mopt_ros.locate.fix import Candidate, Fix, Position, Status
from mopt_ros.locate.prompt import Prompt
from mopt_ros.ros import messages
from mopt_ros.ros.messages import fix_from_message, fix_message, position_as_navsat
from mopt_ros.ros.sensor_messages import attitude_message, camera_message, jpeg_message
from mopt_ros.track import State, Update

ROOT = math.sqrt(0.5)


def test_published_images_are_what_other_nodes_expect():
    message = jpeg_message(np.full((64, 96, 3), (255, 128, 0), np.uint8), Header())
    np.testing.assert_allclose(cv2.imdecode(np.array(message.data), 1)[9, 9], (0, 128, 255), atol=2)


def test_a_published_calibration_counts_from_the_first_pixels_centre():
    info = camera_message(Camera(1920, 1080, 1000, 1000, 960, 540), Header())
    assert info.k.tolist() == [1000, 0, 959.5, 0, 1000, 539.5, 0, 0, 1]


@pytest.mark.parametrize(
    ("xyzw", "angles"),
    [
        ((0, 0, 0, 1), (90, 0, 0)),  # ROS's zero looks east
        ((0, 0, ROOT, ROOT), (0, 0, 0)),  # a quarter turn to the left looks north
        ((0, math.sin(math.pi / 6), 0, math.cos(math.pi / 6)), (90, -60, 0)),  # +y pitches down
        ((-0.5, 0.5, 0.5, 0.5), (0, -90, 0)),  # straight down, north at the top
    ],
)
def test_a_published_attitude_follows_rep_103(xyzw, angles):
    q = attitude_message(Header(), *angles).orientation
    assert abs(np.dot((q.x, q.y, q.z, q.w), xyzw)) == pytest.approx(1)


@pytest.mark.parametrize(
    "prompt",
    [Prompt(point=(3, 4)), Prompt(box=(1, 2, np.float32(3.5), 4), text="a car"), Prompt(text="a")],
)
@pytest.mark.parametrize("stamp", [None, Time(sec=7, nanosec=9)])
def test_a_prompt_crosses_the_wire_whatever_its_number_types(prompt, stamp):
    sent = serialize_message(messages.prompt_message(prompt, "a", stamp))
    got = deserialize_message(sent, msg.Prompt)
    assert (got.id, got.stamp, messages.prompt_from_message(got)) == ("a", stamp or Time(), prompt)


def test_the_whole_fix_crosses_the_wire():
    place = Position(48, 11, np.float32(3), (4, 1, 2), 500, Datum.SEA_LEVEL)
    fix = Fix(
        Status.AMBIGUOUS, "two pools", place, np.float32(0.5), (1, 2, 3, 4), ((48, 11),),
        (5, 6, 7, 8), (Candidate((5, 6, 7, 8), 1),), None, 9, (6, 7), (1, -1),
    )  # fmt: skip
    sent = fix_message(Update("a", State.LOST, fix, "pool"), Header(frame_id="eye"), simulated=True)
    got = deserialize_message(serialize_message(sent), msg.ObjectFix)
    assert (got.id, got.text, got.state, got.header.frame_id) == ("a", "pool", got.LOST, "eye")
    assert (got.position.latitude, got.position.radius95_m, got.simulated) == (48, 3, True)
    assert math.isnan(got.camera.latitude)
    assert fix_from_message(got) == fix
    assert all(getattr(got, one.name) == one.value for one in (*Status, *State))


@pytest.mark.parametrize(
    ("datum", "geoid_m", "altitude_m"),
    [
        (Datum.ELLIPSOID, 47, 500),
        (Datum.SEA_LEVEL, 47, 547),
        (Datum.SEA_LEVEL, -32, 468),
        (Datum.SEA_LEVEL, None, math.nan),
    ],
)
def test_navsat_has_only_an_ellipsoidal_height(monkeypatch, datum, geoid_m, altitude_m):
    monkeypatch.setattr(messages, "geoid_height_m", lambda *_: geoid_m)
    found = position_as_navsat(Position(48, 11, 3, (4, 1, 2), 500, datum), Header())
    assert found.altitude == pytest.approx(altitude_m, nan_ok=True)
    assert found.status.status == NavSatStatus.STATUS_FIX
    assert found.position_covariance.tolist() == [4, 1, 0, 1, 2, 0, 0, 0, 0]


def test_navsat_without_a_position_says_no_fix():
    assert position_as_navsat(None, Header()).status.status == NavSatStatus.STATUS_NO_FIX
