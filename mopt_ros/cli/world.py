"""`mopt world`: a Gazebo world to try the agent in."""

from __future__ import annotations

import argparse
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

_DRONE_OPTIONS = {
    "--pitch": ("pitch_deg", float, "DEG", "the camera's pitch; -90 looks straight down (-60)"),
    "--hfov": ("hfov_deg", float, "DEG", "its horizontal field of view (70)"),
    "--width": ("width", int, "PX", "its picture's width (1280)"),
    "--height": ("height", int, "PX", "its picture's height (720)"),
    "--rate": ("rate_hz", float, "HZ", "its frames a simulated second (10)"),
    "--compass-error": ("compass_error_deg", float, "DEG", "added to the IMU's heading (0)"),
}


def add_commands(commands: Any) -> None:
    """Adds `world`."""
    summary = "make a Gazebo world from a map, with a drone that flies a path"
    command = commands.add_parser("world", help=summary, description=summary)
    command.set_defaults(run=_world)
    command.add_argument(
        "map", type=Path, nargs="?", metavar="MAP", help="a georeferenced map (the generated town)"
    )
    command.add_argument("--map-crs", default="", metavar="CRS", help="for a map that names none")
    command.add_argument("--map-bands", default="", metavar="R,G,B", help="its colour bands")
    command.add_argument(
        "-o", "--output", type=Path, default=Path("world"), metavar="DIR", help="a folder (world)"
    )
    command.add_argument(
        "--path",
        type=Path,
        metavar="CSV",
        help="waypoints: lat, lon, height_m and optionally yaw_deg (a square at the map's middle)",
    )
    command.add_argument("--speed", type=float, default=5.0, metavar="M/S", help="the drone's (5)")
    command.add_argument(
        "--altitude", type=float, default=0.0, metavar="M", help="the ground's, on WGS 84 (0)"
    )
    for flag, (name, kind, metavar, text) in _DRONE_OPTIONS.items():
        command.add_argument(flag, dest=name, type=kind, metavar=metavar, help=text)


def _world(options: argparse.Namespace) -> int:
    from mopt_ros.sim.gazebo.drone import Drone
    from mopt_ros.sim.gazebo.route import Route
    from mopt_ros.sim.gazebo.world import NamedMap, World
    from mopt_ros.sim.town import DEMO_SEED, Town

    given = {name: getattr(options, name) for name, *_ in _DRONE_OPTIONS.values()}
    drone = Drone(**{name: value for name, value in given.items() if value is not None})
    place: NamedMap | Town
    if options.map:
        place = NamedMap(options.map, options.map_crs, options.map_bands)
        route = Route.read(options.path) if options.path else place.default_route()
        print(f"The map has {place.satellite.raster.resolution_m:.2f} m a pixel.")
    else:
        place = Town.generate(DEMO_SEED)
        route = Route.read(options.path, place.frame) if options.path else Route.around(place.frame)
    route = replace(route, speed_m_s=options.speed)
    World(place, route, drone, options.altitude).write(options.output)
    lap_s = sum(stretch.duration_ms for stretch in route.stretches()) / 1000
    print(
        f"Wrote {options.output}, around {route.frame.lat:.6f}, {route.frame.lon:.6f}. "
        f"A lap takes {lap_s:.0f} s. To fly it:\n"
        f"  ros2 launch mopt_ros gazebo.launch.py world:={shlex.quote(str(options.output))}"
    )
    return 0
