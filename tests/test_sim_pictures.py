"""Camera and map against a scene small enough to work out by hand."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyproj
import pytest
import rasterio

from mopt_ros.errors import InputError
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.pose import Pose, rotation_from_angles
from mopt_ros.sim.town import Renderer, Town, map_image, write_map
from mopt_ros.sim.town.mesh import Visibility
from mopt_ros.sim.town.plan import Layer, TownPlan
from mopt_ros.sim.town.shapes import Site

CAMERA = Camera(400, 400, 200, 200, 200, 200)
TOWER, POOL, CAR = 1, 2, 3


def pose(east_m: float, north_m: float, up_m: float, yaw_deg: float, pitch_deg: float) -> Pose:
    return Pose(
        np.array([east_m, north_m, up_m], float), rotation_from_angles(yaw_deg, pitch_deg, 0)
    )


def where(image: np.ndarray, channel: int) -> np.ndarray:
    """The mean position of the pixels in which one channel stands out."""
    lead = image[..., channel] - np.delete(image, channel, axis=2).max(axis=2).astype(int)
    rows, columns = np.nonzero(lead > 60)
    return np.array([columns.mean(), rows.mean()]) + 0.5


@pytest.fixture(scope="module")
def town() -> Town:
    """A red tower 20 m high over 20..40 east and -10..10 north, a pool, and a green car."""
    plan = TownPlan(np.random.default_rng(0), 120)
    plan.paint(Layer.LAND, Site(0, 0).rectangle(130, 130), (120, 120, 120), 0)
    tower, pool = Site(30, 0).rectangle(20, 20), Site(-40, 45).rectangle(10, 6)
    car = Site(-20, -30).rectangle(4, 2)
    plan.add("office building", "red", tower, 20)
    plan.mesh.box(tower, 0, 20, (220, 20, 20))
    plan.add("swimming pool", "blue", pool, 0)
    plan.paint(Layer.DETAIL, pool, (20, 20, 220), 0)
    plan.add("car", "green", car, 1.5, Visibility.BY_CAMERA)
    plan.mesh.box(car, 0, 1.5, (20, 220, 20))
    parts = {"objects": tuple(plan.objects), "patches": plan.patches(), "mesh": plan.mesh.build()}
    return replace(Town.generate(0, 120), **parts)


@pytest.fixture(scope="module")
def renderer(town: Town) -> Renderer:
    return Renderer(town)


def test_a_roof_leans_away_from_the_nadir(renderer: Renderer) -> None:
    view = renderer.render(CAMERA, pose(0, 0, 100, 0, -90))
    # The wall's foot is at 200 + 200 * 20 / 100, and the roof's far edge at 200 + 200 * 40 / 80.
    assert view.box_of(TOWER) == (240, 175, 300, 225)
    roof_wall_ground = view.points_m(np.array([[275, 200], [245, 200], [100, 300]]))
    expected = [[30, 0, 20], [20, 0, 100 - 20 * 200 / 45], [-50, -50, 0]]
    assert roof_wall_ground == pytest.approx(np.array(expected), abs=1e-6)
    assert view.box_of(POOL) == pytest.approx((110, 104, 130, 116), abs=1)
    assert where(view.image, 2) == pytest.approx((120, 110), abs=0.25)


def test_the_tower_hides_what_is_behind_it(renderer: Renderer) -> None:
    assert renderer.render(CAMERA, pose(55, 15, 10, 240, -10)).box_of(CAR) is None
    assert renderer.render(CAMERA, pose(55, 15, 90, 240, -45)).box_of(CAR) is not None


def test_the_sky_has_no_points_and_no_objects(renderer: Renderer) -> None:
    # The pool lies behind the camera, where a homography would mirror it into the sky.
    view = renderer.render(CAMERA, pose(-40, 15, 10, 180, 0))
    points = view.points_m(np.array([[200, 100], [200, 300], [-1, 300]]))
    assert np.isnan(points[[0, 2]]).all()
    assert points[1] == pytest.approx((-40, -5, 0), abs=1e-6)
    assert not view.object_ids[:200].any()


def test_a_wall_that_reaches_behind_the_camera_is_drawn(renderer: Renderer) -> None:
    view = renderer.render(CAMERA, pose(15, 0, 10, 0, 0))
    assert view.points_m(np.array([[360, 200]]))[0] == pytest.approx((20, 6.25, 10))


def test_distortion_moves_the_picture_and_its_truth_alike(renderer: Renderer) -> None:
    view = renderer.render(replace(CAMERA, distortion=(0.2, 0, 0, 0)), pose(0, 0, 100, 0, -90))
    # The pool's ray is (-0.4, -0.45), which the lens scales by 1 + 0.2 * 0.3625.
    pixel = 200 - 200 * 1.0725 * np.array([0.4, 0.45])
    assert where(view.image, 2) == pytest.approx(pixel, abs=0.5)
    assert view.object_ids[int(pixel[1]), int(pixel[0])] == POOL
    assert view.points_m(pixel[None])[0] == pytest.approx((-40, 45, 0), abs=0.01)


def test_a_camera_under_the_ground_is_refused(renderer: Renderer) -> None:
    with pytest.raises(InputError, match="above the ground"):
        renderer.render(CAMERA, pose(0, 0, -1, 0, -90))


def test_the_map_has_roofs_on_their_footprints_and_not_the_cameras_car(town: Town) -> None:
    image = map_image(town, 0.5)
    assert image.shape == (240, 240, 3)
    assert where(image, 0) == pytest.approx((180, 120), abs=0.3)
    # OpenCV rounds a level edge of ground paint to a whole row.
    assert where(image, 2) == pytest.approx((40, 30), abs=0.5)
    assert np.ptp(image[180, 80]) < 40


def test_the_geotiff_puts_objects_at_their_latitude_and_longitude(
    town: Town, tmp_path: Path
) -> None:
    write_map(town, tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as raster:
        assert raster.crs.to_epsg() == 32632
        assert raster.profile["tiled"]
        assert raster.dataset_mask()[0, 0] == 0
        image = raster.read().transpose(1, 2, 0)
        utm_from_pixel = np.reshape(raster.transform[:6], (2, 3))
    to_geodetic = pyproj.Transformer.from_crs(32632, 4326)
    # Grid north is 1.8 degrees off here: ignoring it would move the pool by 1.9 m.
    for channel, centre_m in ((0, (30, 0)), (2, (-40, 45))):
        lat, lon = to_geodetic.transform(*utm_from_pixel @ (*where(image, channel), 1))
        assert town.frame.to_local(lat, lon) == pytest.approx(centre_m, abs=0.2)
