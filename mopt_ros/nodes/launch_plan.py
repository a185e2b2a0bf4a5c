"""Which nodes agent.launch.py starts, and with which parameters.

`ros2 launch` imports this in the system's Python, so nothing that it imports may need pip.
"""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mopt_ros.errors import InputError
from mopt_ros.nodes.settings import PARAMETERS, Settings, parse_flag
from mopt_ros.ros import NAMESPACE

_AGENT_ARGUMENTS = {name: one[:2] for name, one in PARAMETERS.items() if name != "simulated"}
ARGUMENTS = _AGENT_ARGUMENTS | {
    "params": ("", "A parameter file; other arguments win over it"),
    "namespace": (NAMESPACE, "Of the nodes and their topics"),
    "use_sim_time": ("false", "Take the time from /clock"),
    "console": ("false", "Serve the operator's web page too"),
    "console_host": ("127.0.0.1", "The page's address; any but loopback needs a token"),
    "console_port": ("8080", "The page's port"),
}
"""Each launch argument's default and description."""

# These say how the programs run, and so imply no real flight.
_TOWN_ARGUMENTS = (
    "bundle", "backend", "max_objects", "log_dir", "namespace", "console", "console_host",
    "console_port",
)  # fmt: skip
_CONSOLE_PARAMETERS = {
    "map": "map", "map_crs": "map_crs", "map_bands": "map_bands", "simulated": "simulated",
    "console_host": "host", "console_port": "port",
}  # fmt: skip


@dataclass(frozen=True)
class LaunchPlan:
    """Each program's parameters as text, and what all programs share."""

    programs: dict[str, dict[str, str]]
    namespace: str
    files: list[str]
    clock: dict[str, bool]


def plan_launch(given: Mapping[str, str]) -> LaunchPlan:
    """The plan for the user's launch arguments. Raises InputError before any process starts."""
    for name in given.keys() - ARGUMENTS.keys():
        # Other names belong to a launch file that includes ours.
        if meant := difflib.get_close_matches(name, ARGUMENTS, 1, 0.87):
            raise InputError(f"there is no argument {name}:=. Did you mean {meant[0]}:=?")
    agent = {name: value for name, value in given.items() if name in _AGENT_ARGUMENTS}
    files = [Path(given["params"]).expanduser()] if given.get("params") else []
    if files and not files[0].is_file():
        raise InputError(f"the parameter file {files[0]} does not exist")
    programs = {"agent": agent}
    if "map" in given:
        Settings.parse(agent)
    elif not files:
        # Any other argument, a misspelt `map` among them, shows that the user means a real flight.
        if others := [name for name in given if name not in _TOWN_ARGUMENTS]:
            raise InputError(
                f"{others[0]}:= is given but no map: add map:=PATH, or give no arguments to fly "
                "over the generated town"
            )
        agent["simulated"], programs["town_camera"] = "true", {}
    if parse_flag("console", given.get("console", "false")):
        known = {**given, **agent}
        programs["console"] = {
            own: known[name] for name, own in _CONSOLE_PARAMETERS.items() if name in known
        }
    clock = {name: parse_flag(name, given[name]) for name in given.keys() & {"use_sim_time"}}
    return LaunchPlan(programs, given.get("namespace", NAMESPACE), list(map(str, files)), clock)


def dds_environment(config_dir: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """The variable that selects our Fast DDS profile for large images.

    It is left out if the user has a profile, or ROS_LOCALHOST_ONLY, which a profile would override.
    """
    chosen = {
        "FASTRTPS_DEFAULT_PROFILES_FILE",
        "FASTDDS_DEFAULT_PROFILES_FILE",
    } & environment.keys()
    if chosen or environment.get("ROS_LOCALHOST_ONLY") == "1":
        return {}
    return {"FASTRTPS_DEFAULT_PROFILES_FILE": str(config_dir / "fastdds_shm.xml")}
