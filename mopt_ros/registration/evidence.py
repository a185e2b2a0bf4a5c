"""Decides whether guesses at the view are confirmed by the map, or could be chance.

Over a wrong place in real pictures, the best guess gathers a support of about 11, and seldom more
than 36. Where roads and lots are built alike it gathers up to 95, but most clear blocks then point
elsewhere. The thresholds were set on the town flight and on generated towns over each other's maps,
and checked on the campus; `docs/accuracy.md` has the result.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from mopt_ros.geometry.uncertainty import Estimate, isotropic_covariance
from mopt_ros.geometry.view import View
from mopt_ros.registration.alignment import Aligner, Alignment
from mopt_ros.registration.correlation import PoseHypothesis
from mopt_ros.registration.prior import Prior

_TRIES = 3
_HOPELESS_AGREEMENT = 0.12
# Support, agreement and unanimity that confirm a view: anywhere; where telemetry says the same;
# there, when a wider search finds nothing as good; and near it, when the edges agree too.
_SURE, _STRONG = (52, 0.28, 0.58), (52, 0.28, 0.35)
_WEAK, _FAINT = (40, 0.22, 0.5), (22, 0.15, 0.35)
# A second place is checked when it scores this share of the first, and spoils the match when it
# then gathers this share of the first one's support, or enough to be confirmed itself.
_RIVAL_SCORE, _RIVAL_SUPPORT = 0.72, 0.75
_EXPECTED_SIGMAS, _MAP_ERROR_M = 3.0, 10.0


@dataclass(frozen=True)
class Unmatched:
    """Why a frame was not matched."""

    reason: str


def confirmed(
    aligner: Aligner,
    prior: Prior,
    near: list[PoseHypothesis],
    wider: Iterable[list[PoseHypothesis]] | None,
) -> Alignment | Unmatched | None:
    """The one place that holds up under local matching; None when no guess does.

    `near` is from around the prior. Each round of `wider` is searched only while there is doubt;
    without that search, a weak match is not taken.
    """
    tilt_rad = _tilt_rad(prior)
    tried = _aligned(aligner, near, tilt_rad)
    best = max(tried, key=_inlier_count, default=None)
    expected = best if best and _passes(best, _FAINT) and _is_expected(best, prior) else None
    if not (
        _passes(best, _SURE)
        or _passes(expected, _STRONG)
        or (best and _passes(best, _FAINT) and aligner.edges_agree(best))
    ):
        best = expected if wider is not None and _passes(expected, _WEAK) else None
        for guesses in wider or ():
            tried += _aligned(aligner, guesses, tilt_rad)
            if sure := [one for one in tried if _passes(one, _SURE)]:
                best = max(sure, key=_inlier_count)
                break
    if best is None:
        return None
    rivals = (
        one
        for one in tried
        if one.inlier_count > _RIVAL_SUPPORT * best.inlier_count or _passes(one, _SURE)
    )
    if best.flow.slides() or any(best.differs_from(one) for one in rivals):
        return Unmatched("the frame fits more than one place on the map")
    return aligner.refined(best, tilt_rad)


def continued(aligner: Aligner, prior: Prior, view: View) -> Alignment | None:
    """The match for a view that a confirmed one leads to. It needs no search if it is strong."""
    tilt_rad = _tilt_rad(prior)
    found = aligner.align(view, tilt_rad, _HOPELESS_AGREEMENT)
    if found is None or not _passes(found, _STRONG) or found.flow.slides():
        return None
    return aligner.refined(found, tilt_rad)


def _aligned(aligner: Aligner, guesses: list[PoseHypothesis], tilt_rad: float) -> list[Alignment]:
    best = sorted(guesses, key=lambda guess: -guess.score)[:_TRIES]
    views = (guess.view for guess in best if guess.score >= _RIVAL_SCORE * best[0].score)
    return [
        found for view in views if (found := aligner.align(view, tilt_rad, _HOPELESS_AGREEMENT))
    ]


def _inlier_count(alignment: Alignment) -> int:
    return alignment.inlier_count


def _passes(alignment: Alignment | None, least: tuple[int, float, float]) -> bool:
    if alignment is None:
        return False
    found = (alignment.inlier_count, alignment.agreement, alignment.inlier_ratio)
    return all(value >= bound for value, bound in zip(found, least, strict=True))


def _is_expected(alignment: Alignment, prior: Prior) -> bool:
    """Whether the prior could well have put the matched part of the frame where it is."""
    view = alignment.view
    place_m = view.terrain.draped(alignment.flow.matches()[0][alignment.agreeing].mean(axis=0))
    ray = prior.ray_cast(view.world_to_pixel(place_m))
    found = Estimate(place_m[:2], isotropic_covariance(_MAP_ERROR_M))
    return ray is not None and found.sigmas_from(ray) < _EXPECTED_SIGMAS


def _tilt_rad(prior: Prior) -> float:
    return math.radians(15) if "pitch" in prior.missing else max(float(prior.sigmas[3]), 0.02)
