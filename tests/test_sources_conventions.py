"""Each source's frames, datums and flags, on cases worked out by hand."""

import math
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from source_messages import (
    airsim_gps,
    airsim_odometry,
    imu,
    mavros_gimbal,
    navsat,
    px4,
    px4_position,
    told,
)
from std_msgs.msg import Float64

from mopt_ros.errors import InputError
from mopt_ros.geometry.pose import rotation_from_angles
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.sources import geoid
from mopt_ros.sources.inputs import inputs_of
from mopt_ros.sources.settings import SourceSettings

ROOT = math.sqrt(0.5)
C15, S15 = math.cos(math.radians(15)), math.sin(math.radians(15))
C30, S30 = math.sqrt(0.75), 0.5

# Bodies, as x, y, z, w. In ENU and FLU the null rotation heads east, and +z turns left.
ENU_EAST, ENU_NORTH, ENU_120 = (0, 0, 0, 1), (0, 0, ROOT, ROOT), (0, 0, -S15, C15)
ENU_EAST_NOSE_30_DOWN, ENU_EAST_RIGHT_30_DOWN = (0, S15, 0, C15), (S15, 0, 0, C15)
# In NED and FRD, as w, x, y, z: 60 degrees to the right, then 30 down.
YAW_60_DOWN_30 = (C30 * C15, S30 * S15, -C30 * S15, S30 * C15)
NED_120 = (S30, 0, 0, C30)


def xyzw(wxyz):
    return (*wxyz[1:], wxyz[0])


def assert_looks(telemetry, *angles):
    np.testing.assert_allclose(
        rotation_from_angles(telemetry.yaw_deg, telemetry.pitch_deg, telemetry.roll_deg),
        rotation_from_angles(*angles),
        atol=1e-6,
    )


@pytest.mark.parametrize(
    ("orientation", "angles"),
    [
        (ENU_EAST, (90, 0, 0)),
        (ENU_NORTH, (0, 0, 0)),
        ((0, 0, 1, 0), (270, 0, 0)),
        ((0, S30, 0, C30), (90, -60, 0)),  # +y pitches down
        ((ROOT, 0, 0, ROOT), (90, 0, 90)),  # +x lowers the right side
        ((-0.5, 0.5, 0.5, 0.5), (0, -90, 0)),  # straight down, north at the top
    ],
)
def test_a_ros_attitude_is_the_cameras_own(orientation, angles):
    assert_looks(told({"attitude": imu(10, orientation)})[0], *angles)


@pytest.mark.parametrize("source", ["ros", "mavros", "gazebo"])
@pytest.mark.parametrize(
    ("body", "mount", "angles"),
    [
        (ENU_120, "0,-45,0", (120, -45, 0)),
        (ENU_120, "90,-45,0", (210, -45, 0)),
        (ENU_120, "0,-90,180", (300, -90, 0)),
        (ENU_EAST_NOSE_30_DOWN, "0,-45,0", (90, -75, 0)),
        (ENU_EAST_RIGHT_30_DOWN, "90,-45,0", (180, -75, 0)),
        (ENU_EAST_RIGHT_30_DOWN, "0,-90,0", (0, -60, 90)),  # the belly turns to the north
    ],
)
def test_a_mount_turns_with_the_whole_body(source, body, mount, angles):
    assert_looks(told({"attitude": imu(10, body)}, source=source, mount=mount)[0], *angles)


@pytest.mark.parametrize(
    ("source", "attitude", "role"),
    [
        ("mavros", imu(10, ENU_120), "gimbal"),
        ("px4", px4(10, q=NED_120), "gimbal"),
        ("gazebo", imu(10, ENU_120), "attitude"),
        ("airsim", airsim_odometry(10, 0, xyzw(NED_120)), "attitude"),
    ],
)
def test_the_bodys_attitude_is_not_taken_for_the_cameras(source, attitude, role):
    telemetry, problems = told({"attitude": attitude}, source=source)
    assert (telemetry.yaw_deg, telemetry.pitch_deg) == (None, None)
    assert "set mount" in problems[role]


