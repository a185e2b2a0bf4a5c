"""The tracker with false telemetry, a frozen camera, and a take-off from a hill."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import rasterio

from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.locate import Frame, Locator, Matched, Prompt, Status
from mopt_ros.maps.dem import Dem
from mopt_ros.track import Tracker
from mopt_ros.track.freeze import FreezeDetector

PIXEL = (560, 170)
CAMERA = Camera.from_hfov(640, 360, 70)


@pytest.fixture(scope="module")
def shot(flown):
    return cache(lambda time_s: flown.shot(time_s, -70))


@pytest.fixture(scope="module")
def locator(flown, bundle):
    return Locator.open(flown.map_path, map_accuracy_m=1)


def blind(frame):
    """As over fog or water."""
    return replace(frame, image=np.zeros_like(frame.image))


def click(tracker, time_s, frame):
    seen = tracker.take(time_s, frame)
    return tracker.start("", seen, Prompt(point=PIXEL), thorough=False).first.fix


@pytest.mark.parametrize("is_misflagged", [True, False])
def test_a_match_decides_the_gimbals_yaw_frame_for_later_frames(shot, locator, is_misflagged):
    def frame(time_s, heading_deg):
        right = shot(time_s).frame.telemetry.yaw_deg
        readings = (right, (right + heading_deg) % 360)
        return shot(time_s).with_telemetry(
            yaw_deg=readings[is_misflagged], other_yaw_deg=readings[not is_misflagged]
        )

    tracker = Tracker(locator)
    undecided = click(tracker, 0, blind(frame(0, 100)))
    assert shot(0).truth_at(PIXEL).error_m(undecided) < undecided.position.radius95_m
    assert click(tracker, 2, frame(2, 100)).status is Status.MATCHED
    assert ("heading" in tracker.telemetry_faults) == is_misflagged
    for time_s, heading_deg in ((4, 180), (6, 270), (9, 20), (12, 150)):
        if heading_deg == 20:  # Near north the two readings agree, and a match decides nothing.
            assert click(tracker, time_s, frame(time_s, heading_deg)).status is Status.MATCHED
            assert ("gimbal" in tracker.telemetry_faults) == is_misflagged
            continue
        fix = click(tracker, time_s, blind(frame(time_s, heading_deg)))
        assert fix.status is Status.TELEMETRY
        assert shot(time_s).truth_at(PIXEL).error_m(fix) < min(10, fix.position.radius95_m)
        assert fix.position.radius95_m < undecided.position.radius95_m


def test_a_fault_just_after_a_match_is_sought_and_a_quick_failure_is_not_final(shot, locator):
    tracker = Tracker(locator)
    tracker.register(tracker.take(0, shot(0).frame))
    assert not tracker.is_astray(tracker.take(0.5, shot(0.5).frame))
    seen = tracker.take(2, shot(2).with_telemetry(yaw_deg=shot(2).frame.telemetry.yaw_deg + 180))
    assert tracker.is_astray(seen)
    assert tracker.start("", seen, Prompt(point=PIXEL), thorough=False).is_provisional
    assert isinstance(tracker.register(seen).match, Matched)
    assert "heading" in tracker.telemetry_faults


def test_a_late_search_does_not_overrule_a_later_frames_match(shot, locator):
    tracker = Tracker(locator)
    old = tracker.take(0, shot(0).with_telemetry(yaw_deg=shot(0).frame.telemetry.yaw_deg + 180))
    tracker.register(tracker.take(6, shot(6).frame))
    assert "heading" in tracker.register(old).match.check.remark
    assert tracker.telemetry_faults == ""


def test_a_frozen_picture_keeps_its_pose_and_teaches_nothing(shot, locator):
    tracker, unmapped = Tracker(locator), Tracker(Locator(None, None, locator.engines))
    frozen = shot(0.5).with_telemetry(lat=shot(0.5).frame.telemetry.lat + 0.002)
    for each in (tracker, unmapped):
        for time_s in (0, 0.5):
            each.take(time_s, shot(time_s).frame)
        fix = click(each, 20, frozen)
        assert shot(0.5).truth_at(PIXEL).error_m(fix) < min(20, fix.position.radius95_m)
        assert ("frozen" in fix.reason, each.telemetry_faults) == (True, "")
        assert each.recall(19, frozen).is_frozen
        assert not each.take(21, shot(6).frame).is_frozen


def test_a_camera_that_was_frozen_from_the_start_is_unlearnt(shot, locator):
    tracker, yaw_deg = Tracker(locator), shot(0).frame.telemetry.yaw_deg
    tracker.register(tracker.take(0, shot(0).with_telemetry(yaw_deg=yaw_deg + 180)))
    assert "heading" in tracker.telemetry_faults
    seen = tracker.take(1, shot(0).with_telemetry(yaw_deg=yaw_deg + 160))
    assert (seen.frame.telemetry, tracker.telemetry_faults) == (Telemetry(), "")


@pytest.mark.parametrize(
    ("change", "picture", "is_frozen"),
    [
        ({"lat": 48.001}, "noisy", True),
        ({"height_m": 60}, "same", True),
        ({"yaw_deg": 10}, "same", True),
        ({"lat": 48.00003, "yaw_deg": 2}, "same", False),
        ({"yaw_deg": 90, "roll_deg": -90}, "same", False),
        ({"lat": 48.001}, "shifted", False),
        ({"lat": 48.001}, "fog", False),
    ],
)
def test_only_the_same_picture_with_moving_telemetry_is_frozen(shot, change, picture, is_frozen):
    image, random = shot(0).frame.image, np.random.default_rng(0)

    def noisy(pixels):
        return (pixels + random.normal(0, 2, image.shape)).clip(0, 255).astype(np.uint8)

    first, second = {
        "same": lambda: (image, image),
        "noisy": lambda: (noisy(image), noisy(image)),
        "shifted": lambda: (image, np.roll(image, 1, axis=1)),
        "fog": lambda: (noisy(200), noisy(200)),
    }[picture]()
    detector, then = FreezeDetector(), Telemetry(48, 11, 50, None, 0, -90, 0)
    detector.take(0, Frame(first, CAMERA, then))
    assert bool(detector.take(1, Frame(second, CAMERA, replace(then, **change)))) == is_frozen


@pytest.fixture
def over_a_ridge(locator, tmp_path):
    """Gives each step's altitude. The ground is at 580 m north of 48 degrees, and 500 m south."""
    heights = np.repeat(np.float32([580, 500]), 5000).reshape(1, 100, 100)
    with rasterio.open(
        tmp_path / "dem.tif", "w", "GTiff", 100, 100, 1, "EPSG:4326",
        rasterio.Affine(0.0002, 0, 10.99, 0, -0.0002, 48.01), "float32",
    ) as dem:  # fmt: skip
        dem.write(heights)
    tracker = Tracker(Locator(None, Dem(tmp_path / "dem.tif"), locator.engines))

    def fly(*steps, **more):
        for time_s, lat, height_m in steps:
            telemetry = Telemetry(lat, 11, height_m, **more)
            seen = tracker.take(time_s, Frame(np.zeros((360, 640, 3), np.uint8), CAMERA, telemetry))
        return seen.frame.telemetry.altitude_m

    return fly


RIDGE, VALLEY = 48.002, 47.998


def test_the_take_offs_elevation_is_learnt_on_the_ground(over_a_ridge):
    assert over_a_ridge((0, RIDGE, 0), (3, RIDGE, 0.2), (30, VALLEY, 40)) == pytest.approx(620)
    assert over_a_ridge((40, VALLEY, 0), (50, VALLEY, -30)) == pytest.approx(550)
    # It may have landed and taken off again.
    assert over_a_ridge((60, VALLEY, 0), (63, VALLEY, 0), (70, VALLEY, 40)) is None


def test_a_hover_at_the_take_offs_level_is_not_the_ground(over_a_ridge):
    assert over_a_ridge((0, VALLEY, 0), (3, VALLEY, 0), rough_altitude_m=590) is None
    assert over_a_ridge((5, VALLEY, 9), (10, VALLEY, 0), (13, VALLEY, 0), (20, VALLEY, 9)) is None
