"""Decides whether a guess at the view is confirmed by the map, or could be chance."""

from __future__ import annotations

from dataclasses import dataclass

from mopt_ros.locate.alignment import Aligner, Alignment
from mopt_ros.locate.correlation import Guess

_TRIES = 3
_HOPELESS = 0.15
_MIN_AGREEMENT, _MIN_SUPPORT = 0.25, 30.0
# A second place is checked when it scores this share of the first, and spoils the match when it
# then gathers this share of the first one's support.
_RIVAL_SCORE, _RIVAL_SUPPORT = 0.7, 0.7


@dataclass(frozen=True)
class Unmatched:
    """Why a frame was not matched."""

    reason: str


def confirmed(
    aligner: Aligner, guesses: list[Guess], tilt_rad: float, near: bool
) -> Alignment | Unmatched | None:
    """The one place that holds up under local matching; None when no guess does."""
    guesses = sorted(guesses, key=lambda guess: -guess.score)[:_TRIES]
    tried = (
        aligner.align(guess.view, tilt_rad, _HOPELESS)
        for guess in guesses
        if guess.score >= _RIVAL_SCORE * guesses[0].score
    )
    alignments = [alignment for alignment in tried if alignment is not None]
    best = max(alignments, key=lambda alignment: alignment.support, default=None)
    if best is None or best.agreement < _MIN_AGREEMENT or best.support < _MIN_SUPPORT:
        return None
    if any(
        other.support > _RIVAL_SUPPORT * best.support and best.differs_from(other)
        for other in alignments
    ):
        return Unmatched("the frame fits more than one place on the map")
    return best
