"""The model of false telemetry on its own: no pictures, and cases that are worked out by hand."""

import math
from dataclasses import replace

import numpy as np
import pytest
import rasterio

from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.geometry.uncertainty import isotropic_covariance
from mopt_ros.maps.dem import Dem
from mopt_ros.registration.hypotheses import rounds
from mopt_ros.registration.prior import Alternative, prior_from_telemetry
from mopt_ros.registration.ray_cast import widened_for_faults
from mopt_ros.registration.residuals import Residuals, pose_masses
from mopt_ros.registration.telemetry_check import TelemetryCheck, expected_prior
from mopt_ros.registration.telemetry_model import Value
from mopt_ros.registration.unmatched import Unmatched

CAMERA = Camera.from_hfov(1280, 720, 70)
TRUE = Telemetry(48.3, 11.4, 80, None, 30, -50, 0)
PIXEL = np.array([900.0, 300])
MAP = isotropic_covariance(10)
FAULTS = {
    Value.POSITION: {"lat": 48.3036},
    Value.HEADING: {"yaw_deg": 210},
    Value.HEIGHT: {"height_m": 230},
    Value.PITCH: {"pitch_deg": -8},
}


def prior(dem=None, camera=CAMERA, **changes):
    return prior_from_telemetry(replace(TRUE, **changes), camera, True, dem, (0, 0))


def cast(of, pixel=PIXEL):
    return widened_for_faults(of.ray_cast(pixel), of, pixel)


def miss_m(of, truth, pixel=PIXEL):
    place_m = of.view.frame.adopted(truth.ray_cast(pixel).place_m, truth.view.frame)
    return np.linalg.norm(of.ray_cast(pixel).place_m - place_m)


def check(reported, truth):
    masses = pose_masses(reported, truth.view, np.zeros((8, 8)), 1e6)
    return TelemetryCheck.of(reported, truth.view, masses)


def test_residuals_separate_the_heading_from_the_pitch():
    found = Residuals.between(prior(yaw_deg=70, pitch_deg=-8, height_m=60).view, prior().view)
    assert math.degrees(found.turn_rad) == pytest.approx(40, abs=0.01)
    assert math.degrees(found.tilt_rad) == pytest.approx(42, abs=0.01)
    assert (found.reported_height_m, found.height_m) == (60, 80)


@pytest.mark.parametrize("value", FAULTS)
def test_only_the_false_value_is_named(value):
    found = check(prior(**FAULTS[value]), prior())
    assert found.faults == {value}
    assert found.remark.startswith(f"the {value} is false")


def test_a_consumer_drones_errors_are_no_faults():
    assert not check(prior(lat=48.3001, height_m=95, yaw_deg=45, pitch_deg=-45), prior()).faults


@pytest.mark.parametrize("value", [*FAULTS, Value.ZOOM])
def test_a_fault_is_corrected_in_a_later_frame(value):
    true_camera = CAMERA.zoomed(3) if value is Value.ZOOM else CAMERA
    fault = FAULTS.get(value, {})
    earlier = check(prior(**fault), prior(camera=true_camera))
    expected = expected_prior(prior(lon=11.401, **fault), [(10, earlier)])
    assert miss_m(expected, prior(camera=true_camera, lon=11.401)) < 0.5


def test_a_match_near_north_leaves_both_readings_of_the_yaw_open():
    undecided = check(prior(other_yaw_deg=35), prior())
    turned = expected_prior(prior(yaw_deg=300, other_yaw_deg=100), [(10, undecided)])
    assert cast(turned)[0].radius95_m > miss_m(turned, prior(yaw_deg=100))


def test_faults_that_come_and_go_widen_the_radius_to_reach_both():
    checks = [(1, check(prior(yaw_deg=210), prior())), (2, check(prior(), prior()))]
    expected = expected_prior(prior(), checks)
    assert cast(expected)[0].radius95_m > miss_m(expected, prior()) > 150


