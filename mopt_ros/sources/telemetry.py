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
    doubts_yaw_frame = False
    for sample in samples:
        doubts_yaw_frame |= sample.doubts_yaw_frame
        merged |= sample.values
        attitudes |= sample.attitudes
    copied = ("lat", "lon", "height_m", "rough_altitude_m")
    known = TelemetrySample({name: merged[name] for name in copied if name in merged})
    if "sea_level_m" in merged and "takeoff_sea_level_m" in merged:
        known.set_height("height_m", merged["sea_level_m"] - merged["takeoff_sea_level_m"])
    if (altitude_m := _altitude_m(merged, Datum(settings.dem_datum))) is not None:
        known.set_height("altitude_m", altitude_m)
    elif (other_datum_m := merged.get("ellipsoid_m", merged.get("sea_level_m"))) is not None:
        known.set_height("rough_altitude_m", other_datum_m)
    values = known.values | _camera_angles(attitudes, settings, doubts_yaw_frame)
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


def _camera_angles(
    attitudes: dict[str, Rotation], settings: SourceSettings, doubts_yaw_frame: bool
) -> dict[str, float]:
    body, mount_deg = attitudes.get("body"), settings.mount_deg()
    if body is not None and mount_deg:
        return _named_angles(body * attitude_from_angles(*mount_deg))
    if body is not None and settings.source == "ros":
        return _named_angles(body)
    gimbal = attitudes.get("from_north", attitudes.get("from_heading"))
    if gimbal is None:
        return {}
    frame = settings.gimbal_yaw_frame
    is_from_north = "from_north" in attitudes if frame == "auto" else frame == "earth"
    if body is None:
        angles = _named_angles(gimbal)
        return {name: angles[name] for name in angles if is_from_north or name != "yaw_deg"}
    # A gimbal's roll and pitch are against the horizon, so the body adds only its heading.
    heading_deg = _angles_deg(body)[0]
    angles = _named_angles(gimbal if is_from_north else attitude_from_angles(heading_deg) * gimbal)
    if doubts_yaw_frame and frame == "auto":
        other_deg = angles["yaw_deg"] + (heading_deg if is_from_north else -heading_deg)
        angles["other_yaw_deg"] = other_deg % 360
    return angles


def _named_angles(camera: Rotation) -> dict[str, float]:
    # Rounded, so that angles which were sent as a quaternion come back as the very same numbers.
    yaw_deg, pitch_deg, roll_deg = (round(angle, 9) for angle in _angles_deg(camera))
    return {"yaw_deg": yaw_deg, "pitch_deg": pitch_deg, "roll_deg": roll_deg}


def _angles_deg(ned_from_frd: Rotation) -> tuple[float, float, float]:
    """Yaw, pitch and roll. `as_euler` would warn of gimbal lock at every nadir frame."""
    return angles_from_rotation(ENU_FROM_NED @ ned_from_frd.as_matrix() @ FRD_FROM_OPTICAL)
