"""The whole path, with the shipped weights, on a town that training never saw."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
import rasterio
from flown_town import FlownTown

from mopt_ros.engines import Engines
from mopt_ros.errors import InputError
from mopt_ros.geometry.boxes import box_corners
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.local_frame import distance_m
from mopt_ros.geometry.pose import angles_from_rotation
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.geometry.terrain import Terrain
from mopt_ros.geometry.view import View
from mopt_ros.locate.fix import Status
from mopt_ros.locate.locator import Locator
from mopt_ros.locate.prompt import Prompt
from mopt_ros.maps.dem import Dem
from mopt_ros.maps.satellite import SatelliteMap
from mopt_ros.registration import registrar

PIXEL = (700, 420)
CLICK = Prompt(point=PIXEL)


@pytest.fixture(scope="module")
def engines(bundle):
    return Engines(bundle, "onnxruntime")


@pytest.fixture(scope="module")
def locator(flown, engines):
    return Locator(SatelliteMap(flown.map_path), None, engines, map_accuracy_m=1)


@pytest.fixture(autouse=True)
def own_indexes(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def assert_matched(fix, truth, within_m):
    assert fix.status is Status.MATCHED, fix.reason
    assert truth.error_m(fix) < min(within_m, fix.position.radius95_m)


def changed_map(flown, path, change=lambda bands: bands, east_m=0):
    with rasterio.open(flown.map_path) as source:
        a, b, c, d, e, f = tuple(source.transform)[:6]
        profile = source.profile | {"transform": rasterio.Affine(a, b, c + east_m, d, e, f)}
        with rasterio.open(path, "w", **profile) as file:
            file.write(change(source.read()))
    return SatelliteMap(path)


def exact(shot):
    pose = shot.rendering.pose
    lat, lon = shot.town.frame.to_geodetic(pose.position_m)
    return Telemetry(
        lat, lon, pose.position_m[2], None, *angles_from_rotation(pose.enu_from_optical)
    )


@pytest.mark.parametrize("pitch_deg", [-90, -45])
def test_clicks_land_on_their_spots(flown, locator, pitch_deg):
    errors_m, covered = [], []
    for time_s in (0, 30):
        shot = flown.shot(time_s, pitch_deg)
        for pixel in np.random.default_rng(time_s).uniform((50, 150), (1230, 670), (5, 2)):
            fix = locator.locate(shot.frame, Prompt(point=tuple(pixel)))
            assert fix.status is Status.MATCHED, fix.reason
            errors_m.append(shot.truth_at(pixel).error_m(fix))
            covered.append(errors_m[-1] <= fix.position.radius95_m)
    assert np.median(errors_m) < 1.5
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize(
    "parts", ["box", "point", "box point", "box text", "point text", "box point text"]
)
def test_any_mix_of_prompts_finds_a_house_and_its_extent(flown, locator, parts):
    shot = flown.shot(10, -60)
    box, truth = shot.largest("house")
    whole = {"box": box, "point": Prompt(box=box).anchor.tolist(), "text": "the house"}
    fix = locator.locate(shot.frame, Prompt(**{part: whole[part] for part in parts.split()}))
    assert fix.status is Status.MATCHED
    assert truth.overlap(fix) > 0.5


def test_a_click_on_a_roof_that_fills_the_first_crop_still_finds_a_building(flown, locator):
    x0, y0, x1, y1 = locator.locate(flown.shot(5).frame, Prompt(point=(800, 200))).frame_box
    assert min(x1 - x0, y1 - y0) > 150


def test_a_click_on_a_road_has_no_box(flown, locator):
    fix = locator.locate(flown.shot(5).frame, Prompt(point=(530, 300)))
    assert (fix.status, fix.bounds, fix.confidence) == (Status.MATCHED, None, 1)


def test_a_car_is_placed_though_the_map_lacks_it(flown, locator):
    shot = flown.shot(20, -45)
    box, truth = shot.largest("car")
    assert_matched(locator.locate(shot.frame, Prompt(box=box)), truth, 2)


def test_a_box_wins_over_words_for_something_else(flown, locator):
    shot = flown.shot(10, -60)
    box, truth = shot.largest("house")
    assert_matched(
        locator.locate(shot.frame, Prompt(box=box, text="the tennis court on the left")), truth, 3
    )


def test_words_for_nothing_in_view_are_never_matched(flown, locator):
    frame = flown.shot(5).frame
    nouns = (
        "camel",
        "locomotive",
        "canoe",
        "dinosaur",
        "campfire",
        "snowman",
        "iceberg",
        "parachute",
    )
    fixes = [locator.locate(frame, Prompt(text=f"the {noun}")) for noun in nouns]
    # The detector cannot rule out every noun; those that it does not are at least doubted.
    assert {fix.status for fix in fixes} <= {Status.NONE, Status.AMBIGUOUS}
    assert max(fix.confidence for fix in fixes) < 0.5
    assert (None, "nothing in view fits the words") in [(fix.position, fix.reason) for fix in fixes]


def test_words_for_many_things_are_ambiguous(flown, locator):
    fix = locator.locate(flown.shot().frame, Prompt(text="the tree"))
    assert fix.status is Status.AMBIGUOUS
    assert len(fix.candidates) > 1
    assert fix.confidence == fix.candidates[0].score < 0.5


@pytest.mark.parametrize(
    "spoil",
    [
        lambda reported: {"yaw_deg": (reported.yaw_deg + 40) % 360},
        lambda reported: {"lat": reported.lat + 0.0009},
        lambda reported: {"height_m": reported.height_m / 2},
        lambda reported: {"height_m": reported.height_m * 1.5},
        lambda reported: {"height_m": None},
        lambda reported: {"yaw_deg": None},
        lambda reported: {"pitch_deg": None},
        lambda reported: {"lat": None},
        lambda reported: {"lat": 0, "lon": 0, "yaw_deg": math.nan, "height_m": None},
    ],
    ids=[
        "compass",
        "position",
        "low",
        "high",
        "no height",
        "no heading",
        "no pitch",
        "no position",
        "none",
    ],
)
@pytest.mark.parametrize("pitch_deg", [-90, -50])
def test_poor_telemetry_is_corrected(flown, locator, spoil, pitch_deg):
    shot = flown.shot(5, pitch_deg)
    fix = locator.locate(shot.with_telemetry(**spoil(shot.frame.telemetry)), CLICK)
    assert_matched(fix, shot.truth_at(PIXEL), 3)


def test_the_camera_gets_its_own_position(flown, locator):
    shot = flown.shot(5, -50)
    camera = locator.locate(
        shot.with_telemetry(lat=shot.frame.telemetry.lat + 0.0002), CLICK
    ).camera
    true = exact(shot)
    assert distance_m(camera.lat, camera.lon, true.lat, true.lon) < min(5, camera.radius95_m)


def test_the_horizon_may_be_in_view_and_the_sky_has_no_position(flown, locator):
    shot = flown.shot(0, -18, height_m=50)
    assert_matched(
        locator.locate(shot.frame, Prompt(point=(640, 650))), shot.truth_at((640, 650)), 8
    )
    sky = locator.locate(shot.frame, Prompt(point=(640, 2)))
    assert (sky.status, sky.position) == (Status.NONE, None)
    assert "sky" in sky.reason


def test_a_view_off_the_map_is_a_ray_cast_that_says_so(locator, tmp_path):
    shot = FlownTown(6, tmp_path / "other.tif").shot()
    fix = locator.locate(shot.with_telemetry(lat=shot.frame.telemetry.lat + 0.1), CLICK)
    assert (fix.status, fix.reason) == (Status.TELEMETRY, "the view is off the map")
    truth = shot.truth_at(PIXEL)
    assert replace(truth, lat=truth.lat + 0.1).error_m(fix) < fix.position.radius95_m


def test_a_ray_cast_is_less_sure_farther_away(flown, locator):
    frame = flown.shot(0, -40).with_telemetry(lat=10, lon=10)
    frame = replace(frame, image=np.zeros_like(frame.image))
    radii = [
        locator.locate(frame, Prompt(point=(640, y))).position.radius95_m for y in (700, 360, 20)
    ]
    assert radii[0] < radii[1] < radii[2] / 1.5


def test_missing_telemetry_is_never_guessed_for_a_ray_cast(flown, locator):
    frame = flown.shot().with_telemetry(lat=10, lon=10, yaw_deg=None)
    fix = locator.locate(replace(frame, image=np.zeros_like(frame.image)), CLICK)
    assert (fix.status, fix.position) == (Status.NONE, None)
    assert "heading" in fix.reason


def noise(seed, blur_px, contrast, colour):
    grey = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(720, 1280)), (0, 0), blur_px)
    return (grey[..., None] / grey.std() * contrast + colour).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    "spoil",
    [
        np.zeros_like,
        lambda image: cv2.GaussianBlur(image, (0, 0), 60),
        lambda image: noise(0, 4, 12, (30, 70, 100)),
        lambda image: noise(1, 30, 25, (215, 215, 220)),
        lambda image: image[:, ::-1].copy(),
    ],
    ids=["black", "blurred", "water", "cloud", "mirrored"],
)
def test_a_frame_that_shows_no_part_of_the_map_is_not_matched(flown, locator, spoil):
    frame = flown.shot().frame
    fix = locator.locate(replace(frame, image=spoil(frame.image)), CLICK)
    assert fix.status is Status.TELEMETRY
    assert fix.reason.split(";")[0] == "the frame does not match the map"


@pytest.mark.parametrize("seed", [6, 12])
def test_another_town_is_not_matched(locator, tmp_path, seed):
    other = FlownTown(seed, tmp_path / "other.tif")
    for time_s, pitch_deg in ((0, -90), (30, -45)):
        shot = other.shot(time_s, pitch_deg)
        assert locator.locate(shot.frame, CLICK).status is Status.TELEMETRY
        assert locator.locate(shot.with_telemetry(lat=None), CLICK).status is Status.NONE


@pytest.mark.parametrize("period_px", [50, 110])
def test_repeating_rows_of_houses_are_not_matched(flown, engines, tmp_path, period_px):
    def repeated(bands):
        return bands[:, :, 700 + np.arange(bands.shape[2]) % period_px]

    satellite_map = changed_map(flown, tmp_path / "rows.tif", repeated)
    shot = flown.shot()
    view = replace(shot.frame, telemetry=exact(shot))
    image = laid_over(satellite_map, shot)
    fix = Locator(satellite_map, None, engines).locate(replace(view, image=image), CLICK)
    assert fix.status is Status.TELEMETRY
    assert fix.reason.startswith("the frame fits more than one place on the map")


def laid_over(satellite_map, shot):
    """What the shot's camera would see if the ground were the map."""
    grid, corners = (
        Grid.centred(shot.town.frame, np.zeros(2), 480, 1600),
        box_corners((0, 0, 1280, 720)),
    )
    view = View(grid.frame, shot.frame.camera, shot.rendering.pose, Terrain())
    seen = grid.world_to_pixel(view.pixel_to_world(corners))
    return cv2.warpPerspective(
        satellite_map.read(grid), cv2.findHomography(seen, corners)[0], (1280, 720)
    )