def test_the_radius_is_the_mixtures_95th_percentile():
    sound = replace(prior(), fault_odds={})
    assert cast(sound)[0].radius95_m == sound.ray_cast(PIXEL).radius95_m
    far = prior(lat=48.309).view  # 1 km north
    radii_m = [
        cast(replace(sound, alternatives=(Alternative(far, odds, "far"),)))[0].radius95_m
        for odds in (0.01, 0.1)
    ]
    assert radii_m[0] < 1.1 * sound.ray_cast(PIXEL).radius95_m
    assert radii_m[1] == pytest.approx(1000, rel=0.03)


def test_a_frame_that_should_have_matched_reaches_a_false_heading_or_height():
    def radius_m(matchability, mapped_share, checks=()):
        expected = expected_prior(prior(), checks)
        failure = Unmatched("", expected, MAP, True, matchability, mapped_share)
        return cast(failure.prior)[0].radius95_m

    sound_m = prior().ray_cast(PIXEL).radius95_m
    assert radius_m(0.95, 1) > max(miss_m(prior(**FAULTS[v]), prior()) for v in list(FAULTS)[1:3])
    assert sound_m < radius_m(0.95, 0) < 2 * sound_m
    assert radius_m(0.7, 1, [(2, check(prior(), prior()))] * 6) < 2 * sound_m


def test_a_likely_place_is_the_answer_and_the_radius_reaches_the_telemetrys():
    likely = prior(lat=48.301)
    failure = Unmatched("", prior(), MAP, True, 0.5, 1, (Alternative(likely.view, 4, "faint"),))
    assert miss_m(failure.prior, likely) < 0.01
    assert cast(failure.prior)[0].radius95_m > miss_m(prior(), likely)


@pytest.fixture
def valley(tmp_path):
    """The camera is over its floor at 500 m, and its sides rise 1 in 5."""
    heights_m = 500 + 0.2 * np.abs(np.arange(-100, 101) * 30.0) * np.ones((201, 1))
    crs = "+proj=tmerc +lat_0=48.3 +lon_0=11.4 +datum=WGS84"
    transform = rasterio.Affine(30, 0, -3015, 0, -30, 3015)
    with rasterio.open(
        tmp_path / "dem.tif", "w", "GTiff", 201, 201, 1, crs, transform, "float32"
    ) as file:
        file.write(heights_m[None])
    return Dem(tmp_path / "dem.tif")


def test_in_mountains_the_radius_allows_for_a_take_off_high_on_a_slope(valley):
    reported, truth = prior(valley, yaw_deg=0), prior(valley, yaw_deg=0, height_m=230)
    assert cast(reported)[0].radius95_m > miss_m(reported, truth) > 100


def test_one_match_gives_the_take_offs_elevation(valley):
    earlier = check(prior(valley), prior(valley, height_m=230))
    later = expected_prior(prior(valley, lon=11.404, height_m=100), [(60, earlier)])
    assert later.view.pose.position_m[2] == pytest.approx(500 + 150 + 100, abs=3)
    assert later.sigmas[2] < 7


@pytest.mark.parametrize("name", ["altitude_m", "rough_altitude_m"])
def test_two_heights_that_contradict_the_dem_are_both_within_the_radius(valley, name):
    reported = prior(valley, yaw_deg=0, **{name: 1100})
    ray, reason = cast(reported)
    assert "the two heights" in reason
    for height_m in (80, 600):
        assert miss_m(reported, prior(valley, yaw_deg=0, height_m=height_m)) < ray.radius95_m


def test_two_heights_that_agree_with_the_dem_widen_nothing(valley):
    assert prior(valley, altitude_m=500 + 120 + 80).alternatives == ()


def test_a_photo_turned_half_round_is_among_the_views_tried():
    upside_down = prior(roll_deg=180).view.pose.enu_from_optical
    for tried in rounds(prior(), Value.PITCH), rounds(prior(yaw_deg=None, roll_deg=None)):
        rotations = [view.pose.enu_from_optical for views in tried for view in views]
        assert any(np.allclose(one, upside_down, atol=1e-3) for one in rotations)
