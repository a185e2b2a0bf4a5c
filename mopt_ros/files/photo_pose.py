"""Where a photo was taken and how its camera was turned, from EXIF and XMP."""

from __future__ import annotations

import math

from mopt_ros.core.image_tags import Tags
from mopt_ros.geometry.datum import Datum
from mopt_ros.geometry.uncertainty import SIGMAS_95_LINE, SIGMAS_95_PLANE

_DJI = "drone-dji:"
_RTK_FIXED, _RTK_FLOAT = 50, range(32, 50)
# A receiver's own figures leave out the shutter's delay, and a float solution's bias.
_LEAST_FIXED_M, _LEAST_FLOAT_M = 0.1, 1.0
_GNSS_ALTITUDE_ACCURACY_M = 30.0
# A gimbal that does not pan stays this close to the aircraft's heading.
FOLLOWING_DEG = 10
NADIR_PITCH_DEG = -80
# How far a gimbal can pan from the nose, by the start of its camera's model; the first that fits
# counts. Those that are not listed, such as the Zenmuses, may turn all the way round.
_PAN_LIMITS_DEG = (
    (("FC350", "FC550", "FC65", "FC4280"), 180),  # Inspire
    (("L1D", "FC220", "FC2220", "FC2403", "MAVIC2", "FC3170", "FC3411", "M30"), 105),
    (("FC", "L2D", "M3"), 30),  # Phantom, Mini, and the other Mavics and Airs
)
_ALTITUDES_M = (-1000, 20_000)
Values = dict[str, float | None]


def stored_position(tags: Tags, datum: Datum | None) -> Values:
    """Telemetry's position, heights and their accuracies. `datum` is the DEM's."""
    return _position(tags) | _heights(tags, datum)


def _position(tags: Tags) -> Values:
    lat, lon = _degrees(tags, "GPSLatitude", "NS"), _degrees(tags, "GPSLongitude", "EW")
    from_xmp = (
        tags.number(f"{_DJI}GpsLatitude"),
        tags.number(f"{_DJI}GpsLongitude", f"{_DJI}GpsLongtitude"),
    )
    # EXIF is what geotagging tools correct, so XMP only fills in for it.
    if not (lat or lon) or lat is None or lon is None:
        lat, lon = from_xmp
    if tags.text("GPSStatus") == "V" or tags.text(f"{_DJI}GpsStatus") == "Invalid":
        return {}
    sigmas = [tags.number(f"{_DJI}RtkStd{axis}") or 0 for axis in ("Lat", "Lon")]
    flag, accuracy_m = tags.number(f"{_DJI}RtkFlag"), None
    if min(sigmas) > 0 and (flag == _RTK_FIXED or flag in _RTK_FLOAT):
        least_m = _LEAST_FIXED_M if flag == _RTK_FIXED else _LEAST_FLOAT_M
        accuracy_m = max(SIGMAS_95_PLANE * max(sigmas), least_m)
    return {"lat": lat, "lon": lon, "position_accuracy_m": accuracy_m}


def _degrees(tags: Tags, name: str, sides: str) -> float | None:
    parts, side = tags.numbers(name), tags.text(f"{name}Ref").upper()
    if not 1 <= len(parts) <= 3 or side not in tuple(sides):
        return None
    degrees: float = sum(abs(part) / 60**place for place, part in enumerate(parts))
    return degrees if side == sides[0] else -degrees


def _heights(tags: Tags, datum: Datum | None) -> Values:
    values: Values = {"height_m": tags.number(f"{_DJI}RelativeAltitude")}
    sigma_m = tags.number(f"{_DJI}RtkStdHgt") or 0
    if tags.text("Make").upper() in ("DJI", "HASSELBLAD") or values["height_m"] is not None:
        # Only with RTK is DJI's absolute altitude more than a barometer's, and in a known datum.
        # A DEM is taken to be on the ellipsoid only when the user says so.
        altitude_m = tags.number(f"{_DJI}AbsoluteAltitude")
        fixed = tags.number(f"{_DJI}RtkFlag") == _RTK_FIXED and sigma_m > 0
        if fixed and datum is Datum.ELLIPSOID and altitude_m is not None:
            accuracy_m = max(SIGMAS_95_LINE * sigma_m, _LEAST_FIXED_M)
            values |= {"altitude_m": altitude_m, "height_accuracy_m": accuracy_m}
        elif altitude_m and _ALTITUDES_M[0] <= altitude_m <= _ALTITUDES_M[1]:
            values["rough_altitude_m"] = altitude_m
    elif datum is Datum.SEA_LEVEL and (altitude_m := tags.number("GPSAltitude")):
        below = tags.values.get("GPSAltitudeRef") in (1, b"\x01", "0x01")
        values["altitude_m"] = -altitude_m if below else altitude_m
        values["height_accuracy_m"] = _GNSS_ALTITUDE_ACCURACY_M
    return values


def stored_attitude(tags: Tags) -> Values:
    """Telemetry's angles, for the picture as the sensor took it."""
    yaw, pitch, roll = (
        tags.number(f"{_DJI}Gimbal{axis}Degree", f"drone-parrot:Camera{axis}Degree")
        for axis in ("Yaw", "Pitch", "Roll")
    )
    heading = tags.number(f"{_DJI}FlightYawDegree")
    if yaw == pitch == roll == 0:
        # The Mini 2 and others write zeros, and look where they fly.
        yaw, pitch = heading, None
    elif yaw == 0 and abs(((heading or 0) + 180) % 360 - 180) > FOLLOWING_DEG:
        yaw = None
    return {"yaw_deg": yaw, "pitch_deg": pitch, "roll_deg": roll}


def other_yaw_deg(tags: Tags, angles: Values) -> float | None:
    """The yaw by a DJI aircraft's heading, if its gimbal's is farther off than it can pan."""
    yaw, heading = angles["yaw_deg"], tags.number(f"{_DJI}FlightYawDegree")
    if yaw is None or not heading:  # Exactly 0 is written for an unknown one.
        return None
    if (angles["pitch_deg"] or 0) < NADIR_PITCH_DEG:
        heading -= angles["roll_deg"] or 0  # Straight down, a roll is a yaw.
    model = tags.text("Model").upper()
    limit_deg = next((limit for names, limit in _PAN_LIMITS_DEG if model.startswith(names)), 180)
    is_beyond = abs(math.remainder(yaw - heading, 360)) > limit_deg
    return math.remainder(heading, 360) if is_beyond else None
