"""Frames of a generated town with one false value: alone, in a batch, and in a flight."""

import csv
from dataclasses import asdict, replace

import cv2
import numpy as np
import pytest

from mopt_ros import Locator, Prompt
from mopt_ros.cli import main
from mopt_ros.engines import Engines
from mopt_ros.files.images import write_image
from mopt_ros.locate import Frame, Status
from mopt_ros.maps.satellite import SatelliteMap
from mopt_ros.track.offline import track_flight

PIXEL = (530, 300)
CLICK = Prompt(point=PIXEL)
FAULTS = {
    "heading": lambda telemetry: {"yaw_deg": (telemetry.yaw_deg + 180) % 360},
    "height": lambda telemetry: {"height_m": telemetry.height_m + 150},
    "pitch": lambda telemetry: {"pitch_deg": -8},
    "position": lambda telemetry: {"lat": telemetry.lat + 0.0036},
}


@pytest.fixture(scope="module")
def locator(flown, bundle):
    return Locator(SatelliteMap(flown.map_path), None, Engines(bundle), map_accuracy_m=1)


@pytest.fixture(autouse=True)
def own_indexes(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "indexes"))


def spoilt(shot, fault):
    return replace(
        shot.frame, telemetry=replace(shot.frame.telemetry, **FAULTS[fault](shot.frame.telemetry))
    )


def fogged(frame):
    return replace(frame, image=np.full_like(frame.image, 190))


@pytest.mark.parametrize("pitch_deg", [-90, -50])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_false_value_is_overcome_and_named(flown, locator, fault, pitch_deg):
    shot = flown.shot(5, pitch_deg)
    fix = locator.locate(spoilt(shot, fault), CLICK)
    assert fix.status is Status.MATCHED, fix.reason
    assert shot.truth_at(PIXEL).error_m(fix) < min(3, fix.position.radius95_m)
    assert f"the {fault}" in fix.reason
    assert fix.reason.count("is false") == 1


def test_sound_telemetry_gets_no_remark(flown, locator):
    assert locator.locate(flown.shot(5, -50).frame, CLICK).reason == ""


def test_a_zoom_at_a_slant_is_found_and_the_camera_stays_in_its_place(flown, locator):
    shot = flown.shot(5, -45, height_m=150)
    image = cv2.resize(shot.frame.image[216:504, 384:896], (1280, 720))
    frame, errors_m = replace(shot.frame, image=image), []
    for pixel in np.random.default_rng(0).uniform((400, 230), (880, 490), (9, 2)):
        fix = locator.locate(frame, Prompt(point=tuple((pixel - (384, 216)) * 2.5)))
        errors_m.append(shot.truth_at(pixel).error_m(fix))
        assert "the zoom is 2." in fix.reason
    assert np.median(errors_m) < 2.5
    camera_m = shot.town.frame.to_local(fix.camera.lat, fix.camera.lon)
    assert np.linalg.norm(camera_m - shot.rendering.pose.position_m[:2]) < 25


def test_a_spoofed_position_that_claims_rtk_does_not_drag_the_fix(flown, locator):
    shot = flown.shot(5)
    frame = spoilt(shot, "position")
    claims = {
        "position_accuracy_m": 0.05, "height_accuracy_m": 0.1, "yaw_accuracy_deg": 10,
        "tilt_accuracy_deg": 2,
    }  # fmt: skip
    fix = locator.locate(replace(frame, telemetry=replace(frame.telemetry, **claims)), CLICK)
    assert shot.truth_at(PIXEL).error_m(fix) < 3


@pytest.mark.parametrize("fault", FAULTS)
def test_a_flight_keeps_the_correction_through_fog(flown, locator, fault):
    clear, later = flown.shot(5, -60), flown.shot(12, -60)
    frames = [
        (5, spoilt(clear, fault), [("a", CLICK)]),
        (12, fogged(spoilt(later, fault)), [("b", CLICK)]),
    ]
    fix = track_flight(locator, frames)["b"]
    assert fix.status is Status.TELEMETRY
    assert later.truth_at(PIXEL).error_m(fix) < min(15, fix.position.radius95_m)


def test_a_batch_corrects_an_earlier_frame_by_a_later_one(flown, bundle, tmp_path):
    shots = {"fog.png": flown.shot(0, -60), "clear.png": flown.shot(5, -60)}
    with (tmp_path / "frames.csv").open("w") as file:
        file.write("file,time_s,lat,lon,height_m,yaw_deg,pitch_deg,hfov_deg\n")
        for time_s, (name, shot) in enumerate(shots.items()):
            frame = spoilt(shot, "heading")
            write_image(tmp_path / name, (frame if time_s else fogged(frame)).image)
            row = "{lat},{lon},{height_m},{yaw_deg},{pitch_deg}".format(**asdict(frame.telemetry))
            file.write(f"{name},{5 * time_s},{row},70\n")
    (tmp_path / "prompts.csv").write_text("id,file,x,y\na,fog.png,530,300\nb,clear.png,530,300\n")
    tables = [str(tmp_path / name) for name in ("frames.csv", "prompts.csv")]
    options = ["--map", flown.map_path, "--bundle", bundle.directory, "-o", tmp_path / "out.csv"]
    assert main(["batch", *tables, *map(str, options)]) == 0
    fog, clear = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    truth = shots["fog.png"].truth_at(PIXEL)
    assert (fog["status"], clear["status"]) == ("telemetry", "matched")
    assert (float(fog["lat"]), float(fog["lon"])) == pytest.approx((truth.lat, truth.lon), abs=1e-4)
    assert "the heading is false" in fog["reason"]


def test_without_a_map_a_fix_is_a_ray_cast(flown, bundle):
    shot = flown.shot(5, -60)
    locator = Locator.open(bundle=bundle.directory)
    fix = locator.locate(shot.frame, CLICK)
    assert (fix.status, fix.reason) == (Status.TELEMETRY, "there is no map")
    assert shot.truth_at(PIXEL).error_m(fix) < fix.position.radius95_m < 50
    assert locator.locate(Frame(shot.frame.image, shot.frame.camera), CLICK).status is Status.NONE
