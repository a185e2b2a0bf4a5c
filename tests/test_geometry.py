"""Conventions are held against worked cases, since a round trip cannot catch a wrong one."""

import math

import cv2
import numpy as np
import pytest

from mopt_ros.errors import InputError
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.local_frame import LocalFrame, distance_m
from mopt_ros.geometry.pose import Pose, angles_from_rotation, rotation_from_angles
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.geometry.terrain import Relief, Terrain
from mopt_ros.geometry.uncertainty import Estimate, isotropic_covariance
from mopt_ros.geometry.view import View

FRAME = LocalFrame(47.0, 8.0)
CAMERA = Camera.from_hfov(1000, 500, 90)
WIDE = Camera(1280, 720, 700, 705, 650, 350, (-0.28, 0.09, 0.001, -0.002, -0.012))


def view(yaw, pitch, roll=0, terrain=None, camera=CAMERA):
    pose = Pose(np.array([0, 0, 100.0]), rotation_from_angles(yaw, pitch, roll))
    return View(FRAME, camera, pose, terrain or Terrain())


def relief(height_at):
    grid = Grid.centred(FRAME, np.zeros(2), 1000, 500)
    east, north = grid.centres_m().transpose(2, 0, 1)
    return Terrain(Relief(grid, height_at(east, north), np.ones((500, 500))))


@pytest.mark.parametrize(
    ("angles", "pixel", "place"),
    [
        ((0, -90), (500, 250), (0, 0)),
        ((0, -90), (1000, 250), (100, 0)),  # Facing north, the right edge is east.
        ((0, -90), (500, 0), (0, 50)),
        ((90, -90), (500, 0), (50, 0)),
        ((90, -90), (1000, 250), (0, -100)),
        ((0, -45), (500, 250), (0, 100)),
        ((270, -45), (500, 250), (-100, 0)),
        ((180, -45), (500, 0), (0, -300)),  # tan(45 + 26.57 degrees) = 3
        ((0, 0, 90), (1000, 250), (0, 100)),  # Rolled to the right, the right edge points down.
        ((30, -90, 180), (500, 0), (-25, -25 * math.sqrt(3))),  # As yaw 210 with roll 0.
    ],
)
def test_pixels_land_where_they_do_by_hand(angles, pixel, place):
    found = view(*angles).pixel_to_world(np.array([pixel]))[0]
    assert found == pytest.approx([*place, 0], abs=1e-6)


def test_the_sky_has_no_ground():
    assert np.isnan(view(0, -10).pixel_to_world(np.array([[500, 0]]))).all()


def test_a_ray_meets_a_slope_early():
    hillside = relief(lambda east, north: north / 4)
    assert view(0, -45, terrain=hillside).pixel_to_world(np.array([[500, 250]]))[
        0
    ] == pytest.approx([0, 80, 20], abs=0.01)


def test_a_ray_stops_at_the_first_ridge():
    ridge = relief(lambda east, north: 70.0 * (np.abs(north - 45) < 5))
    assert view(0, -45, terrain=ridge).pixel_to_world(np.array([[500, 250]]))[
        0, 1
    ] == pytest.approx(40, abs=1.5)


def test_a_camera_under_the_ground_sees_nothing():
    plateau = relief(lambda east, north: np.full_like(east, 150))
    assert np.isnan(view(0, -90, terrain=plateau).pixel_to_world(np.array([[500, 250]]))).all()


def test_distortion_agrees_with_opencv():
    rays = np.column_stack([np.random.default_rng(0).uniform(-0.6, 0.6, (50, 2)), np.ones(50)])
    matrix = np.array([[700, 0, 650], [0, 705, 350], [0, 0, 1.0]])
    expected = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), matrix, np.array(WIDE.distortion))[
        0
    ][:, 0]
    assert WIDE.ray_to_pixel(rays) == pytest.approx(expected, abs=1e-6)
    assert WIDE.pixel_to_ray(expected) == pytest.approx(rays, abs=1e-5)