def test_a_poor_map_does_not_spoil_an_rtk_pose(flown, engines, tmp_path):
    satellite_map = changed_map(flown, tmp_path / "shifted.tif", east_m=8)
    with rasterio.open(flown.map_path) as source:
        transform = rasterio.Affine(
            30, 0, source.bounds.left - 300, 0, -30, source.bounds.top + 300
        )
        with rasterio.open(
            tmp_path / "dem.tif", "w", "GTiff", 40, 40, 1, source.crs, transform, "float32"
        ) as file:
            file.write(np.full((1, 40, 40), 520, np.float32))
    locator = Locator(satellite_map, Dem(tmp_path / "dem.tif"), engines)
    shot = flown.shot()
    pixel = (640, 360)
    reported = replace(exact(shot), altitude_m=520 + shot.rendering.pose.position_m[2])
    rtk = replace(
        reported,
        position_accuracy_m=0.05,
        height_accuracy_m=0.1,
        yaw_accuracy_deg=0.5,
        tilt_accuracy_deg=0.3,
    )
    plain, exactly = (
        locator.locate(replace(shot.frame, telemetry=one), Prompt(point=pixel))
        for one in (reported, rtk)
    )
    assert shot.truth_at(pixel).error_m(plain) == pytest.approx(8, abs=1.5)
    assert_matched(exactly, shot.truth_at(pixel), 0.7)
    assert exactly.disagreement_m == pytest.approx(8, abs=1.5)
    assert exactly.position.altitude_m == pytest.approx(
        520 + shot.rendering.points_m(np.array([pixel]))[0, 2], abs=15
    )