@pytest.mark.parametrize(
    ("flags", "yaw_deg"),
    [(12, 180), (12 + 16, 60), (12 + 32, 180), (12 + 64, 60), (16 + 32, 180), (16 + 64, 60)],
)
def test_gimbal_flags_say_whether_the_heading_is_added(flags, yaw_deg):
    mavros = {"attitude": imu(10, ENU_120), "gimbal": mavros_gimbal(7, xyzw(YAW_60_DOWN_30), flags)}
    assert_looks(told(mavros, source="mavros")[0], yaw_deg, -30, 0)
    gimbal = px4(10, q=np.float32(YAW_60_DOWN_30), device_flags=flags, failure_flags=0)
    dds = {"attitude": px4(10, q=np.float32(NED_120)), "gimbal": gimbal}
    assert_looks(told(dds, source="px4")[0], yaw_deg, -30, 0)


@pytest.mark.parametrize(
    ("flags", "other_deg"),
    [(30, 180), (28, 180), (0, 60), (32, 60), (12, None), (44, None), (64, None), (92, None)],
)
def test_px4s_misflagged_gimbals_have_a_second_yaw_unless_the_frame_is_set(flags, other_deg):
    gimbal = px4(10, q=np.float32(YAW_60_DOWN_30), device_flags=flags, failure_flags=0)
    dds = {"attitude": px4(10, q=np.float32(NED_120)), "gimbal": gimbal}
    mavros = {"attitude": imu(10, ENU_120), "gimbal": mavros_gimbal(7, xyzw(YAW_60_DOWN_30), flags)}
    for source, messages in (("px4", dds), ("mavros", mavros)):
        assert told(messages, source=source)[0].other_yaw_deg == pytest.approx(other_deg, abs=1e-3)
        for frame, yaw_deg in (("earth", 60), ("vehicle", 180)):
            found = told(messages, source=source, gimbal_yaw_frame=frame)[0]
            assert_looks(found, yaw_deg, -30, 0)
            assert found.other_yaw_deg is None
    with pytest.raises(InputError, match="auto, earth, vehicle"):
        SourceSettings(gimbal_yaw_frame="north")


@pytest.mark.parametrize("body", [ENU_EAST_NOSE_30_DOWN, ENU_EAST_RIGHT_30_DOWN])
def test_a_gimbal_takes_nothing_but_the_heading_from_the_body(body):
    down = mavros_gimbal(10, (0, -ROOT, 0, ROOT), 32)
    assert_looks(told({"attitude": imu(10, body), "gimbal": down}, source="mavros")[0], 90, -90, 0)


@pytest.mark.parametrize(("flags", "yaw_deg"), [(32, None), (64, pytest.approx(60))])
def test_a_gimbal_without_the_body(flags, yaw_deg):
    found = told({"gimbal": mavros_gimbal(10, xyzw(YAW_60_DOWN_30), flags)}, source="mavros")[0]
    assert (found.yaw_deg, found.pitch_deg) == (yaw_deg, pytest.approx(-30))


def test_a_gimbal_at_its_limit_is_believed_and_a_broken_one_is_not():
    at_limit, broken = (mavros_gimbal(10, (0, 0, 0, 1), 64, failure) for failure in (2, 8))
    assert told({"gimbal": at_limit}, source="mavros")[0].pitch_deg == 0
    telemetry, problems = told({"gimbal": broken}, source="mavros")
    assert (telemetry, problems["gimbal"]) == (Telemetry(), "the gimbal reports an encoder error")


@pytest.fixture
def grid_folder(tmp_path, monkeypatch):
    """The only place where a geoid grid is looked for."""
    monkeypatch.setattr(geoid, "_GRIDS", ("test.gtx",))
    monkeypatch.setattr(geoid, "_SYSTEM_FOLDERS", (folder := tmp_path / "a folder",))
    folder.mkdir()
    for name in ("_grid", "_height_m"):
        monkeypatch.setattr(geoid, name, getattr(geoid, name).__wrapped__)
    return folder


def test_the_geoid_is_taken_off_with_either_sign(grid_folder):
    # Rows at 0 and 60 north, and columns every 60 degrees from 120 west.
    header = struct.pack(">4d2i", 0, -120, 60, 60, 2, 4)
    (grid_folder / "test.gtx").write_bytes(header + struct.pack(">8f", *[-17, -17, 46, 46] * 2))
    for lon, altitude_m in ((11, 554), (-105, 617)):
        position = {"position": navsat(10, 45, lon, 600)}
        assert told(position, source="mavros")[0].altitude_m == pytest.approx(altitude_m)
        assert told(position, dem_datum="ellipsoid")[0].altitude_m == 600


