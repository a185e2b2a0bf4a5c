"""A world's folder: `world.sdf` with its meshes, and what the agent must know about it."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from mopt_ros.core.atomic import is_temporary, temporary_folder
from mopt_ros.errors import InputError
from mopt_ros.geometry.local_frame import LocalFrame, distance_m
from mopt_ros.maps.crs import named_crs
from mopt_ros.maps.datasets import url_in
from mopt_ros.maps.satellite import SatelliteMap
from mopt_ros.sim.gazebo.drone import GRAVITY_M_S2, Drone
from mopt_ros.sim.gazebo.ground import write_map_ground
from mopt_ros.sim.gazebo.route import STEP_MS, Route
from mopt_ros.sim.gazebo.town import write_town
from mopt_ros.sim.town import Town, write_map

NAME = "mopt"
SDF_FILE = "world.sdf"

_MANIFEST_FILE = "world.json"
_TOWN_MAP_FILE = "generated_town.tif"
_FORMAT = 1
_ALTITUDES_M = (-500, 9000)
_SYSTEMS = {
    "physics": "Physics",
    "user-commands": "UserCommands",
    "scene-broadcaster": "SceneBroadcaster",
    "imu": "Imu",
    "navsat": "NavSat",
    "sensors": "Sensors",
}


@dataclass(frozen=True)
class Extras:
    """Additional SDF: `models` for the world, and `sensors` for the drone's body."""

    models: str = ""
    sensors: str = ""


class NamedMap:
    """A map, and the parameters with which the agent opens the same one from any folder."""

    def __init__(self, path: Path, crs: str = "", bands: str = "") -> None:
        # The ground is laid where the map says, so the datum's error cancels.
        self.satellite = SatelliteMap(path, crs, bands, accuracy_m=math.inf)
        self.parameters = {
            "map": url_in(str(path)) or str(path.expanduser().resolve()),
            "map_crs": crs and named_crs(crs),
            "map_bands": bands,
        }

    def default_route(self) -> Route:
        """A square over the map's middle."""
        raster = self.satellite.raster
        first, second, third, _ = raster.outline()
        width_m = min(distance_m(*first, *second), distance_m(*second, *third))
        # The corners of a map of the whole Earth may coincide, or lie off it.
        return Route.around(LocalFrame(*raster.centre), width_m if width_m > 1 else math.inf)


@dataclass(frozen=True)
class World:
    """A Gazebo world: a map or a town, and a drone on a route over it.

    Level ground, `altitude_m` above the ellipsoid. Its origin and axes are the route frame's.
    """

    place: NamedMap | Town
    route: Route
    drone: Drone = field(default_factory=Drone)
    altitude_m: float = 0.0

    def __post_init__(self) -> None:
        low, high = _ALTITUDES_M
        if not low <= self.altitude_m <= high:
            raise InputError(
                f"the ground's altitude must lie between {low} and {high} m: {self.altitude_m:g}"
            )

    def write(self, folder: Path, extras: Callable[[Path], Extras] = lambda _: Extras()) -> None:
        """Fills a new or empty folder, or replaces the files of the world that is in it."""
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not (all(map(is_temporary, folder.iterdir())) or _is_world(folder)):
                raise InputError(f"{folder} holds other files than a world: name a new folder")
            # A failure leaves the old world whole.
            with temporary_folder(folder) as partial:
                self._fill(partial, extras(partial))
                for file in partial.iterdir():
                    file.replace(folder / file.name)
        except OSError as error:
            raise InputError(f"cannot write the world {folder}: {error.strerror}") from error

    def _fill(self, folder: Path, extras: Extras) -> None:
        if isinstance(self.place, Town):
            parameters, visuals = {"map": _TOWN_MAP_FILE}, write_town(folder, self.place)
            write_map(self.place, folder / _TOWN_MAP_FILE)
        else:
            parameters = {name: value for name, value in self.place.parameters.items() if value}
            visuals = write_map_ground(folder, self.place.satellite, self.route)
        drone = self.drone.sdf(self.route, extras.sensors)
        (folder / SDF_FILE).write_text(self.sdf(_land(visuals) + drone + extras.models))
        parameters["mount"] = f"0,{self.drone.pitch_deg:g},0"
        parameters["takeoff_altitude_m"] = str(float(self.altitude_m))
        manifest = {"format": _FORMAT, "agent": parameters}
        (folder / _MANIFEST_FILE).write_text(json.dumps(manifest, indent=2) + "\n")

    def sdf(self, content: str, systems: Iterable[str] = _SYSTEMS) -> str:
        """A world at this one's place on the Earth."""
        frame = self.route.frame
        plugins = "".join(
            f'\n    <plugin filename="gz-sim-{file}-system"'
            f' name="gz::sim::systems::{_SYSTEMS[file]}"/>'
            for file in systems
        )
        return f"""<?xml version="1.0"?>
<sdf version="1.9">
  <world name="{NAME}">
    <physics name="steps" type="ignored">
      <max_step_size>{STEP_MS / 1000}</max_step_size>
      <real_time_factor>1</real_time_factor>
    </physics>
    <gravity>0 0 {-GRAVITY_M_S2}</gravity>{plugins}
    <spherical_coordinates>
      <surface_model>EARTH_WGS84</surface_model>
      <world_frame_orientation>ENU</world_frame_orientation>
      <latitude_deg>{frame.lat:.10f}</latitude_deg>
      <longitude_deg>{frame.lon:.10f}</longitude_deg>
      <elevation>{self.altitude_m}</elevation>
      <heading_deg>0</heading_deg>
    </spherical_coordinates>{content}
  </world>
</sdf>
"""


def _land(visuals: str) -> str:
    return f"""
    <scene>
      <ambient>1 1 1 1</ambient>
      <background>0.58 0.66 0.75 1</background>
      <shadows>false</shadows>
      <grid>false</grid>
    </scene>
    <model name="land">
      <static>true</static>
      <link name="land">{visuals}
        <visual name="beyond">
          <pose>0 0 -1 0 0 0</pose>
          <geometry><plane><size>30000 30000</size></plane></geometry>
          <material><diffuse>0.16 0.17 0.12 1</diffuse></material>
        </visual>
      </link>
    </model>"""


def agent_arguments(folder: Path) -> dict[str, str]:
    """The agent's parameters for a written world."""
    try:
        manifest = json.loads((folder / _MANIFEST_FILE).read_bytes())
        if manifest["format"] == _FORMAT:
            arguments = {name: str(value) for name, value in dict(manifest["agent"]).items()}
            arguments["map"] = url_in(arguments["map"]) or str(folder.resolve() / arguments["map"])
            return {"source": "gazebo", "use_sim_time": "true", **arguments}
    except (OSError, ValueError, LookupError, TypeError):
        pass
    raise InputError(f"{folder} is not the folder of a world of this version: run 'mopt world'")


def _is_world(folder: Path) -> bool:
    """Whether it is one that this program wrote; `world.json` is a common name."""
    try:
        return bool(
            json.loads((folder / _MANIFEST_FILE).read_bytes()).keys() == {"format", "agent"}
        )
    except (OSError, ValueError, AttributeError):
        return False
