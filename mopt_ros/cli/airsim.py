"""`mopt airsim-map`."""

from __future__ import annotations

import argparse
from contextlib import closing
from pathlib import Path
from typing import Any

from mopt_ros.errors import InputError


def add_commands(commands: Any) -> None:
    """Adds the subcommand to argparse's subparsers."""
    summary = "photograph a running AirSim world into a map"
    command = commands.add_parser("airsim-map", help=summary, description=summary)
    command.set_defaults(run=_photograph)
    add = command.add_argument
    add("-o", "--output", type=Path, required=True, metavar="MAP.tif")
    add("--size", type=float, default=600.0, metavar="M", help="the square's side (600)")
    add("--resolution", type=float, default=0.25, metavar="M", help="of one pixel (0.25)")
    add("--height", type=float, default=500.0, metavar="M", help="lower it if there is haze (500)")
    add("--vehicle", default="drone", metavar="NAME", help="as in settings.json (drone)")
    add("--camera", default="camera", metavar="NAME", help="as in settings.json (camera)")
    add("--host", default="127.0.0.1", help="where AirSim runs (this machine)")
    add("--port", type=int, default=41451, help="its ApiServerPort (41451)")


def _photograph(options: argparse.Namespace) -> int:
    from mopt_ros.core.atomic import replacing

    try:
        from mopt_ros.sim.airsim.client import AirSimCamera
        from mopt_ros.sim.airsim.mapping import write_airsim_map
    except ImportError as error:
        raise InputError(f"this needs {error.name}: install mopt_ros[airsim]") from error

    camera = AirSimCamera(options.host, options.port, options.vehicle, options.camera)
    with closing(camera), replacing(options.output) as partial:
        write_airsim_map(camera, partial, options.size, options.resolution, options.height)
    return 0