def test_without_a_grid_no_altitude_is_made_up(grid_folder):
    found = told({"position": navsat(10, 48, 11, 600), "height": Float64(data=90.0)})[0]
    assert found == Telemetry(lat=48, lon=11, height_m=90, rough_altitude_m=600)


@pytest.mark.skipif(not Path("/usr/share/proj/egm96_15.gtx").exists(), reason="needs proj-data")
def test_the_installed_grid_has_the_earths_lowest_and_highest_sea():
    assert geoid.geoid_height_m(4.75, 78.75) == pytest.approx(-107, abs=1)  # south of India
    assert geoid.geoid_height_m(-8.25, 147.25) == pytest.approx(85.4, abs=1)  # New Guinea


def test_px4_gives_both_datums_and_the_height_above_home():
    local = px4(10, z=-93.0, z_valid=True)
    messages = {"position": px4_position(10), "height/v1": local}
    assert told(messages, source="px4")[0] == Telemetry(48, 11, height_m=93, altitude_m=600)
    messages["home/v2"] = px4(1, alt=510.0, valid_alt=True, manual_home=False)
    found, problems = told(messages, source="px4", dem_datum="ellipsoid", mount="0,0,0")
    assert found == Telemetry(48, 11, height_m=90, altitude_m=646)
    assert problems == {"attitude": "never heard"}
    messages["home/v2"].manual_home = True
    assert told(messages, source="px4")[0].height_m == 93


def test_gazebos_height_is_above_the_take_off_altitude():
    found = told({"position": navsat(10, 48, 11, 600)}, source="gazebo", takeoff_altitude_m=520)[0]
    assert found == Telemetry(48, 11, height_m=80)


def test_airsim_is_north_east_down():
    messages = {
        "position": airsim_gps(10, 47.6, -122.1, 202.0),
        "attitude": airsim_odometry(10, -80, xyzw(YAW_60_DOWN_30)),
    }
    found, problems = told(messages, source="airsim", mount="0,-45,0")
    assert (found.lat, found.lon, found.height_m, found.altitude_m) == (47.6, -122.1, 80, None)
    assert_looks(found, 60, -75, 0)
    assert not problems
    messages["attitude"] = airsim_odometry(10, 80, (0, 0, 0, 1), "odom_local_enu")
    found, problems = told(messages, source="airsim", mount="0,-45,0")
    assert (found.height_m, found.yaw_deg) == (None, None)
    assert "ENU" in problems["attitude"]


@pytest.mark.parametrize(
    ("frame_id", "status", "lat"),
    [("", 0, 48), ("", -2, 48), ("drone", 0, None), ("drone", 1, None), ("drone", 3, 48)],
)
def test_airsims_status_codes(frame_id, status, lat):
    fix = navsat(10, status=status)
    fix.header.frame_id = frame_id
    assert told({"position": fix}, source="airsim")[0].lat == lat


def test_ros_covariances_become_accuracies():
    messages = {
        "position": navsat(10, 48, 11, 560, sigmas=(2, 1, 0.5)),
        "attitude": imu(10, ENU_EAST, (0.5, 0.25, 2)),
    }
    found = told(messages, dem_datum="ellipsoid")[0]
    assert found.position_accuracy_m == pytest.approx(4.9, abs=0.01)
    assert (found.altitude_m, found.height_accuracy_m) == pytest.approx((560, 0.98))
    assert (found.tilt_accuracy_deg, found.yaw_accuracy_deg) == pytest.approx((0.98, 3.92))


@pytest.mark.parametrize(
    ("sigma_m", "accuracy_m"), [(0.02, 0.502), (0.4, None), (2, None), (20, 48.96), (1e9, 10_000)]
)
def test_an_autopilot_is_believed_only_with_rtk_or_when_poor(sigma_m, accuracy_m):
    mavros = {
        "position": navsat(10, sigmas=[sigma_m] * 3),
        "attitude": imu(10, ENU_EAST, [0.01] * 3),
    }
    for found, _ in (
        told(mavros, source="mavros", mount="0,-90,0"),
        told({"position": px4_position(10, eph=sigma_m)}, source="px4"),
    ):
        assert found.position_accuracy_m == pytest.approx(accuracy_m, abs=0.02)
        assert (found.yaw_accuracy_deg, found.tilt_accuracy_deg) == (None, None)


