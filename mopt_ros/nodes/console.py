"""The console node: serves the operator's page, on the aircraft or the ground station."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.util import find_spec

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from mopt_ros.errors import InputError, MoptError
from mopt_ros.maps.satellite import SatelliteMap
from mopt_ros.nodes.console_link import AgentSubscriber, RequestPublisher
from mopt_ros.nodes.settings import NO_MAP, parse_flag
from mopt_ros.ros.process import run_node
from mopt_ros.ros.town_map import town_map

# No token among them: every node on the network can read a parameter.
_PARAMETERS = {
    "map": ("", "The agent's satellite map, a copy of it, or none"),
    "map_crs": ("", "As the agent's"),
    "map_bands": ("", "As the agent's"),
    "simulated": ("false", "Show the generated town's map"),
    "host": ("127.0.0.1", "The address to listen on; any but loopback needs a token"),
    "port": ("8080", "The port to listen on"),
}


def _declare_settings(node: Node) -> dict[str, str]:
    values = {}
    for name, (default, description) in _PARAMETERS.items():
        rules = ParameterDescriptor(description=description, read_only=True, dynamic_typing=True)
        values[name] = str(node.declare_parameter(name, default, rules).value).strip()
    if not (values["port"].isdecimal() and int(values["port"]) < 2**16):
        raise InputError(f"port must be a number up to 65535, not '{values['port']}'")
    if not values["host"]:
        raise InputError("host is empty: leave it out to serve this machine only")
    if bool(values["map"]) == parse_flag("simulated", values["simulated"]):
        raise InputError("give either the agent's map with map:=PATH, or simulated:=true")
    return values


@contextmanager
def _serve(node: Node) -> Iterator[None]:
    if find_spec("nicegui") is None:
        raise MoptError("the page needs NiceGUI: pip install nicegui")
    from mopt_ros.console.access import TOKEN_VARIABLE
    from mopt_ros.console.server import Console

    settings = _declare_settings(node)
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    with ExitStack() as stack:
        path = settings["map"] or stack.enter_context(town_map())
        satellite = None
        if path != NO_MAP:
            # It is only shown here. The agent judges its datum, by its own map_accuracy_m.
            satellite = SatelliteMap(
                path, settings["map_crs"], settings["map_bands"], accuracy_m=math.inf
            )
        console = Console(RequestPublisher(node), satellite)
        url = stack.enter_context(console.serving(settings["host"], int(settings["port"]), token))
        stack.enter_context(closing(AgentSubscriber(node, console)))
        node.get_logger().info(f"The console is at {url}")
        yield


def main() -> int:
    """Serve until interrupted."""
    return run_node("console", _serve)


if __name__ == "__main__":
    sys.exit(main())
