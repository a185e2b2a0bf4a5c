"""Decides whether guesses at the view are confirmed by the map, or could be chance.

Over a wrong place, the best guess gathers a support of about 11, and seldom more than 36. The
thresholds were set on the town flight and checked on the campus; `docs/accuracy.md` has the result.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from mopt_ros.geometry.view import View
from mopt_ros.locate.alignment import Aligner, Alignment
from mopt_ros.locate.correlation import Guess

_TRIES = 3
_HOPELESS_AGREEMENT = 0.12
# Support and agreement that confirm a view anywhere; that do so when telemetry says the same
# and a wider search finds nothing as good; and that do so when telemetry and the edges both agree.
_STRONG, _WEAK, _FAINT = (52, 0.28), (40, 0.22), (22, 0.15)
# A second place is checked when it scores this share of the first, and spoils the match when it
# then gathers this share of the first one's support, or enough to be confirmed itself.
_RIVAL_SCORE, _RIVAL_SUPPORT = 0.72, 0.75


@dataclass(frozen=True)
class Unmatched:
    """Why a frame was not matched."""

    reason: str


def confirmed(
    aligner: Aligner, near: list[Guess], wider: Iterable[list[Guess]] | None, tilt_rad: float
) -> Alignment | Unmatched | None:
    """The one place that holds up under local matching; None when no guess does.

    `near` agrees with the telemetry. Each round of `wider` is searched only while there is doubt;
    without that search, a weak match is not taken.
    """
    tried = _aligned(aligner, near, tilt_rad)
    best = max(tried, key=_support, default=None)
    if not _passes(best, _STRONG) and not (
        best and _passes(best, _FAINT) and aligner.edges_agree(best)
    ):
        best = best if wider is not None and _passes(best, _WEAK) else None
        for guesses in wider or ():
            tried += _aligned(aligner, guesses, tilt_rad)
            if strong := [one for one in tried if _passes(one, _STRONG)]:
                best = max(strong, key=_support)
                break
    if best is None:
        return None
    rivals = (one for one in tried if one.support > min(_RIVAL_SUPPORT * best.support, _STRONG[0]))
    if best.flow.slides() or any(best.differs_from(one) for one in rivals):
        return Unmatched("the frame fits more than one place on the map")
    return aligner.refined(best, tilt_rad)


def continued(aligner: Aligner, view: View, tilt_rad: float) -> Alignment | None:
    """The match for a view that a confirmed one leads to. It needs no search if it is strong."""
    found = aligner.align(view, tilt_rad, _HOPELESS_AGREEMENT)
    if found is None or not _passes(found, _STRONG) or found.flow.slides():
        return None
    return aligner.refined(found, tilt_rad)


def _aligned(aligner: Aligner, guesses: list[Guess], tilt_rad: float) -> list[Alignment]:
    best = sorted(guesses, key=lambda guess: -guess.score)[:_TRIES]
    views = (guess.view for guess in best if guess.score >= _RIVAL_SCORE * best[0].score)
    return [
        found for view in views if (found := aligner.align(view, tilt_rad, _HOPELESS_AGREEMENT))
    ]


def _support(alignment: Alignment) -> int:
    return alignment.support


def _passes(alignment: Alignment | None, least: tuple[int, float]) -> bool:
    return (
        alignment is not None and alignment.support >= least[0] and alignment.agreement >= least[1]
    )
