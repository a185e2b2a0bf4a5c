"""Prints the agent's table, and fails when a target is missed."""

from __future__ import annotations

import argparse
import gc
import itertools
import os
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from benchmarks.agent import flight
from benchmarks.agent.faults import faults
from benchmarks.agent.station import Station
from benchmarks.field import print_row
from benchmarks.orbit import MAP_ACCURACY_M, Orbit
from mopt_ros.core.polling import wait_until
from mopt_ros.nodes.launch_plan import dds_environment
from mopt_ros.ros.local_graph import keep_to_localhost, node_process


def main() -> int:
    """Camera, operator and agent share the first two cores."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", action="store_true", help="then fly for 30 minutes more")
    long = parser.parse_args().long
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    sys.setswitchinterval(0.001)
    keep_to_localhost()
    os.environ.update(dds_environment(Path(__file__).parents[2] / "config", os.environ))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        orbit = Orbit(folder)
        targets = orbit.targets
        single_m = flight.single_frame_errors_m(orbit, targets)
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(rclpy.shutdown)
        namespace = f"/mopt_bench_{os.getpid()}"
        settings = (
            f"map:={orbit.map_path}",
            f"map_accuracy_m:={MAP_ACCURACY_M}",
            f"log_dir:={folder}",
        )
        Path("out").mkdir(exist_ok=True)
        log = stack.enter_context(Path("out/bench-agent.log").open("w"))
        agent = stack.enter_context(node_process("agent", namespace, *settings, stderr=log))
        station = stack.enter_context(closing(Station(Node("station", namespace=namespace), orbit)))
        wait_until("the first match", lambda: station.state.camera_matched, 120)
        gc.freeze()
        checks = itertools.chain(
            flight.lap(station, orbit, targets, single_m),
            flight.clicks(station, orbit),
            faults(station, orbit),
            flight.long_flight(station, agent.pid) if long else (),
        )
        print_row(["check", "measured", "target", "met"], header=True)
        missed = 0
        for check in checks:
            print_row([*check[:3], "yes" if check.met else "NO"])
            missed += not check.met
        return int(missed > 0 or agent.poll() is not None)


if __name__ == "__main__":
    sys.exit(main())
