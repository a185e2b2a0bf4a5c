"""The Readings of one moment to the camera's Telemetry."""

from __future__ import annotations

from collections.abc import Iterable

from mopt_ros.geometry.datum import Datum
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.sources import turns
from mopt_ros.sources.geoid import geoid_height_m
from mopt_ros.sources.reading import Reading
from mopt_ros.sources.settings import SourceSettings
from mopt_ros.sources.turns import Turn

# Each accuracy, the value that it is of, and the most that Telemetry takes.
_ACCURACIES = (
    ("position_accuracy_m", "lat", 10_000),
    ("height_accuracy_m", "altitude_m", 10_000),
    ("yaw_accuracy_deg", "yaw_deg", 180),
    ("tilt_accuracy_deg", "pitch_deg", 90),
)


def telemetry_of(readings: Iterable[Reading], settings: SourceSettings) -> Telemetry:
    """Whatever the readings do not settle stays unknown."""
    numbers: dict[str, float] = {}
    turned: dict[str, Turn] = {}
    for reading in readings:
        numbers |= reading.numbers
        turned |= reading.turns
    known = Reading({name: numbers[name] for name in ("lat", "lon", "height_m") if name in numbers})
    if "sea_level_m" in numbers and "takeoff_sea_level_m" in numbers:
        known.set_height("height_m", numbers["sea_level_m"] - numbers["takeoff_sea_level_m"])
    if (altitude_m := _altitude_m(numbers, Datum(settings.dem_datum))) is not None:
        known.set_height("altitude_m", altitude_m)
    values = known.numbers | _angles(turned, settings)
    for name, of, most in _ACCURACIES:
        stated = numbers.get(name, 0) if of in values else 0
        if accuracy := max(stated, getattr(settings, name)):
            values[name] = min(accuracy, most)
    return Telemetry(**values)


def _altitude_m(numbers: dict[str, float], datum: Datum) -> float | None:
    if datum is Datum.ELLIPSOID:
        return numbers.get("ellipsoid_m")
    if "sea_level_m" in numbers:
        return numbers["sea_level_m"]
    if "ellipsoid_m" in numbers and "lat" in numbers:
        geoid_m = geoid_height_m(numbers["lat"], numbers["lon"])
        return None if geoid_m is None else numbers["ellipsoid_m"] - geoid_m
    return None


def _angles(turned: dict[str, Turn], settings: SourceSettings) -> dict[str, float]:
    body, mount_deg = turned.get("body"), settings.mount_deg()
    if body and mount_deg:
        camera = turns.product(body, turns.from_angles(*mount_deg))
    elif body and settings.source == "ros":
        camera = body
    elif "from_north" in turned:
        camera = turned["from_north"]
    elif "from_heading" in turned:
        # A gimbal's roll and pitch are against the horizon, so the body adds only its heading.
        heading_deg = turns.angles_deg(body)[0] if body else 0
        camera = turns.product(turns.from_angles(heading_deg), turned["from_heading"])
    else:
        return {}
    # Rounded, so that angles which were sent as a quaternion come back as the very same numbers.
    yaw_deg, pitch_deg, roll_deg = (round(angle, 9) for angle in turns.angles_deg(camera))
    tilt = {"pitch_deg": pitch_deg, "roll_deg": roll_deg}
    return tilt | {"yaw_deg": yaw_deg} if body or "from_north" in turned else tilt
