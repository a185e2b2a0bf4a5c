"""The generated town's layout and the flight over it."""

import numpy as np
import pytest

from mopt_ros.errors import InputError
from mopt_ros.geometry.pose import angles_from_rotation
from mopt_ros.sim.town import DEMO_SEED, Flight, Renderer, Town


@pytest.fixture(scope="module")
def town() -> Town:
    return Town.generate(DEMO_SEED)


def test_a_seed_fixes_the_town_and_its_pictures() -> None:
    first, again, other = (Town.generate(seed, 120) for seed in (5, 5, 6))
    flight = Flight(first, height_m=40)
    view = flight.camera.resized(160, 90), flight.pose(3)
    images = [Renderer(town).render(*view).image for town in (first, again, other)]
    assert np.array_equal(images[0], images[1])
    assert not np.array_equal(images[0], images[2])


def test_objects_are_numbered_and_lie_in_the_square(town: Town) -> None:
    assert [one.id for one in town.objects] == list(range(1, len(town.objects) + 1))
    assert max(np.abs(one.outline_m).max() for one in town.objects) <= 240


def test_what_moves_is_not_on_the_map(town: Town) -> None:
    mapped = {one.kind for one in town.objects if one.on_map}
    unmapped = {one.kind for one in town.objects if not one.on_map}
    assert {"house", "tree", "tennis court", "swimming pool", "warehouse"} <= mapped
    assert {"car", "truck", "person"} <= unmapped - mapped


@pytest.mark.parametrize(("seed", "size_m"), [(-1, 480), (0, 10), (0, float("nan"))])
def test_impossible_towns_are_refused(seed: int, size_m: float) -> None:
    with pytest.raises(InputError):
        Town.generate(seed, size_m)


def test_the_flight_is_a_closed_loop_that_looks_at_the_town(town: Town) -> None:
    flight = Flight(town)
    start, end = flight.pose(0), flight.pose(flight.period_s)
    assert end.position_m == pytest.approx(start.position_m)
    assert end.enu_from_optical == pytest.approx(start.enu_from_optical)
    assert np.linalg.norm(flight.pose(1).position_m - start.position_m) == pytest.approx(5, abs=0.1)
    corners = flight.camera.pixel_to_ray(np.array([[0, 0], [1280, 0], [0, 720], [1280, 720]]))
    for time_s in range(0, 85, 5):
        pose = flight.pose(time_s)
        rays = corners @ pose.enu_from_optical.T
        assert np.abs(pose.position_m - rays * pose.position_m[2] / rays[:, 2:]).max() < 200


@pytest.mark.parametrize("seed", range(3))
def test_telemetry_errs_like_a_consumer_drone(town: Town, seed: int) -> None:
    flight = Flight(town, seed)
    for time_s in (0, 20, 300):
        pose, telemetry = flight.pose(time_s), flight.telemetry(time_s)
        yaw_deg, pitch_deg, _ = angles_from_rotation(pose.enu_from_optical)
        position_m = town.frame.to_local(telemetry.lat, telemetry.lon)
        assert 1.5 < np.linalg.norm(position_m - pose.position_m[:2]) < 4.5
        assert 1.5 < abs(telemetry.height_m - pose.position_m[2]) < 3.5
        assert 4.9 < abs((telemetry.yaw_deg - yaw_deg + 180) % 360 - 180) < 8.1
        assert 0.2 < abs(telemetry.pitch_deg - pitch_deg) < 1.6
