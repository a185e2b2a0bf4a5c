"""Other programs' tables as the frames table: the airframe's angles are never the camera's."""

import numpy as np
import pytest
from photos import save_photo

from mopt_ros.files.flight import FrameTable

UNKNOWN = (None, None, None)
LITCHI = "file,pitch(deg),roll(deg),yaw(deg),gimbalPitchRaw,gimbalRollRaw,gimbalYawRaw"
AIRDATA = (
    "file, compass_heading(degrees), pitch(degrees),gimbal_heading(degrees),gimbal_pitch(degrees)"
)
GIMBAL = {"GimbalYawDegree": "+90.0", "GimbalPitchDegree": "-60.0", "GimbalRollDegree": "+0.0"}


def telemetry(folder, header, cells, dji=None, exif=None):
    save_photo(folder / "a.jpg", np.zeros((64, 96, 3), np.uint8), exif or {}, dji or {})
    (folder / "frames.csv").write_text(f"{header}\na.jpg,{cells}\n")
    return FrameTable(folder / "frames.csv").frame("a.jpg").telemetry


def angles(*arguments, **options):
    found = telemetry(*arguments, **options)
    return found.yaw_deg, found.pitch_deg, found.roll_deg


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        (LITCHI, "-12,2,-89,-600,10,-850", (-85, -60, 1)),
        (AIRDATA, "200,-12,265.1,-45", (265.1, -45, None)),
        (
            "file,OSD.pitch,OSD.yaw,OSD.yaw [360],GIMBAL.pitch,GIMBAL.yaw,GIMBAL.yaw [360]",
            "-12,-160,200,-45,-95,265",
            (-95, -45, None),
        ),
        (
            "SourceFile,Pitch,Roll,Yaw,GimbalPitchDegree,GimbalRollDegree,GimbalYawDegree",
            "-1.6,+0.9,-100,-89.9,+0.00,-132",
            (-132, -89.9, 0),
        ),
        ("SourceFile,Camera:Pitch,Location:GimbalPitchDegree", "-1.6,-70", (None, -70, None)),
        ("file,yaw_deg,pitch_deg,gimbal_pitch_deg", "10,-5,-70", (None, -70, None)),
        ("file,yaw_deg,pitch_deg,gimbal_roll", "10,-70,2", (10, -70, 2)),
        ("file,yaw_deg,gimbal_pitch", "10,-70", (10, -70, None)),
        ("file,heading,camera_yaw,camera_pitch", "10,100,-20°", (100, -20, None)),
        # A gimbal's yaw that may count from the nose, and a gimbal that reports nothing.
        ("file,heading,gimbal_yaw,gimbal_pitch", "200,40,-70", (None, -70, None)),
        (LITCHI, "-12,2,-89,-600,0,3", (None, -60, 0)),
        (AIRDATA, "200,-12,0,-45", (None, -45, None)),
        (LITCHI, "-12,2,-89,0,0,0", UNKNOWN),
        (LITCHI, "-12,2,-89,,,", UNKNOWN),
    ],
)
def test_the_gimbals_columns_are_the_cameras(tmp_path, header, cells, expected):
    assert angles(tmp_path, header, cells) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("file,time(millisecond),pitch(deg),roll(deg),yaw(deg)", "100,-30,2,80"),
        ("SourceFile,Pitch,Roll,Yaw", "-30,2,80"),
        ("#imagename,yaw,pitch,roll", "38.6,-45,8.3"),
        ("file,yaw,pitch,roll", "38.6,3.5,8.3"),
        ("file,Pitch (deg),Heading", "-12,80"),
    ],
)
def test_angles_that_may_be_the_airframes_are_unknown_and_named(tmp_path, caplog, header, cells):
    assert angles(tmp_path, header, cells) == UNKNOWN
    assert "airframe's" in caplog.text
    assert angles(tmp_path, header, cells, GIMBAL) == (90, -60, 0)


def test_a_users_own_angles_are_taken(tmp_path, caplog):
    assert angles(tmp_path, "file,heading,Pitch (deg)", "80,-45") == (80, -45, None)
    assert angles(tmp_path, "SourceFile,yaw_deg,pitch_deg", "80,-10", GIMBAL) == (80, -10, 0)
    assert not caplog.text


def test_a_photos_gimbal_outranks_a_column_that_does_not_say_whose_it_is(tmp_path):
    assert angles(tmp_path, "file,heading,pitch", "80,-30", GIMBAL) == (90, -60, 0)


def test_a_logs_gimbal_follows_the_orientation_tag_as_the_photos_does(tmp_path):
    assert angles(tmp_path, LITCHI, "-12,2,90,-600,0,900", exif={0x0112: 6}) == (90, -60, -90)


@pytest.mark.parametrize(
    ("header", "cells", "heights_m"),
    [
        ("file,altitude(m),gimbalPitchRaw", "78.4,-900", (78.4, None)),
        ("file,altitude(feet),gimbalPitchRaw", "100,-900", (30.48, None)),
        ("file,height_above_takeoff(feet),altitude(feet)", "100,900", (30.48, None)),
        ("file,OSD.height [ft],OSD.altitude [ft]", "100,900", (30.48, None)),
        ("imagename,altitude", "539.9", (None, None)),
        ("file,altitude (m)", "539.9", (None, 539.9)),
    ],
)
def test_a_height_above_takeoff_is_no_altitude(tmp_path, header, cells, heights_m):
    found = telemetry(tmp_path, header, cells)
    assert (found.height_m, found.altitude_m) == pytest.approx(heights_m)


def test_exiftools_table_finds_photos_in_their_folder(tmp_path):
    (tmp_path / "DCIM").mkdir()
    save_photo(tmp_path / "DCIM/a.jpg", np.zeros((64, 96, 3), np.uint8), {}, GIMBAL)
    (tmp_path / "all.csv").write_text("SourceFile,FileName,Pitch\nDCIM/a.jpg,a.jpg,-1.6\n")
    assert FrameTable(tmp_path / "all.csv").frame("a.jpg").telemetry.pitch_deg == -60


def test_the_readers_own_cross_checks_are_no_columns(tmp_path):
    found = telemetry(tmp_path, "file,yaw_deg,other_yaw_deg,rough_altitude_m", "10,20,30")
    assert (found.yaw_deg, found.other_yaw_deg, found.rough_altitude_m) == (10, None, None)
