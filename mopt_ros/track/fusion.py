"""Joins the fixes of one standing object from many views, counting shared errors once."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.geometry.uncertainty import Estimate
from mopt_ros.locate import weigh_with_telemetry

_VIEWS = 64
# A camera must move this share of its range before it sees anything new.
_NOVEL = 0.07
# The share of a match's variance that all views have in common: one picture of the map, and one
# network's habits. Telemetry's errors may be wholly in common.
_SHARED = 0.75
_OUTLIER_SIGMAS = 3.0


@dataclass(frozen=True, eq=False)
class Observation:
    """One view's place for the object. If `by_match`, it lacks the map's own error."""

    from_m: Array
    """The camera's position, from the object."""
    estimate: Estimate
    by_match: bool


class Fusion:
    """Once a view has matched the map, those that rest on telemetry no longer count."""

    def __init__(self, first: Observation) -> None:
        self._glimpses = deque([first], _VIEWS)
        self.first_from_m = first.from_m
        self._ray: tuple[Estimate, Telemetry] | None = None
        self.estimate = first.estimate
        """Without the map's error, if `by_match`."""

    @property
    def by_match(self) -> bool:
        """Whether the map has confirmed the place."""
        return self._glimpses[0].by_match

    def gains_from(self, from_m: Array, by_match: bool) -> bool:
        """Whether a view from there would add anything. One from the same place repeats itself."""
        if by_match != self.by_match:
            return by_match
        seen_m = np.array([glimpse.from_m for glimpse in self._glimpses])
        return bool(np.linalg.norm(seen_m - from_m, axis=1).min() > _NOVEL * np.linalg.norm(from_m))

    def add(self, glimpse: Observation) -> None:
        """Takes a view that `gains_from` has asked for."""
        if glimpse.by_match != self.by_match:
            if not glimpse.by_match:
                return
            self._glimpses.clear()
            self.first_from_m = glimpse.from_m
        self._glimpses.append(glimpse)
        estimates = [one.estimate for one in self._glimpses]
        # The most central view, which with two is the first: the one that the operator pointed in.
        places_m = np.array([one.place_m for one in estimates])
        central = estimates[np.linalg.norm(places_m - places_m[:, None], axis=2).sum(1).argmin()]
        agreeing = [one for one in estimates if one.sigmas_from(central) < _OUTLIER_SIGMAS]
        self.estimate = _joined(agreeing, _SHARED if self.by_match else 1)
        if glimpse.estimate not in agreeing:
            # Most likely it is mistaken, but the object may have crept there.
            gap_m = glimpse.estimate.place_m - self.estimate.place_m
            self.estimate = self.estimate.widened(np.outer(gap_m, gap_m) / 4)

    def add_ray(self, ray: Estimate, telemetry: Telemetry) -> None:
        """Keeps the telemetry's best place alone, since its errors last from view to view."""
        if self._ray is None or ray.radius95_m < self._ray[0].radius95_m:
            self._ray = ray, telemetry

    def published(self, map_covariance: Array) -> tuple[Estimate, str]:
        """With the map's error, once, and weighed with the telemetry; and a remark on the two."""
        if not self.by_match:
            return self.estimate, ""
        estimate = self.estimate.widened(map_covariance)
        return weigh_with_telemetry(estimate, *self._ray) if self._ray else (estimate, "")


def _joined(estimates: Sequence[Estimate], shared: float) -> Estimate:
    """Weighed as if independent, with the covariance that this has when they are not."""
    covariances = np.array([one.covariance_m2 for one in estimates])
    information = np.linalg.inv(covariances)
    independent = np.linalg.inv(information.sum(axis=0))
    places_m = np.array([one.place_m for one in estimates])
    place_m = independent @ np.einsum("nij,nj->i", information, places_m)
    # No correlation can leave more than the mean information does.
    return Estimate(place_m, independent * (1 - shared + shared * len(estimates)))