def test_rays_far_outside_a_wide_lens_do_not_fold_into_the_picture():
    rays = np.array([[x, 0, 1] for x in np.linspace(1.9, 4, 50)])
    assert not WIDE.contains(WIDE.ray_to_pixel(rays)).any()


def test_pixels_come_back_over_hills_from_any_pose():
    rng = np.random.default_rng(1)
    hills = relief(lambda east, north: 12 * np.sin(east / 90) * np.cos(north / 70))
    for _ in range(20):
        seen = view(rng.uniform(0, 360), rng.uniform(-90, -60), rng.uniform(-5, 5), hills, WIDE)
        pixels = rng.uniform(0, (1280, 720), (20, 2))
        points = seen.pixel_to_world(pixels)
        assert points[:, 2] == pytest.approx(hills.height_m(points), abs=0.02)
        assert seen.world_to_pixel(points) == pytest.approx(pixels, abs=0.01)


@pytest.mark.parametrize(
    "angles", [(200, -35, 10), (77, -90, 0), (10, -90, 180), (5, -89.99999, 40)]
)
def test_angles_give_the_rotation_back_even_straight_down(angles):
    rotation = rotation_from_angles(*angles)
    assert rotation_from_angles(*angles_from_rotation(rotation)) == pytest.approx(
        rotation, abs=1e-5
    )


def test_a_calibration_follows_a_resize_but_not_a_crop():
    half = WIDE.resized(640, 360)
    assert (half.fx, half.cx, half.cy) == (350, 325, 175)
    with pytest.raises(InputError, match="aspect ratio"):
        WIDE.resized(640, 480)


def test_local_metres_are_true_metres():
    # A degree of latitude at 47 N is 111,171 m, and one of longitude 76,056 m.
    assert FRAME.to_local(47.001, 8.001) == pytest.approx([76.055, 111.171], abs=0.005)
    assert distance_m(47, 8, 47.001, 8) == pytest.approx(111.171, abs=0.005)


@pytest.mark.parametrize("place", [(47.0, 8.05), (-60.0, 179.96), (70.02, -179.97)])
def test_true_north_points_along_the_meridian(place):
    frame = LocalFrame.near(*place)
    east, north = frame.to_local(place[0] + 1e-4, place[1]) - frame.to_local(*place)
    assert frame.true_north_deg(*place) == pytest.approx(
        math.degrees(math.atan2(east, north)), abs=1e-4
    )


@pytest.mark.parametrize("minor", [0.01, 0.3, 0.6, 1])
def test_the_radius_holds_95_percent(minor):
    errors = np.random.default_rng(2).normal(0, (4, 4 * minor), (100_000, 2))
    radius = Estimate(np.zeros(2), np.diag([16, 16 * minor**2])).radius95_m
    assert (np.linalg.norm(errors, axis=1) < radius).mean() == pytest.approx(0.95, abs=0.005)


def test_fusion_follows_the_surer_estimate():
    fused = Estimate(np.zeros(2), isotropic_covariance(1)).fused(
        Estimate(np.array([10.0, 0]), isotropic_covariance(3))
    )
    assert fused.place_m == pytest.approx([1, 0])
    assert fused.radius95_m == pytest.approx(math.sqrt(0.9))


@pytest.mark.parametrize("position", [(0, 0), (math.nan, 8), (47, None)])
def test_a_position_without_a_fix_is_unknown(position):
    told = Telemetry(*position)
    assert (told.lat, told.lon) == (None, None)


@pytest.mark.parametrize(
    "values", [{"lat": 147, "lon": 8}, {"height_m": math.inf}, {"yaw_accuracy_deg": -1}]
)
def test_impossible_telemetry_is_named(values):
    with pytest.raises(InputError, match=next(iter(values))):
        Telemetry(**values)
