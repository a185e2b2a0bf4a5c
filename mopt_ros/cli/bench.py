"""`mopt bench`."""

from __future__ import annotations

import argparse
import re
from typing import Any

from mopt_ros.cli.options import add_model_options
from mopt_ros.errors import InputError

_SIDES_PX = range(240, 8193)


def add_commands(commands: Any) -> None:
    """Adds the subcommand to argparse's subparsers."""
    summary = "time each stage of a fix on this computer"
    bench = commands.add_parser("bench", help=summary, description=summary)
    bench.set_defaults(run=_bench)
    bench.add_argument("--size", default="1280x720", metavar="WxH", help="of the frames (1280x720)")
    add_model_options(bench)


def _bench(options: argparse.Namespace) -> None:
    from mopt_ros.engines import Engines, find_bundle
    from mopt_ros.geometry.camera import Camera
    from mopt_ros.sim.town.stage_times import time_stages

    size = re.fullmatch(r"(\d+)\s*[xX,]\s*(\d+)", options.size)
    if not size or any(int(side) not in _SIDES_PX for side in size.groups()):
        raise InputError(
            f"--size is like 1280x720, with sides of {_SIDES_PX[0]} to {_SIDES_PX[-1]} pixels, "
            f"not '{options.size}'"
        )
    engines = Engines(find_bundle(options.bundle), options.backend)
    for stage, seconds in time_stages(engines, Camera.from_hfov(int(size[1]), int(size[2]), 70)):
        print(f"{stage:<40}{1000 * seconds:9.1f} ms", flush=True)
    print(engines.report)
