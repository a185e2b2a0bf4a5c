"""The separate places that a frame has been aligned to, each with its probability."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mopt_ros.geometry.view import View
from mopt_ros.registration.acceptance import Acceptance
from mopt_ros.registration.alignment import Aligner, Alignment


@dataclass(frozen=True)
class Thresholds:
    """What is done at which probability."""

    accept: float = 0.97
    """A frame is matched above this. Nearly all matches lie far above it."""
    lead: float = 8.0
    """More log odds than the telemetry alone can give one place over another."""
    skip_edges: float = 0.999
    """The edges cost a third of an alignment, and cannot change so sure an outcome."""
    hopeless_log_odds: float = -8.0
    """Nor can they save an alignment below this."""


THRESHOLDS = Thresholds()


def probability_of_best(log_odds: Sequence[float]) -> float:
    """The softmax of the best of some places, against the others and against none."""
    return math.exp(max(log_odds) - np.logaddexp.reduce([0, *log_odds])) if log_odds else 0


def is_accepted(log_odds: Sequence[float]) -> bool:
    """Whether the best of some places is the match.

    Where another is also likelier than none, as on rows of like houses, only the telemetry would
    choose between them, and that is no confirmation.
    """
    least = max(0, max(log_odds, default=0) - THRESHOLDS.lead)
    is_alone = sum(one > least for one in log_odds) == 1
    return is_alone and probability_of_best(log_odds) > THRESHOLDS.accept


@dataclass(frozen=True, eq=False)
class ScoredAlignment:
    """An alignment, the prior's log probability of its pose, and its log odds against none."""

    alignment: Alignment
    log_prior: float
    log_odds: float


class Ranking:
    """One frame's alignments, likeliest first."""

    def __init__(
        self, aligner: Aligner, acceptance: Acceptance, log_prior: Callable[[Alignment], float],
        track_record: float,
    ) -> None:  # fmt: skip
        self._track_record = track_record
        self.places: list[ScoredAlignment] = []
        self._aligner, self._acceptance, self._log_prior = aligner, acceptance, log_prior

    @property
    def probability(self) -> float:
        """That the first place is right."""
        return probability_of_best([place.log_odds for place in self.places])

    @property
    def winner(self) -> Alignment | None:
        """The alignment that is accepted, if one is."""
        is_won = is_accepted([place.log_odds for place in self.places])
        return self.places[0].alignment if is_won else None

    def add(self, views: Iterable[View], tilt_sigma_rad: float) -> None:
        """Aligns these views. Of alignments to one place, the best stands for all."""
        found = [(place.alignment, place.log_prior) for place in self.places]
        for view in views:
            if alignment := self._aligner.align(view, tilt_sigma_rad):
                same = [one for one in found if not alignment.differs_from(one[0])]
                best = max([*same, (alignment, self._log_prior(alignment))], key=self._merit)
                found = [one for one in found if one not in same] + [best]
        self._rank(found)
        if self.probability < THRESHOLDS.skip_edges:
            self._rank([(self._with_edges(place), place.log_prior) for place in self.places])

    def _merit(self, found: tuple[Alignment, float]) -> float:
        return self._acceptance.log_odds(
            replace(found[0].evidence, edge_peak=None), found[1], (), 0
        )

    def _with_edges(self, place: ScoredAlignment) -> Alignment:
        is_measured = place.alignment.evidence.edge_peak is not None
        if is_measured or place.log_odds < THRESHOLDS.hopeless_log_odds:
            return place.alignment
        return self._aligner.with_edges(place.alignment)

    def _rank(self, found: list[tuple[Alignment, float]]) -> None:
        places = []
        for alignment, log_prior in found:
            rivals = (other.evidence for other, _ in found if other is not alignment)
            log_odds = self._acceptance.log_odds(
                alignment.evidence, log_prior, rivals, self._track_record
            )
            places.append(ScoredAlignment(alignment, log_prior, log_odds))
        self.places = sorted(places, key=lambda place: -place.log_odds)
