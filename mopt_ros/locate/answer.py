"""A fix with its intermediate results, which tracking builds on."""

from __future__ import annotations

from dataclasses import dataclass, field

from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.geometry.uncertainty import Estimate
from mopt_ros.grounding.predictor import Prediction
from mopt_ros.locate.fix import Fix
from mopt_ros.locate.placement import Placement
from mopt_ros.registration.heights import HeightEstimate


@dataclass(frozen=True, eq=False)
class Answer:
    """A fix, and what a later view needs to improve on it."""

    fix: Fix
    prediction: Prediction | None = None
    placed: Placement | None = None
    """If `by_match`, this has neither the map's error nor the telemetry in it."""
    by_match: bool = False
    ray: Estimate | None = None
    """The telemetry's own place for the same answer."""
    telemetry: Telemetry = field(default_factory=Telemetry)
    rise: HeightEstimate = field(default_factory=HeightEstimate)
