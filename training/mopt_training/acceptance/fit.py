"""Maximum-likelihood fits of the acceptance model's coefficients."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from mopt_ros.core.arrays import Array
from mopt_ros.registration.acceptance import Acceptance, frame_terms, terms
from mopt_ros.registration.evidence import Evidence
from mopt_ros.registration.ranking import is_accepted
from mopt_training.acceptance.trials import Labelled, Trial

_UP, _DOWN, _FREE = (0, None), (None, 0), (None, None)
Bounds = Mapping[str, tuple[int | None, int | None]]
# Signs are fixed where reason gives them, so that the model holds beyond the data.
_BLOCKS: Bounds = {
    "constant": _FREE, "log_prior": _UP, "track_record": _UP, "blocks": _FREE, "inliers": _UP,
    "outliers": _DOWN, "agreement": _UP, "gain": _UP, "peaks": _DOWN, "rival": _DOWN,
    "lead": _UP, "far": _UP,
}  # fmt: skip
_EDGES: Bounds = {**_BLOCKS, "edge_peak": _UP, "edge_repeat": _DOWN}
_MATCHABLE: Bounds = {"constant": _FREE, "blocks": _UP, "variety": _UP, "cell": _FREE}
_RIDGE = 0.02
_OFF_THE_MAP = 10

Choice = tuple[list[dict[str, float]], int]
"""The terms of some options, and the right one: counted from 1, or 0 for none of them."""


def fit_acceptance(trials: Sequence[Trial]) -> Acceptance:
    """The model that best tells each trial's right alignment, or that it has none."""
    trials = [trial for trial in trials if trial.alignments]
    # Once other frames have matched, few are of ground that the map does not show.
    in_flight = [trial for trial in trials if trial.kind == "sound"]
    in_flight += [trial for trial in trials if trial.kind == "elsewhere"][::_OFF_THE_MAP]
    choices = [_choice(trial, 0) for trial in trials] + [_choice(trial, 1) for trial in in_flight]
    model = Acceptance(_fit(choices, _BLOCKS), _fit(choices, _EDGES), {})
    sound = [
        ([frame_terms(trial.alignments[0].evidence)], int(accepted(model, trial) is not None))
        for trial in trials
        if trial.kind == "sound"
    ]
    return replace(model, matchable=_fit(sound, _MATCHABLE))


def accepted(model: Acceptance, trial: Trial) -> Labelled | None:
    """The alignment that the model accepts, taking the trial's rounds in turn."""
    for last in sorted({one.round for one in trial.alignments}):
        found = _separate([one for one in trial.alignments if one.round <= last])
        scores = [model.log_odds(*_inputs(one, found), 0) for one in found]
        if is_accepted(scores):
            return found[int(np.argmax(scores))]
    return None


def _separate(alignments: Sequence[Labelled]) -> list[Labelled]:
    """The wrong ones, after one of the right ones."""
    right = [one for one in alignments if one.is_right]
    return right[:1] + [one for one in alignments if not one.is_right]


def _inputs(one: Labelled, found: Sequence[Labelled]) -> tuple[Evidence, float, list[Evidence]]:
    return one.evidence, one.log_prior, [other.evidence for other in found if other is not one]


def _choice(trial: Trial, track_record: float) -> Choice:
    found = _separate(trial.alignments)
    return [terms(*_inputs(one, found), track_record) for one in found], int(found[0].is_right)


def _fit(choices: Sequence[Choice], bounds: Bounds) -> dict[str, float]:
    """Conditional logit, with a slight ridge on the standardised terms."""
    widest = max(len(options) for options, _ in choices) + 1
    values = np.zeros((len(choices), widest, len(bounds)))
    absent = np.zeros(values.shape[:2])
    for row, (options, _) in enumerate(choices):
        values[row, 1 : len(options) + 1] = [[one[name] for name in bounds] for one in options]
        absent[row, len(options) + 1 :] = -np.inf
    chosen = values[np.arange(len(choices)), [right for _, right in choices]].sum(axis=0)
    spreads = values[:, 1].std(axis=0)

    def cost(weights: Array) -> tuple[float, Array]:
        scores = values @ weights + absent
        totals = logsumexp(scores, axis=1)
        expected = np.einsum("ij,ijk->k", np.exp(scores - totals[:, None]), values)
        ridge = _RIDGE * spreads**2 * weights
        return totals.sum() - (chosen - ridge) @ weights, expected - chosen + 2 * ridge

    found = minimize(
        cost, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=list(bounds.values()),
        options={"maxiter": 5000, "ftol": 1e-13},
    )  # fmt: skip
    return {name: round(float(weight), 3) for name, weight in zip(bounds, found.x, strict=True)}
