"""What must hold of the geometry and the readers for any input. The examples are seeded."""

import csv
import io
import json
import math
from contextlib import suppress
from xml.etree import ElementTree

import numpy as np
import pyproj
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from photos import save_photo

from mopt_ros.errors import InputError
from mopt_ros.files.flight import prompt_of, read_prompt_rows
from mopt_ros.files.photo import read_photo
from mopt_ros.files.photo_lens import rotated_clockwise
from mopt_ros.files.results import format_fixes
from mopt_ros.files.table import read_table
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.datum import Datum
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.local_frame import LocalFrame
from mopt_ros.geometry.pose import Pose, angles_from_rotation, rotation_from_angles
from mopt_ros.geometry.terrain import Terrain
from mopt_ros.geometry.uncertainty import Estimate
from mopt_ros.geometry.view import View
from mopt_ros.locate.fix import Fix

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=60,
    suppress_health_check=list(HealthCheck),
)  # fmt: skip
number = st.floats
places = st.tuples(number(-84, 84), number(-180, 180))
angles = st.tuples(number(-360, 360), number(-90, 90), number(-180, 180))
shares = st.tuples(number(0, 1), number(0, 1))
cameras = st.builds(
    Camera, st.just(1200), st.just(800), number(1000, 3000), number(1000, 3000), number(560, 640),
    number(360, 440),
    st.tuples(number(-0.2, 0.1), number(0, 0.1), number(-0.003, 0.003), number(-0.003, 0.003)),
)  # fmt: skip
covariances = st.builds(
    lambda a, b, c: np.array([[a, 0], [b, c]]) @ np.array([[a, b], [0, c]]),
    number(0.01, 50), number(-50, 50), number(0.01, 50),
)  # fmt: skip


@seeded
@given(places, number(0, 360), number(0, 3000))
def test_local_metres_agree_with_geodesics_anywhere(place, bearing_deg, length_m):
    lon, lat, _ = pyproj.Geod(ellps="WGS84").fwd(place[1], place[0], bearing_deg, length_m)
    frame = LocalFrame.near(*place)
    turn = math.radians(bearing_deg + frame.true_north_deg(*place))
    step_m = frame.to_local(lat, lon) - frame.to_local(*place)
    assert step_m == pytest.approx(length_m * np.array([math.sin(turn), math.cos(turn)]), abs=0.01)
    assert frame.to_geodetic(frame.to_local(lat, lon))[0] == pytest.approx(lat, abs=1e-9)


@seeded
@given(angles)
def test_the_cameras_axis_follows_yaw_and_pitch_and_the_angles_come_back(turn):
    rotation, (yaw, pitch, _) = rotation_from_angles(*turn), np.radians(turn)
    axis = [np.sin(yaw) * np.cos(pitch), np.cos(yaw) * np.cos(pitch), np.sin(pitch)]
    assert rotation[:, 2] == pytest.approx(axis, abs=1e-9)
    again = rotation_from_angles(*angles_from_rotation(rotation))
    assert again == pytest.approx(rotation, abs=1e-5)


@seeded
@given(cameras, shares, st.integers(1, 8))
def test_a_pixels_ray_survives_resizing_and_turning(camera, share, times):
    pixel = np.multiply(share, (1200, 800))
    x, y, _ = ray = camera.pixel_to_ray(pixel)
    assert camera.ray_to_pixel(ray) == pytest.approx(pixel, abs=0.01)
    resized = camera.resized(300 * times, 200 * times)
    assert resized.pixel_to_ray(pixel * times / 4) == pytest.approx(ray, abs=1e-5)
    shown = np.array([800 - pixel[1], pixel[0]])
    assert rotated_clockwise(camera).pixel_to_ray(shown) == pytest.approx([-y, x, 1], abs=1e-5)


@seeded
@given(cameras, angles, shares, number(5, 500), st.tuples(number(-0.3, 0.3), number(-0.3, 0.3)))
def test_a_ray_meets_a_plane_where_algebra_says(camera, turn, share, height_m, slope):
    pose = Pose(np.array([0, 0, height_m]), rotation_from_angles(*turn))
    view = View(LocalFrame(0, 0), camera, pose, Terrain(slope=slope))
    pixel = np.multiply([share], (1200, 800))
    (direction,), (point_m,) = view.directions(pixel), view.pixel_to_world(pixel)
    descent = (direction[:2] @ slope - direction[2]) / np.linalg.norm(direction)
    assume(abs(descent * 5000 - height_m) > 1)
    if descent * 5000 < height_m:
        assert np.isnan(point_m).all()
    else:
        expected_m = pose.position_m + direction / np.linalg.norm(direction) * height_m / descent
        assert point_m == pytest.approx(expected_m, abs=0.01)


