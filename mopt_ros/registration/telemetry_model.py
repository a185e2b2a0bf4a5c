"""The error model of telemetry: each value is either near the truth, or false.

A sound value has Student's t errors about the truth. A false one says nothing, and the truth is
then spread over all that it could be. Values fail independently.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum


class Value(str, Enum):
    """What a ray-cast needs. Each can be missing or false."""

    POSITION = "position"
    HEADING = "heading"
    HEIGHT = "height"
    PITCH = "pitch"
    ZOOM = "field of view"

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True)
class TelemetryModel:
    """The hand-set numbers of the model."""

    # 95% bounds of a consumer drone, for telemetry that states none.
    position_m: float = 10.0
    height_m: float = 6.0
    yaw_deg: float = 14.0
    tilt_deg: float = 5.0
    degrees_of_freedom: float = 4.0
    """Of the t distribution: compasses that are 20 or 30 degrees off are common."""

    false_heading: float = 0.025
    """Compasses and gimbal conventions fail most often."""
    false_other: float = 0.007
    """Each of the other values. All together, one frame in twenty has a false value."""
    false_if_stated: float = 0.1
    """The share of those chances that is left for a value whose accuracy was measured."""
    false_if_borne_out: float = 0.1
    """Likewise for a value that recent matches have borne out."""
    fault_memory_s: float = 600.0
    """What a match has shown of the telemetry fades in about a battery's half."""
    fault_ends: float = 0.02
    """The odds that a fault has ended by the next frame."""
    false_position_m: tuple[float, float] = (40.0, 5000.0)
    """Multipath, jamming and spoofing: log-uniform between these distances."""
    false_heights: tuple[float, float] = (0.17, 3.6)
    """The true height over the reported one is log-uniform between these."""
    false_height_ratio: float = 1.4
    """A height that is off by this factor, and by two sigmas, is false whatever the cause."""
    contradicted: float = 0.5
    """The chance that a value is false when another input contradicts it."""

    other_yaw: float = 0.2
    """The odds on a second reading of the yaw, until a match has decided."""

    ground_level_sigma_m: float = 14.0
    """Without a DEM: how far the ground below may lie from the take-off point's level."""
    take_off_reach_m: float = 1000.0
    """With a DEM, the take-off point is any ground within this distance."""
    take_off_sigma_m: float = 5.0
    """The DEM's own error there, and a launch from a roof or a vehicle."""
    rough_altitude_m: float = 60.0
    """How far an altitude of unknown datum may be off: the geoid's height, and the weather."""
    unknown_slope_sigma: float = 0.08
    dem_slope_sigma: float = 0.01
    object_height_sigma_m: float = 4.0
    """Neither a DEM nor level ground knows how tall the clicked thing is."""
    lens_sigma_rad: float = 0.003
    """A few pixels, for the calibration and the click itself."""
    stand_in_height_m: float = 90.0
    """Where a search starts when the height is missing."""

    real_misses: float = 0.3
    """Real frames miss this share as often as the fit's, whose ground is changed on purpose."""
    found_if_sought: float = 0.7
    """A frame that matches with sound telemetry still does with a false value this often."""
    true_place_on_map: float = 0.5
    """The chance that the map shows the true place when the position is false."""


MODEL = TelemetryModel()
