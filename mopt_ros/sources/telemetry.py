"""Merges the samples of all inputs at one time into the camera's Telemetry."""

from __future__ import annotations

from collections.abc import Iterable

from scipy.spatial.transform import Rotation

from mopt_ros.geometry.datum import Datum
from mopt_ros.geometry.pose import ENU_FROM_NED, FRD_FROM_OPTICAL, angles_from_rotation
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.sources.geoid import geoid_height_m
from mopt_ros.sources.sample import TelemetrySample, attitude_from_angles
from mopt_ros.sources.settings import SourceSettings

# Each accuracy, the value that it describes, and its upper limit.
_ACCURACIES = (
    ("position_accuracy_m", "lat", 10_000),
    ("height_accuracy_m", "altitude_m", 10_000),
    ("yaw_accuracy_deg", "yaw_deg", 180),
    ("tilt_accuracy_deg", "pitch_deg", 90),
)


def telemetry_of(samples: Iterable[TelemetrySample], settings: SourceSettings) -> Telemetry:
    """The camera's pose and its accuracies. What the samples do not give stays unknown."""
    merged: dict[str, float] = {}
    attitudes: dict[str, Rotation] = {}
    for sample in samples:
        merged |= sample.values
        attitudes |= sample.attitudes
    known = TelemetrySample(
        {name: merged[name] for name in ("lat", "lon", "height_m") if name in merged}
    )
    if "sea_level_m" in merged and "takeoff_sea_level_m" in merged:
        known.set_height("height_m", merged["sea_level_m"] - merged["takeoff_sea_level_m"])
    if (altitude_m := _altitude_m(merged, Datum(settings.dem_datum))) is not None:
        known.set_height("altitude_m", altitude_m)
    values = known.values | _camera_angles(attitudes, settings)
    for name, described, limit in _ACCURACIES:
        stated = merged.get(name, 0) if described in values else 0
        if accuracy := max(stated, getattr(settings, name)):
            values[name] = min(accuracy, limit)
    return Telemetry(**values)


def _altitude_m(merged: dict[str, float], datum: Datum) -> float | None:
    if datum is Datum.ELLIPSOID:
        return merged.get("ellipsoid_m")
    if "sea_level_m" in merged:
        return merged["sea_level_m"]
    if "ellipsoid_m" in merged and "lat" in merged:
        geoid_m = geoid_height_m(merged["lat"], merged["lon"])
        return None if geoid_m is None else merged["ellipsoid_m"] - geoid_m
    return None


def _camera_angles(attitudes: dict[str, Rotation], settings: SourceSettings) -> dict[str, float]:
    body, mount_deg = attitudes.get("body"), settings.mount_deg()
    has_heading = body is not None or "from_north" in attitudes
    if body is not None and mount_deg:
        camera = body * attitude_from_angles(*mount_deg)
    elif body is not None and settings.source == "ros":
        camera = body
    elif "from_north" in attitudes:
        camera = attitudes["from_north"]
    elif "from_heading" in attitudes:
        # A gimbal's roll and pitch are against the horizon, so the body adds only its heading.
        heading_deg = 0 if body is None else _angles_deg(body)[0]
        camera = attitude_from_angles(heading_deg) * attitudes["from_heading"]
    else:
        return {}
    # Rounded, so that angles which were sent as a quaternion come back as the very same numbers.
    yaw_deg, pitch_deg, roll_deg = (round(angle, 9) for angle in _angles_deg(camera))
    tilt = {"pitch_deg": pitch_deg, "roll_deg": roll_deg}
    return tilt | {"yaw_deg": yaw_deg} if has_heading else tilt


def _angles_deg(ned_from_frd: Rotation) -> tuple[float, float, float]:
    """Yaw, pitch and roll. `as_euler` would warn of gimbal lock at every nadir frame."""
    return angles_from_rotation(ENU_FROM_NED @ ned_from_frd.as_matrix() @ FRD_FROM_OPTICAL)
