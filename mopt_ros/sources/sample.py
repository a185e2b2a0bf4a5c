"""One telemetry message's values in conventions that all sources share, and their interpolation."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

from scipy.spatial.transform import Rotation

_METRES_PER_DEGREE = 111_320
_LOWEST_M, _HIGHEST_M = -1000, 20_000
_MAX_NORM_ERROR = 0.1


def attitude_from_angles(yaw_deg: float, pitch_deg: float = 0, roll_deg: float = 0) -> Rotation:
    """`ned_from_frd` for intrinsic Z-Y-X Euler angles."""
    return Rotation.from_euler("ZYX", (yaw_deg, pitch_deg, roll_deg), degrees=True)


@dataclass(slots=True)
class TelemetrySample:
    """The usable values of one message. Any NaN or impossible one is left out and in `problem`.

    `values` has Telemetry's names, and `ellipsoid_m`, `sea_level_m` and `takeoff_sea_level_m`.
    `attitudes` has `body`, and for a gimbal `from_north` or `from_heading`. Each takes
    forward-right-down axes to north-east-down.
    """

    values: dict[str, float] = field(default_factory=dict)
    attitudes: dict[str, Rotation] = field(default_factory=dict)
    problem: str = ""
    doubts_yaw_frame: bool = False
    """Whether the gimbal's `from_north` may be `from_heading`, or the other way round."""

    def set_position(self, lat: float, lon: float) -> bool:
        """Stores a latitude and longitude; False if they are not valid."""
        if lat == lon == 0:
            self.problem = "no GNSS fix: the position is 0, 0"
        elif math.isnan(lat) or math.isnan(lon):
            self.problem = "the position is NaN"
        elif abs(lat) > 90 or not -180 <= lon <= 360:
            self.problem = f"the position is impossible: {lat:g}, {lon:g}"
        else:
            self.values |= {"lat": float(lat), "lon": float(lon)}
        return "lat" in self.values

    def set_height(self, name: str, value_m: float) -> None:
        """Stores a height or an altitude, if it is plausible."""
        if _LOWEST_M <= value_m <= _HIGHEST_M:
            self.values[name] = float(value_m)
        else:
            what = "NaN" if math.isnan(value_m) else f"impossible: {value_m:g} m"
            self.problem = f"the {'height' if name == 'height_m' else 'altitude'} is {what}"

    def set_attitude(self, name: str, w: float, x: float, y: float, z: float) -> bool:
        """Stores a quaternion; False if it is far from unit length."""
        norm = math.hypot(w, x, y, z)
        if abs(norm - 1) <= _MAX_NORM_ERROR:
            # SciPy has the scalar last, and PX4 sends float32.
            self.attitudes[name] = Rotation.from_quat([float(part) for part in (x, y, z, w)])
        elif math.isnan(norm):
            self.problem = "the attitude is NaN"
        else:
            self.problem = f"the attitude is no rotation: its quaternion has length {norm:g}"
        return name in self.attitudes

    def interpolated(self, other: TelemetrySample, fraction: float) -> TelemetrySample:
        """Linear interpolation towards `other`, with slerp for attitudes. What it lacks is held."""
        values, attitudes = dict(self.values), dict(self.attitudes)
        for name in values.keys() & other.values.keys():
            values[name] += fraction * self._difference(other, name)
        # This runs for every frame, and SciPy's `Slerp` is slow to set up for a single value.
        for name, step in self._rotations_to(other).items():
            attitudes[name] = attitudes[name] * Rotation.from_rotvec(fraction * step.as_rotvec())
        if not -180 <= values.get("lon", 0) <= 180:
            values["lon"] = math.remainder(values["lon"], 360)
        return replace(self, values=values, attitudes=attitudes)

    def held(self, neighbour: TelemetrySample, intervals: float) -> TelemetrySample:
        """A zero-order hold. Accuracies widen by `intervals` times the step to `neighbour`."""
        north_deg = self._difference(neighbour, "lat")
        east_deg = self._difference(neighbour, "lon")
        east_deg *= math.cos(math.radians(self.values.get("lat", 0)))
        angles = (step.magnitude() for step in self._rotations_to(neighbour).values())
        angle_deg = math.degrees(max(angles, default=0))
        steps = {
            "position_accuracy_m": _METRES_PER_DEGREE * math.hypot(east_deg, north_deg),
            "height_accuracy_m": abs(self._difference(neighbour, "ellipsoid_m")),
            "yaw_accuracy_deg": angle_deg,
            "tilt_accuracy_deg": angle_deg,
        }
        values = {
            name: value + intervals * steps.get(name, 0) for name, value in self.values.items()
        }
        return replace(self, values=values)

    def _difference(self, other: TelemetrySample, name: str) -> float:
        if name not in self.values or name not in other.values:
            return 0
        difference = other.values[name] - self.values[name]
        return math.remainder(difference, 360) if name == "lon" else difference

    def _rotations_to(self, other: TelemetrySample) -> dict[str, Rotation]:
        shared = self.attitudes.keys() & other.attitudes.keys()
        return {name: self.attitudes[name].inv() * other.attitudes[name] for name in shared}


def interpolate(
    near: list[tuple[float, TelemetrySample]], timeout_s: float
) -> TelemetrySample | None:
    """The sample at offset 0, from one or two sorted by time offset; None beyond `timeout_s`."""
    # Of two at one time the later wins, so that a corrected message replaces a bad one.
    (offset_s, nearest), *others = near if abs(near[0][0]) < abs(near[-1][0]) else near[::-1]
    if abs(offset_s) > timeout_s:
        return None
    if not others or offset_s in (0, others[0][0]):
        return nearest
    other_s, other = others[0]
    fraction = offset_s / (offset_s - other_s)
    if fraction > 0 and abs(other_s - offset_s) <= 2 * timeout_s:
        return nearest.interpolated(other, fraction)
    return nearest.held(other, abs(fraction))
