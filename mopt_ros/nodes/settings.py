"""The agent's parameters, which are also the launch file's arguments."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from mopt_ros.errors import InputError

SOURCES = ("ros",)


def _setting(default: object, description: str) -> Any:
    return field(default=default, metadata={"description": description})


@dataclass(frozen=True)
class Settings:
    """Checked when made. An empty path means none."""

    map: str = _setting("", "The satellite map: any georeferenced raster that GDAL reads")
    dem: str = _setting("", "The terrain model; without one the ground is flat")
    dem_datum: str = _setting(
        "sea_level", "What the DEM's heights are above: sea_level or ellipsoid"
    )
    source: str = _setting("ros", "Where telemetry comes from; `ros` means the standard messages")
    map_accuracy_m: float = _setting(10.0, "The map's georeferencing error, as a 95% radius")
    bundle: str = _setting("", "The model bundle's folder; empty means the cached one")
    backend: str = _setting("auto", "auto, tensorrt or onnxruntime")
    keep_frames_s: float = _setting(5.0, "How long a frame can still be named by a prompt's stamp")
    telemetry_timeout_s: float = _setting(
        1.0, "Telemetry further than this from a frame is unknown"
    )
    simulated: bool = _setting(False, "Use the generated town's map, for its camera's frames only")

    def __post_init__(self) -> None:
        if self.simulated and (self.map or self.dem):
            raise InputError("simulated:=true brings its own map: drop it, or drop map and dem")
        if not self.simulated and not self.map.strip():
            raise InputError("no map: give one with map:=PATH")
        if self.source not in SOURCES:
            raise InputError(
                f"there is no telemetry source '{self.source}' in this version: leave source out, "
                "and publish or remap the topics position, attitude and height"
            )

    @classmethod
    def parse(cls, values: Mapping[str, object]) -> Settings:
        """From values of any type, since ROS reads `5` as an integer and launch passes text."""
        return cls(
            **{
                setting.name: _parse(setting.name, str(values[setting.name]), setting.default)
                for setting in fields(cls)
                if setting.name in values
            }
        )


PARAMETERS: dict[str, tuple[Any, str]] = {
    setting.name: (setting.default, setting.metadata["description"]) for setting in fields(Settings)
}
"""Each setting's default and description."""


def _parse(name: str, text: str, default: object) -> Any:
    if isinstance(default, bool):
        if text.lower() not in ("true", "false"):
            raise InputError(f"{name} must be true or false, not '{text}'")
        return text.lower() == "true"
    if isinstance(default, float):
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not 0 <= number < math.inf:
            raise InputError(f"{name} must be a number from 0 up, not '{text}'")
        return number
    return text
