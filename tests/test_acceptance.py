"""The fit of the acceptance model, and what the shipped coefficients must do."""

from dataclasses import replace

import numpy as np
import pytest

from mopt_ros.engines import shipped_models_dir
from mopt_ros.errors import BundleError
from mopt_ros.registration.acceptance import FILE, Acceptance
from mopt_ros.registration.evidence import Evidence
from mopt_training.acceptance.fit import accepted, fit_acceptance
from mopt_training.acceptance.trials import Labelled, Trial

NEAR, FAR = -5, -18


def evidence(inliers):
    gain, edges = 60 + 3 * inliers, 2.5 + inliers / 25
    return Evidence(240, 130, inliers, inliers / 200, gain, 600, 0.45, 1.7, edges, 3.4)


def test_the_fit_learns_to_tell_right_from_wrong_and_refuses_what_it_cannot():
    rng = np.random.default_rng(0)

    def trial(is_right):
        count = int(rng.integers(15, 120) if is_right else rng.integers(3, 30))
        kind = "sound" if is_right else "elsewhere"
        return Trial("town", kind, (Labelled(evidence(count), NEAR, is_right, 0),))

    model = fit_acceptance([trial(number % 2 == 0) for number in range(600)])
    clear, unclear = (Trial("", "", (Labelled(evidence(n), NEAR, True, 0),)) for n in (70, 22))
    assert accepted(model, clear)
    assert not accepted(model, unclear)


def test_the_shipped_model_asks_more_of_a_far_place_and_of_one_with_a_rival():
    model = Acceptance.read(shipped_models_dir() / FILE)
    for found in evidence(50), replace(evidence(50), edge_peak=None):
        near = model.log_odds(found, NEAR, (), 0)
        assert model.log_odds(found, FAR, (), 0) < near - 3
        assert (
            model.log_odds(found, NEAR, [evidence(48)], 0)
            < near
            < model.log_odds(found, NEAR, [evidence(10)], 0)
        )
    assert model.log_odds(evidence(10), NEAR, (), 0) < 0 < model.log_odds(evidence(130), FAR, (), 0)


@pytest.mark.parametrize("text", ["", '{"format": 2}', '{"format": 1}'])
def test_a_damaged_model_is_named(tmp_path, text):
    (tmp_path / FILE).write_text(text)
    with pytest.raises(BundleError, match=FILE):
        Acceptance.read(tmp_path / FILE)