@seeded
@given(st.lists(st.tuples(number(-9e3, 9e3), number(-9e3, 9e3)), min_size=1), number(0.1, 5))
def test_a_covering_grid_covers(points, resolution_m):
    grid = Grid.covering(LocalFrame(0, 0), np.array(points), resolution_m, 4)
    pixels = grid.world_to_pixel(np.array(points))
    assert ((pixels > -1e-6) & (pixels < np.add((grid.width, grid.height), 1e-6))).all()


@seeded
@given(covariances, covariances)
def test_fusion_is_symmetric_and_never_less_sure(first, second):
    one, other = Estimate(np.zeros(2), first), Estimate(np.array([3.0, -4]), second)
    fused = one.fused(other)
    assert fused.place_m == pytest.approx(other.fused(one).place_m, rel=1e-4, abs=1e-4)
    assert fused.radius95_m <= 1.02 * min(one.radius95_m, other.radius95_m)


words = st.text(st.characters(exclude_categories=["Cs", "Cc"]), max_size=20).map(str.strip)


@seeded
@given(
    st.lists(st.tuples(words, number(-1e6, 1e6)), max_size=4), st.sampled_from(",;\t"),
    st.booleans(), st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(["utf-8", "utf-8-sig"]),
)  # fmt: skip
def test_a_table_comes_back_from_any_dialect(tmp_path, rows, delimiter, comma, ending, encoding):
    with (tmp_path / "a.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter, lineterminator=ending).writerows(
            [("Text", "X"), *((text, f"{x:.4f}".replace(".", ".,"[comma])) for text, x in rows)]
        )
    read = read_table(tmp_path / "a.csv", ["text", "x"])
    assert [(row.text("text"), row.number("x")) for row in read] == [
        (text, round(x, 4)) for text, x in rows
    ]


@seeded
@given(st.text('0123456789.,;"\n\r\0 -e°N\u2212\uff11') | st.text())
def test_any_table_gives_finite_prompts_or_a_message(tmp_path, text):
    (tmp_path / "a.csv").write_text(f"id,file,x,y\n1,a,{text}", "utf-8")
    with suppress(InputError):
        for row in read_prompt_rows(tmp_path / "a.csv"):
            assert np.isfinite(prompt_of(row).point or 0).all()


DJI = {
    "GpsLatitude": 1, "GpsLongitude": 2, "RelativeAltitude": 90, "AbsoluteAltitude": 300,
    "GimbalYawDegree": 10, "GimbalPitchDegree": -80, "GimbalRollDegree": 0, "RtkFlag": 50,
    "RtkStdLat": 0.1, "RtkStdLon": 0.1, "RtkStdHgt": 0.1, "CalibratedFocalLength": 400,
    "CalibratedOpticalCenterX": 300, "CalibratedOpticalCenterY": 200,
    "DewarpData": "400,400,0,0,0,0,0,0,0",
}  # fmt: skip
EXIF = {0x0112: 6, 0x8769: {0xA405: 24, 0xA002: 600, 0xA003: 400}, 0x8825: {1: "N", 2: (1, 2, 3)}}


@settings(seeded, max_examples=200)
@given(
    st.dictionaries(st.sampled_from(list(DJI)), number() | words, max_size=3),
    st.lists(st.tuples(number(0, 0.99), st.integers(0, 255)), max_size=4),
)
def test_any_photo_gives_a_frame_or_a_message(tmp_path, changes, damage):
    path = save_photo(tmp_path / "a.jpg", np.zeros((64, 96, 3), np.uint8), EXIF, DJI | changes)
    data = bytearray(path.read_bytes())
    for share, value in damage:
        data[int(share * len(data))] = value
    path.write_bytes(data)
    with suppress(InputError):
        frame = read_photo(path, dem_datum=Datum.ELLIPSOID)
        assert frame.image.shape == (frame.camera.height, frame.camera.width, 3)


@seeded
@given(st.text(st.characters(exclude_characters="\0")))
def test_any_words_leave_results_that_parse(text):
    written = {
        kind: format_fixes([(text, Fix.refused(text))], kind, [{"text": text}]).encode()
        for kind in ("csv", "geojson", "kml")
    }
    (row,) = csv.DictReader(io.StringIO(written["csv"].decode(), newline=""))
    assert not row["text"].lstrip().startswith(("=", "+", "@"))
    assert len(json.loads(written["geojson"])["features"]) == 1
    assert "<" not in "".join(ElementTree.fromstring(written["kml"]).itertext())
