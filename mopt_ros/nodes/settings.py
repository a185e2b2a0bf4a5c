"""The agent's parameters, which are also the launch file's arguments."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from mopt_ros.errors import InputError
from mopt_ros.sources.settings import SourceSettings, setting

NO_MAP = "none"
"""The `map` that asks for ray-casts alone. A forgotten map must not pass for that."""


@dataclass(frozen=True)
class Settings(SourceSettings):
    """The agent's parameters, validated on construction. An empty path means none."""

    map: str = setting("", "The satellite map: a raster or a folder of tiles; none for ray-casts")
    map_crs: str = setting("", "The CRS of a map that names none")
    map_bands: str = setting("", "The map's red, green and blue bands, such as 3,2,1")
    map_accuracy_m: float = setting(
        10.0, "The map's georeferencing error, as a 95% radius", (0, 1000)
    )
    dem: str = setting("", "The terrain model; without one the ground is flat")
    bundle: str = setting("", "The model bundle's folder; empty means the cached one")
    backend: str = setting("auto", "auto, tensorrt or onnxruntime")
    max_objects: int = setting(50, "How many objects are followed, lost ones included", (1, 1000))
    log_dir: str = setting("", "The flight logs' folder, if not ~/.local/state/mopt_ros/flights")
    simulated: bool = setting(False, "Use the generated town's map, for its camera's frames only")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.simulated and (self.map or self.dem):
            raise InputError("simulated:=true brings its own map: drop it, or drop map and dem")
        if not self.simulated and not self.map.strip():
            raise InputError("no map: give one with map:=PATH, or map:=none for ray-casts alone")

    @classmethod
    def parse(cls, values: Mapping[str, object]) -> Settings:
        """Converts values of any type: ROS reads `5` as an integer and launch passes text."""
        return cls(**{name: parse_value(name, value) for name, value in values.items()})


class Parameter(NamedTuple):
    """One setting's ROS parameter declaration."""

    default: Any
    description: str
    range: tuple[float, float] | None


PARAMETERS = {
    one.name: Parameter(one.default, one.metadata["description"], one.metadata.get("range"))
    for one in fields(Settings)
}


def parse_value(name: str, value: object) -> Any:
    """A setting's value in the type of its default."""
    default = PARAMETERS[name].default
    if value is None:  # rcl's reading of `[]`
        raise InputError(f"{name} has no value: give it one, or leave it out")
    if isinstance(default, str):
        # YAML reads `[0, -90, 0]` as a list.
        return ",".join(map(str, value)) if isinstance(value, list) else str(value)
    if isinstance(default, bool):
        return parse_flag(name, value)
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or (isinstance(default, int) and number % 1):
        kind = "whole number" if isinstance(default, int) else "number"
        raise InputError(f"{name} must be a {kind}, not '{value}'")
    return type(default)(number)


def parse_flag(name: str, value: object) -> bool:
    """Parses true or false, in any letter case."""
    if str(value).lower() not in ("true", "false"):
        raise InputError(f"{name} must be true or false, not '{value}'")
    return str(value).lower() == "true"