def test_a_large_map_needs_its_own_index(flown, engines, tmp_path, monkeypatch):
    monkeypatch.setattr(registrar, "INDEXED_ON_FIRST_USE_KM2", 0.01)
    shot = flown.shot(5)
    locator = Locator(SatelliteMap(flown.map_path), None, engines)
    assert "mopt index" in locator.locate(shot.with_telemetry(lat=None), CLICK).reason
    path = locator.index_map()
    assert_matched(locator.locate(shot.with_telemetry(lat=None), CLICK), shot.truth_at(PIXEL), 3)

    newer = Locator(
        changed_map(flown, tmp_path / "newer.tif", lambda bands: bands // 2), None, engines
    )
    assert "mopt index" in newer.locate(shot.with_telemetry(lat=None), CLICK).reason
    path.write_bytes(path.read_bytes()[:5000])
    assert "mopt index" in locator.locate(shot.with_telemetry(lat=None), CLICK).reason


@pytest.mark.parametrize(
    ("prompt", "fault"),
    [
        (Prompt(text="  "), "empty"),
        (Prompt(point=(1281, 5)), "outside the 1280x720 frame"),
        (Prompt(point=(math.nan, 5)), "outside"),
        (Prompt(box=(5, 5, 5, 50)), "no area"),
        (Prompt(box=(-50, 5, -5, 50)), "outside"),
        (Prompt(text="x" * 301), "limit is 300"),
    ],
)
def test_an_unusable_prompt_names_its_fault(flown, locator, prompt, fault):
    with pytest.raises(InputError, match=fault):
        locator.locate(flown.shot().frame, prompt)


def test_a_click_on_a_high_roof_lands_on_the_roof_and_not_behind_it(flown, locator):
    shot = flown.shot(0, -70)
    assert shot.rendering.points_m(np.array([PIXEL]))[0, 2] > 30
    assert_matched(locator.locate(shot.frame, CLICK), shot.truth_at(PIXEL), 3)
