"""What one telemetry message says, in terms that all sources share."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from mopt_ros.sources import turns
from mopt_ros.sources.turns import Turn

_METRES_A_DEGREE = 111_320
_LOWEST_M, _HIGHEST_M = -1000, 20_000


@dataclass(slots=True)
class Reading:
    """Values that are NaN or impossible are left out, and `problem` says why.

    `numbers` has Telemetry's names, and `ellipsoid_m`, `sea_level_m` and `takeoff_sea_level_m`.
    `turns` has `body`, and for a gimbal `from_north` or `from_heading`.
    """

    numbers: dict[str, float] = field(default_factory=dict)
    turns: dict[str, Turn] = field(default_factory=dict)
    problem: str = ""

    def set_place(self, lat: float, lon: float) -> bool:
        """False if that is no place."""
        if lat == lon == 0:
            self.problem = "no GNSS fix: the position is 0, 0"
        elif math.isnan(lat) or math.isnan(lon):
            self.problem = "the position is NaN"
        elif abs(lat) > 90 or not -180 <= lon <= 360:
            self.problem = f"the position is impossible: {lat:g}, {lon:g}"
        else:
            self.numbers |= {"lat": float(lat), "lon": float(lon)}
        return "lat" in self.numbers

    def set_height(self, name: str, value_m: float) -> None:
        """A height or an altitude."""
        if _LOWEST_M <= value_m <= _HIGHEST_M:
            self.numbers[name] = float(value_m)
        else:
            what = "NaN" if math.isnan(value_m) else f"impossible: {value_m:g} m"
            self.problem = f"the {'height' if name == 'height_m' else 'altitude'} is {what}"

    def set_turn(self, name: str, w: float, x: float, y: float, z: float) -> bool:
        """False if that is no rotation."""
        if turn := turns.unit(w, x, y, z):
            self.turns[name] = turn
        elif math.isnan(length := math.hypot(w, x, y, z)):
            self.problem = "the attitude is NaN"
        else:
            self.problem = f"the attitude is no rotation: its quaternion has length {length:g}"
        return turn is not None

    def towards(self, other: Reading, share: float) -> Reading:
        """Part of the way to another. What that one lacks stays as it is here."""
        numbers, turned = dict(self.numbers), dict(self.turns)
        for name in numbers.keys() & other.numbers.keys():
            numbers[name] += share * self._change(other, name)
        for name in turned.keys() & other.turns.keys():
            turned[name] = turns.slerp(turned[name], other.turns[name], share)
        if not -180 <= numbers.get("lon", 0) <= 180:
            numbers["lon"] = math.remainder(numbers["lon"], 360)
        return Reading(numbers, turned, self.problem)

    def aged(self, neighbour: Reading, intervals: float) -> Reading:
        """With accuracies that allow for so many more steps like the one from its neighbour."""
        east_m = self._change(neighbour, "lon") * math.cos(math.radians(self.numbers.get("lat", 0)))
        turn_deg = max(
            (
                turns.apart_deg(self.turns[name], neighbour.turns[name])
                for name in self.turns.keys() & neighbour.turns.keys()
            ),
            default=0,
        )
        steps = {
            "position_accuracy_m": _METRES_A_DEGREE
            * math.hypot(east_m, self._change(neighbour, "lat")),
            "height_accuracy_m": abs(self._change(neighbour, "ellipsoid_m")),
            "yaw_accuracy_deg": turn_deg,
            "tilt_accuracy_deg": turn_deg,
        }
        numbers = {
            name: value + intervals * steps.get(name, 0) for name, value in self.numbers.items()
        }
        return Reading(numbers, self.turns, self.problem)

    def _change(self, other: Reading, name: str) -> float:
        if name not in self.numbers or name not in other.numbers:
            return 0
        change = other.numbers[name] - self.numbers[name]
        return math.remainder(change, 360) if name == "lon" else change


def between(near: list[tuple[float, Reading]], timeout_s: float) -> Reading | None:
    """The reading at offset 0, from one or two in the order of their offsets; None if too far."""
    # Of two at one time the later wins, so that a corrected message replaces a bad one.
    (offset_s, nearest), *others = near if abs(near[0][0]) < abs(near[-1][0]) else near[::-1]
    if abs(offset_s) > timeout_s:
        return None
    if not others or offset_s in (0, others[0][0]):
        return nearest
    other_s, other = others[0]
    share = offset_s / (offset_s - other_s)
    if share > 0 and abs(other_s - offset_s) <= 2 * timeout_s:
        return nearest.towards(other, share)
    return nearest.aged(other, abs(share))
