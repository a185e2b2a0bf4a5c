"""The checks of `make bench-agent` must be able to fail."""

import math

import pytest

from benchmarks.agent.flight import click_accuracy
from mopt_ros.locate.fix import Fix, Position, Status


def fix(radius_m=3.0, status=Status.MATCHED):
    return Fix(status, position=Position(48, 11, radius_m, (1, 0, 1)))


@pytest.mark.parametrize(
    ("count", "changed", "error_m", "met"),
    [
        (1, fix(), 4, [True, True]),
        (2, fix(), 4, [True, False]),
        (12, fix(), 2.5, [False, True]),
        (1, fix(), 30, [False, True]),
        (1, fix(status=Status.TELEMETRY), 0.5, [False, True]),
        (1, Fix.refused("no frame"), math.inf, [False, False]),
        (12, fix(0.01), 0.5, [True, False]),
        (12, fix(100), 0.5, [True, False]),
    ],
)
def test_clicks_must_land_near_the_truth_and_within_a_useful_radius(count, changed, error_m, met):
    fixes = [changed] * count + [fix()] * (12 - count)
    errors_m = [error_m] * count + [0.5] * (12 - count)
    assert [check.met for check in click_accuracy(fixes, errors_m)] == met