def test_a_measured_accuracy_holds_until_the_receiver_says_worse():
    for sigma_m, accuracy_m in ((0.02, 3), (1, 3), (20, 48.96)):
        position = {"position": navsat(10, sigmas=[sigma_m] * 3)}
        found = told(position, source="mavros", position_accuracy_m=3, yaw_accuracy_deg=2)[0]
        assert found.position_accuracy_m == pytest.approx(accuracy_m, abs=0.02)
        assert found.yaw_accuracy_deg == 2


def without_orientation():
    message = imu(10, ENU_EAST)
    message.orientation_covariance[0] = -1
    return message


@pytest.mark.parametrize(
    ("name", "message", "problem"),
    [
        ("position", navsat(10, status=-1), "no GNSS fix"),
        ("position", navsat(10, 0, 0, 46), "no GNSS fix"),
        ("position", navsat(10, math.nan), "NaN"),
        ("position", navsat(10, 480_000_000), "impossible"),
        ("position", navsat(10, 48, math.inf), "impossible"),
        ("attitude", imu(10, (math.nan, 0, 0, 1)), "NaN"),
        ("attitude", imu(10, (0, 0, 0, 0)), "no rotation"),
        ("attitude", without_orientation(), "no orientation"),
        ("height", Float64(data=math.nan), "NaN"),
        ("height", Float64(data=-math.inf), "impossible"),
    ],
)
def test_a_bad_value_costs_only_itself(name, message, problem):
    good = {"position": navsat(10), "attitude": imu(10, ENU_EAST), "height": Float64(data=9.0)}
    found, problems = told(good | {name: message})
    values = {"position": found.lat, "attitude": found.yaw_deg, "height": found.height_m}
    assert values == pytest.approx({"position": 48, "attitude": 90, "height": 9, name: None})
    assert list(problems) == [name]
    assert problem in problems[name]


def test_a_bad_altitude_leaves_the_place_and_px4s_flags_are_obeyed():
    for altitude in (1e9, 0, math.nan):
        found = told({"position": navsat(10, 48, 11, altitude)}, dem_datum="ellipsoid")[0]
        assert found == Telemetry(48, 11)
    found, problems = told({"position": px4_position(10, lat_lon_valid=False)}, source="px4")
    assert (found, problems["position"]) == (Telemetry(altitude_m=600), "no GNSS fix")


def topics(**settings):
    return {each.name: each.topic for each in inputs_of(SourceSettings(**settings))}


def test_topics():
    assert all(name == topic for name, topic in topics().items())
    assert topics(source="mavros")["position"] == "/mavros/global_position/global"
    assert topics(source="mavros", prefix="uav1/mavros/")["attitude"] == "/uav1/mavros/imu/data"
    assert "gimbal" not in topics(source="mavros", mount="0,0,0")
    assert topics(source="px4")["height/v1"] == "/fmu/out/vehicle_local_position_v1"
    airsim = topics(source="airsim", vehicle="Copter", camera="down")
    assert airsim["camera_info"] == "/airsim_node/Copter/down/Scene/camera_info"


@pytest.mark.parametrize("text", ["0,-45,0", " 0, -45.0, +0", "[0, -45, 0]", "0 \u221245 0"])
def test_a_mount_as_people_type_it(text):
    assert SourceSettings(mount=text).mount_deg() == (0, -45, 0)


@pytest.mark.parametrize(
    "settings",
    [
        {"source": "dji"}, {"mount": "down"}, {"mount": "0,-90"}, {"mount": "0,nan,0"},
        {"mount": "0,-45,5,0"}, {"dem_datum": "wgs"}, {"keep_frames_s": -1.0},
        {"telemetry_timeout_s": math.nan}, {"vehicle": "my drone"}, {"prefix": "/1"},
    ],
    ids=str,
)  # fmt: skip
def test_bad_settings_are_refused_by_name(settings):
    with pytest.raises(InputError, match=next(iter(settings)).removeprefix("dem_")):
        SourceSettings(**settings)


def test_nothing_of_ros_is_imported():
    code = "import sys, mopt_ros.sources; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not [name for name in modules if name == "rclpy" or name.endswith("_msgs")]
