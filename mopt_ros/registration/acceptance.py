"""The probability that an alignment is right: a multinomial logistic model over all of a frame's.

Each alignment's log odds against "none is right" are linear in its evidence and in the prior's
log probability of its pose. So a wide search, a poor map or poor telemetry needs more evidence, and
a rival takes its share. `mopt_training.acceptance` fits the coefficients.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from mopt_ros.errors import BundleError
from mopt_ros.registration.evidence import Evidence

FORMAT = 1
FILE = "acceptance.json"


@dataclass(frozen=True)
class Acceptance:
    """Three sets of coefficients, each by the name of its term."""

    blocks: Mapping[str, float]
    """For an alignment whose edges have not been measured."""
    edges: Mapping[str, float]
    matchable: Mapping[str, float]
    """For the chance that a frame matches when its telemetry is sound."""

    @classmethod
    def read(cls, path: Path) -> Acceptance:
        """From the file that the fit wrote."""
        try:
            stored = json.loads(path.read_bytes())
            if stored.pop("format") != FORMAT:
                raise ValueError("it has another format")
            return cls(**stored)
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise BundleError(f"cannot read {path} ({error}): reinstall the package") from error

    def log_odds(
        self, evidence: Evidence, log_prior: float, rivals: Iterable[Evidence], track_record: float
    ) -> float:
        """That the alignment is right, against that none is."""
        weights = self.blocks if evidence.edge_peak is None else self.edges
        return _weighed(terms(evidence, log_prior, rivals, track_record), weights)

    def matchability(self, evidence: Evidence) -> float:
        """The chance that a frame with such blocks would match at its true place."""
        return 1 / (1 + math.exp(-_weighed(frame_terms(evidence), self.matchable)))


def terms(
    evidence: Evidence, log_prior: float, rivals: Iterable[Evidence], track_record: float
) -> dict[str, float]:
    """The model's inputs. Counts enter by root or logarithm, as blocks are not independent."""
    counts = [one.inlier_count for one in rivals]
    rival_count = max(counts, default=0)
    lead = math.log((evidence.inlier_count + 5) / (rival_count + 5))
    found = frame_terms(evidence) | {
        "log_prior": log_prior,
        "track_record": track_record,
        "inliers": math.sqrt(evidence.inlier_count),
        "outliers": math.log1p(evidence.distinctive_count - evidence.inlier_count),
        "agreement": evidence.agreement,
        "gain": math.log1p(evidence.gain_sum),
        "peaks": math.log1p(max(evidence.peak_sum, 0)),
        # The more places were tried, the better they show what this frame gets by chance.
        "lead": max(lead, 0) * math.log1p(len(counts)),
        "far": max(-12 - log_prior, 0),
        "rival": min(max(rival_count / (evidence.inlier_count + 1) - 0.5, 0), 0.5),
    }
    if evidence.edge_peak is not None and evidence.edge_rival is not None:
        found["edge_peak"] = min(max(evidence.edge_peak, 0), 10)
        found["edge_repeat"] = max(evidence.edge_rival - 4.5, 0)
    return found


def frame_terms(evidence: Evidence) -> dict[str, float]:
    """The inputs that say how much of the view could have matched, wherever it lies."""
    return {
        "constant": 1,
        "blocks": math.log(evidence.block_count),
        "variety": evidence.variety,
        "cell": math.log(evidence.cell_m),
    }


def _weighed(values: Mapping[str, float], weights: Mapping[str, float]) -> float:
    return sum(weight * values[name] for name, weight in weights.items())
