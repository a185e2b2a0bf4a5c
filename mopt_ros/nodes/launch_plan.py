"""Which nodes the launch file starts. Kept apart from it, so that tests need no `launch`."""

from __future__ import annotations

from collections.abc import Mapping

from mopt_ros.errors import InputError
from mopt_ros.nodes.settings import PARAMETERS, Settings

NAMESPACE = "/mopt"

ARGUMENTS = {name: value for name, value in PARAMETERS.items() if name != "simulated"}
"""Each launch argument's default and description."""

# These say how the models run, and so imply no real flight.
_TOWN_ARGUMENTS = ("bundle", "backend")


def plan_launch(given: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """The programs to start and their parameters, for the arguments that the user gave."""
    parameters = {name: value for name, value in given.items() if name in ARGUMENTS}
    if "map" in given:
        Settings.parse(parameters)  # refuses before any process starts
        return {"agent": parameters}
    # Any other argument, a misspelt `map` among them, shows that the user means a real flight.
    if others := [name for name in given if name not in _TOWN_ARGUMENTS]:
        raise InputError(
            f"{others[0]}:= is given but no map: add map:=PATH, or give no arguments to fly over "
            "the generated town"
        )
    return {"agent": {**parameters, "simulated": "true"}, "town_camera": {}}
