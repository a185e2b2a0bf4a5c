"""The program `plan_gazebo`, which prepares a world and says what gazebo.launch.py is to start.

It is a process of its own, since `ros2 launch` runs in a Python that lacks our libraries.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping
from pathlib import Path

from mopt_ros.core.cache import cache_dir
from mopt_ros.errors import InputError, MoptError
from mopt_ros.ros import REFUSED
from mopt_ros.sim.gazebo.route import Route
from mopt_ros.sim.gazebo.world import SDF_FILE, World, agent_arguments
from mopt_ros.sim.town import DEMO_SEED, Town

_OPTIONS = {"true": [], "false": ["-s", "--headless-rendering"]}


def plan_gazebo(given: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Gazebo's command and the agent's launch arguments. The user's own override the world's."""
    gui = given.get("gui", "true")
    if gui.lower() not in _OPTIONS:
        raise InputError(f"gui:= is true or false, not '{gui}'")
    if given.get("world"):
        folder = Path(given["world"]).expanduser()
        folder = folder.parent if folder.name == SDF_FILE else folder
    elif given.get("map"):
        raise InputError("map:= is given but no world: run 'mopt world MAP', and add world:=DIR")
    else:
        folder, town = cache_dir() / "gazebo_town", Town.generate(DEMO_SEED)
        World(town, Route.around(town.frame)).write(folder)
    arguments = {
        name: given.get(name, value)
        for name, value in agent_arguments(folder).items()
        # How to read the world's map says nothing about another.
        if not (name.startswith("map_") and "map" in given)
    }
    return ["gz", "sim", "-r", *_OPTIONS[gui.lower()], str(folder.resolve() / SDF_FILE)], arguments


def main() -> int:
    """Reads the launch arguments as JSON from standard input, and prints the plan as JSON."""
    try:
        print(json.dumps(plan_gazebo(json.load(sys.stdin))))
    except MoptError as error:
        print(error, file=sys.stderr)
        return REFUSED
    return 0
