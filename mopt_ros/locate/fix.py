"""The answer to one prompt."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum

from mopt_ros.core.arrays import Array, Box
from mopt_ros.geometry.datum import Datum


class Status(str, Enum):
    """How a fix was found."""

    MATCHED = "matched"
    """Confirmed against the map."""
    TELEMETRY = "telemetry"
    """A ray-cast only; `reason` says why matching failed."""
    AMBIGUOUS = "ambiguous"
    """The words fit several objects; the position is that of the likeliest."""
    NONE = "none"
    """No position; `reason` says why."""


@dataclass(frozen=True)
class Candidate:
    """An object that the words may mean, with the probability that they do."""

    frame_box: Box
    score: float


@dataclass(frozen=True)
class Position:
    """A place on WGS 84 and how far to trust it."""

    lat: float
    lon: float
    radius95_m: float
    covariance_m2: tuple[float, float, float]
    """East-east, east-north and north-north."""
    altitude_m: float | None = None
    """Of the ground under an object, or of the camera; unknown without a DEM."""
    altitude_datum: Datum | None = None

    def widened(self, more_m: float) -> Position:
        """With a radius that is larger by that much, and a covariance to suit."""
        gain = (1 + more_m / self.radius95_m) ** 2
        east, across, north = (gain * value for value in self.covariance_m2)
        return replace(
            self, radius95_m=self.radius95_m + more_m, covariance_m2=(east, across, north)
        )


@dataclass(frozen=True)
class Fix:
    """Where the prompted object is. `position` is None exactly when the status is `none`."""

    status: Status
    reason: str = ""
    position: Position | None = None
    confidence: float = 0.0
    """That the right object was chosen, from 0 to 1. It says nothing about the position."""
    bounds: tuple[float, float, float, float] | None = None
    """The object's north-up box on the map: west, south, east, north in degrees."""
    outline: tuple[tuple[float, float], ...] = ()
    """The object's outline on the map, as latitude and longitude."""
    frame_box: Box | None = None
    candidates: tuple[Candidate, ...] = ()
    camera: Position | None = None
    """The camera's own position, when the frame was matched to the map."""
    disagreement_m: float | None = None
    """The distance between the map match and the telemetry's ray-cast, when both exist."""
    frame_point: tuple[float, float] | None = None
    """Where the frame shows the object."""
    velocity_m_s: tuple[float, float] | None = None
    """East and north, for a followed object that moves."""

    @classmethod
    def refused(cls, reason: str) -> Fix:
        """No position, and why."""
        return cls(Status.NONE, reason)

    def remarked(self, remark: str) -> Fix:
        """With a remark, unless that is empty, added to the reason."""
        return replace(self, reason="; ".join(filter(None, (self.reason, remark))))

    def outlined(self, outline: Array) -> Fix:
        """With an (n, 2) outline of latitudes and longitudes, and its bounds."""
        (south, west), (north, east) = outline.min(axis=0).tolist(), outline.max(axis=0).tolist()
        if east - west > 180:  # Across the antimeridian, west is the greater, as in RFC 7946.
            lon = outline[:, 1]
            west, east = float(lon[lon > 0].min()), float(lon[lon < 0].max())
        corners = tuple(map(tuple, outline.tolist()))
        return replace(self, bounds=(west, south, east, north), outline=corners)
