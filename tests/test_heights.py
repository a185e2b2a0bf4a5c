"""Heights along a prompt's ray: the strips, the chain's inference, and fixes on tall buildings."""

import math
from dataclasses import fields, replace

import numpy as np
import pytest
import torch

from benchmarks.tall import BOX, HIGH, around_towers
from mopt_ros.engines import shipped_models_dir
from mopt_ros.errors import BundleError
from mopt_ros.geometry.uncertainty import Estimate
from mopt_ros.locate.fix import Status
from mopt_ros.locate.locator import Locator
from mopt_ros.locate.prompt import Prompt
from mopt_ros.registration.height_model import FILE_NAME, HeightModel, shipped_height_model
from mopt_ros.registration.heights import HeightEstimate, HeightPosterior
from mopt_ros.registration.radial_strips import DISPARITIES, ROWS, SPOT_COLUMN, SPOT_ROW
from mopt_ros.sim.town import DEMO_SEED
from mopt_training.data.height_examples import level_strips, town_examples
from mopt_training.data.imagery import Place
from mopt_training.heights import fit_heights, height_loss

# From 100 m up, the spot's ray meets the ground at the origin, 100 m to the north.
STRIPS = level_strips(cell_m=2, step=0.02, drop_m=100)


def posterior(chances_by_height_m):
    chances = np.full(len(DISPARITIES), 1e-9)
    for height_m, chance in chances_by_height_m.items():
        chances[abs(STRIPS.heights_m(DISPARITIES) - height_m).argmin()] = chance
    return HeightPosterior(STRIPS, chances)


@pytest.fixture(scope="module")
def locator(flown):
    return Locator.open(flown.map_path, map_accuracy_m=0.5)


@pytest.fixture(scope="module", params=[False, True], ids=["no DEM", "surface model"])
def around_demo_towers(request):
    return list(around_towers(DEMO_SEED, with_surface_model=request.param))


def test_a_height_is_the_same_shift_in_every_row():
    # A quarter of the way up the ray is a quarter of the way to the nadir.
    disparity = SPOT_ROW - STRIPS.rows_of(np.array([0, -25]))
    assert STRIPS.heights_m(disparity) == pytest.approx(25)
    assert STRIPS.places_m(np.array(SPOT_ROW + disparity)) == pytest.approx((0, 100 / 3))
    beside_m = STRIPS.places_m(np.array(SPOT_ROW), SPOT_COLUMN + 1)
    assert beside_m == pytest.approx((2, 0), abs=0.03)


def test_two_heights_give_the_likelier_and_a_doubt_that_reaches_the_other():
    heights = posterior({30: 0.9, 0: 0.1})
    assert heights.point_m == pytest.approx((0, -30, 30), abs=0.7)
    assert 1.96 * heights.rise.sigma_m > 29


def test_an_even_chance_does_not_lift_the_ground():
    heights = posterior({30: 0.55, 0: 0.45})
    assert heights.rise.height_m == 0
    assert 1.96 * heights.rise.sigma_m > 29


def test_a_low_spot_is_no_fixture_to_tracking():
    assert posterior({0: 0.3, 2: 0.7}).rise == HeightEstimate()


def test_mopt_settles_low_heights_and_leaves_the_chance_of_a_high_one():
    before = posterior({0: 0.5, 6: 0.3, 30: 0.2})
    after = before.given(Estimate(np.array([0, -6.0]), np.eye(2)), tallest_m=np.inf)
    assert after.height_m == pytest.approx(6, abs=0.5)
    assert after.chances[STRIPS.heights_m(DISPARITIES) > 20].sum() == pytest.approx(0.2)


@pytest.mark.parametrize(("words", "within_10_m"), [(HIGH, 0.6), (BOX, 0.6), ("ground", 0.9)])
def test_prompts_at_towers_land_where_they_point(around_demo_towers, words, within_10_m):
    chosen = [(fix, truth) for row, fix, truth in around_demo_towers if words in row]
    errors_m = np.array([truth.error_m(fix) for fix, truth in chosen])
    radii_m = np.array([fix.position.radius95_m for fix, _ in chosen])
    matched = np.array([fix.status is Status.MATCHED for fix, _ in chosen])
    assert matched.sum() >= 3
    assert np.mean(errors_m < 10) >= within_10_m
    assert np.mean(errors_m < radii_m) >= 0.85
    assert np.sum(errors_m[matched] > 20) <= math.ceil(0.02 * len(errors_m))


def test_an_unknown_height_is_not_matched_and_good_telemetry_does_not_hide_it(
    flown, locator, monkeypatch
):
    def either(model, cues, rows):
        return (np.isin(DISPARITIES, (0, 20)) + 1e-9)[None, None]

    monkeypatch.setattr(HeightModel, "marginals", either)
    monkeypatch.setattr("mopt_ros.registration.heights._inlier_vote", lambda *_: 0)
    shot, click = flown.shot(0, -45), Prompt(point=(640, 360))
    plain = locator.locate(shot.frame, click)
    stated = locator.locate(shot.with_telemetry(position_accuracy_m=3), click)
    assert plain.status is stated.status is Status.TELEMETRY
    assert "high up" in plain.reason
    assert min(plain.position.radius95_m, stated.position.radius95_m) > 25


@pytest.mark.parametrize("pixel", [(0, 0), (1280, 0), (0, 720), (1280, 720), (680, 360)])
@pytest.mark.parametrize("pitch_deg", [-90, -45])
def test_strips_that_leave_the_frame_or_circle_the_nadir_give_a_fix(
    flown, locator, pixel, pitch_deg
):
    fix = locator.locate(flown.shot(0, pitch_deg).frame, Prompt(point=pixel))
    assert np.isfinite([fix.position.lat, fix.position.lon, fix.position.radius95_m]).all()


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1}', '{"format": 99}'])
def test_damaged_coefficients_are_named(tmp_path, text):
    (tmp_path / FILE_NAME).write_text(text)
    with pytest.raises(BundleError, match=FILE_NAME):
        HeightModel.read(tmp_path / FILE_NAME)


def test_the_shipped_file_is_what_the_fit_writes():
    assert shipped_height_model().to_json() == (shipped_models_dir() / FILE_NAME).read_text()


def test_the_fit_learns_and_computes_what_the_agent_does(locator):
    noise = np.random.default_rng(0).integers(1, 255, (256, 256, 3), np.uint8)
    examples = town_examples(locator.engines, [Place("noise", (noise,), 0.5, False)], 1001)[:24]

    def tensors(parts):
        arrays = {part.name: getattr(parts, part.name) for part in fields(parts)}
        return replace(parts, **{name: torch.tensor(one).float() for name, one in arrays.items()})

    losses = [height_loss(tensors(fit_heights(examples, steps)), examples) for steps in (2, 30)]
    assert losses[1] < 0.8 * losses[0]
    model, cues = shipped_height_model(), examples[0].cues
    in_torch = tensors(model).marginals(tensors(cues), range(ROWS), torch)
    assert model.marginals(cues, range(SPOT_ROW, SPOT_ROW + 1))[0] == pytest.approx(
        in_torch[SPOT_ROW].numpy(), abs=1e-4
    )
