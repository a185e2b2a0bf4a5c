"""A short part of the benchmark on real flights, when they are beside the checkout."""

import pytest

from benchmarks.field import CAMPUS, DEFAULT_FOLDER, TOWN, ours, run
from benchmarks.robustness import ELSEWHERE
from mopt_ros.replay.scoring import score

pytestmark = pytest.mark.skipif(not DEFAULT_FOLDER.is_dir(), reason="no evaluation flights")


def figures(case, every):
    (result,) = run(DEFAULT_FOLDER, case, ours, every=every)
    return score(result.fixes, result.truth)


@pytest.mark.parametrize(("case", "median_m", "share"), [(TOWN, 3, 0.75), (CAMPUS, 5, 0.6)])
def test_real_clicks_are_found(case, median_m, share):
    found = figures(case, every=5)
    assert found["median_m"] <= median_m
    assert found["within_5_m"] >= share
    assert found["wrong"] <= 0.02
    assert found["covered"] >= 0.9


def test_frames_of_another_place_are_not_matched():
    assert figures(ELSEWHERE, every=12)["matched"] == 0
