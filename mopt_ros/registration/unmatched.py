"""A failed registration, and what the failure says about the telemetry."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from mopt_ros.core.arrays import Array
from mopt_ros.registration.prior import Alternative, Prior
from mopt_ros.registration.ray_cast import recentred
from mopt_ros.registration.telemetry_model import MODEL, Value


@dataclass(frozen=True, eq=False)
class Unmatched:
    """Why a frame was not matched, with the evidence that a ray-cast must allow for."""

    reason: str
    expected: Prior
    map_covariance: Array
    was_thorough: bool = False
    """Whether each value was doubted in turn."""
    matchability: float = 0
    """The chance that a frame like this one matches where the map shows its ground."""
    mapped_share: float = 0
    """Of the ground that the expected view shows."""
    places: tuple[Alternative, ...] = ()
    """The best alignments, with their odds against none being right."""

    @cached_property
    def prior(self) -> Prior:
        """The expected prior in the light of the failure."""
        return self.updated(self.expected)

    def updated(self, prior: Prior) -> Prior:
        """Bayes' rule: a frame that should have matched, and did not, speaks for a false value."""
        if prior.missing:
            return prior
        matchable = self.matchability / (
            self.matchability + MODEL.real_misses * (1 - self.matchability)
        )
        here = matchable * min(2 * self.mapped_share, 1)  # Half a view is enough.
        sought = MODEL.found_if_sought * self.was_thorough
        missed = dict.fromkeys(Value, 1 - sought * here)
        missed[Value.POSITION] = 1 - sought * matchable * MODEL.true_place_on_map
        odds = {value: one * missed[value] / (1 - here) for value, one in prior.fault_odds.items()}
        none_right = 1 + sum(odds.values()) + sum(one.odds for one in prior.alternatives)
        places = (replace(one, odds=one.odds * none_right) for one in self.places)
        prior = replace(prior, fault_odds=odds, alternatives=(*prior.alternatives, *places))
        return recentred(prior, self.map_covariance)
