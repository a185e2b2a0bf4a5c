"""Runs nodes as child processes that talk only within this machine, for the demo and the tests."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

_MODULES = {
    "agent": "mopt_ros.nodes.agent",
    "console": "mopt_ros.nodes.console",
    "town_camera": "mopt_ros.sim.town.camera_node",
}


def keep_to_localhost() -> None:
    """Confine discovery for this process and its children. Call it before `rclpy.init`."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    # Each of these can name other machines.
    for name in (
        "ROS_STATIC_PEERS",
        "ROS_DISCOVERY_SERVER",
        "FASTRTPS_DEFAULT_PROFILES_FILE",
        "FASTDDS_DEFAULT_PROFILES_FILE",
        "CYCLONEDDS_URI",
    ):
        os.environ.pop(name, None)


@contextmanager
def node_process(
    program: str, namespace: str, *parameters: str, stderr: IO[str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs one of our nodes, with parameters like `map:=PATH`, until the block ends."""
    command = [sys.executable, "-m", _MODULES[program], "--ros-args"]
    command += ["-r", f"__ns:={namespace}", *(f for each in parameters for f in ("-p", each))]
    with subprocess.Popen(command, stderr=stderr) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(timeout=30)
            finally:
                process.kill()
