"""`make demo`: prompts the agent about the generated town over DDS, and checks the answers."""

from __future__ import annotations

import argparse
import math
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import rclpy
from builtin_interfaces.msg import Time
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import TimeReference

import mopt_ros.msg as msg
from mopt_ros.core.polling import wait_until
from mopt_ros.errors import MoptError
from mopt_ros.files.images import write_image
from mopt_ros.files.overlay import draw_overlay
from mopt_ros.geometry.local_frame import distance_m
from mopt_ros.locate.frame import Frame
from mopt_ros.maps.satellite import SatelliteMap
from mopt_ros.ros import qos
from mopt_ros.ros.local_graph import keep_to_localhost, node_process
from mopt_ros.ros.messages import fix_from_message, prompt_message
from mopt_ros.ros.town_map import town_map
from mopt_ros.sim.town import Flight, Renderer, demo_town
from mopt_ros.sim.town.demo_prompts import DemoPrompt, choose_prompts
from mopt_ros.sources.stream import seconds

MAX_ERROR_M = 5.0
"""Telemetry alone puts the click about twice this far off."""

_FLIGHT_TIME_S = 3.0  # of the prompted frame: late enough for the nodes to have found each other
_TIMEOUT_S = 300.0


class Operator:
    """A scripted operator: starts the nodes, sends prompts and collects the answers."""

    def __init__(self, node: Node, processes: ExitStack) -> None:
        self._node, self._processes = node, processes
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._fixes: dict[str, msg.ObjectFix] = {}
        self._frames: list[TimeReference] = []
        self._prompts = node.create_publisher(msg.Prompt, "prompt", qos.PROMPTS)
        node.create_subscription(
            msg.ObjectFix, "answer", lambda fix: self._fixes.setdefault(fix.id, fix), qos.ANSWERS
        )
        node.create_subscription(TimeReference, "flight_time", self._frames.append, 100)

    def take_off(self) -> TimeReference:
        """Start the nodes, and give the frame to prompt: the same one on every machine."""
        self._start("agent", "simulated:=true", "keep_frames_s:=60")
        self._wait("the agent", self._prompts.get_subscription_count)
        self._start("town_camera")

        def late() -> list[TimeReference]:
            return [frame for frame in self._frames if seconds(frame.time_ref) >= _FLIGHT_TIME_S]

        # Once the next frame is announced, the agent has had this one for a while.
        self._wait("the camera", lambda: len(late()) > 1)
        return late()[0]

    def ask(self, case: DemoPrompt, stamp: Time) -> msg.ObjectFix:
        """Send a prompt about the frame with this stamp, and wait for its first answer."""
        self._prompts.publish(prompt_message(case.prompt, case.id, stamp))
        self._wait(f"the answer to the {case.id}", lambda: case.id in self._fixes)
        return self._fixes[case.id]

    def _start(self, program: str, *parameters: str) -> None:
        process = node_process(program, self._node.get_namespace(), *parameters)
        self._running[f"the node {program}"] = self._processes.enter_context(process)

    def _wait(self, what: str, condition: Callable[[], object]) -> None:
        wait_until(what, condition, _TIMEOUT_S, processes=self._running, idle=self._spin)

    def _spin(self, timeout_s: float) -> None:
        rclpy.spin_once(self._node, timeout_sec=timeout_s)


def judge(case: DemoPrompt, fix: msg.ObjectFix) -> tuple[bool, str]:
    """Whether the fix is right, and its row of the table."""
    place = fix.position
    error_m = math.nan
    if fix.status != msg.ObjectFix.NONE:
        error_m = distance_m(place.latitude, place.longitude, case.lat, case.lon)
    right = (
        fix.status == msg.ObjectFix.MATCHED
        and fix.simulated
        and error_m <= min(MAX_ERROR_M, place.radius95_m)
    )
    return right, (
        f"{case.id:<5} {case.about:<20} {fix.status:<9} "
        f"{place.latitude:.6f}, {place.longitude:.6f}  radius {place.radius95_m:4.1f} m  "
        f"error {error_m:4.1f} m  {'ok' if right else 'WRONG'}  {fix.reason}"
    ).rstrip()


def run_demo(picture: Path) -> bool:
    """Runs the demo, saves its picture, and returns whether every fix is right."""
    with ExitStack() as stack:
        keep_to_localhost()
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(rclpy.shutdown)
        # A namespace of its own leaves an agent that is already running undisturbed.
        operator = Operator(Node("demo", namespace=f"/mopt_demo_{os.getpid()}"), stack)
        frame = operator.take_off()
        flight = Flight(town := demo_town())
        view = Renderer(town).render(flight.camera, flight.pose(seconds(frame.time_ref)))
        answers = [
            (one, operator.ask(one, frame.header.stamp)) for one in choose_prompts(town, view)
        ]
    verdicts = [judge(case, fix) for case, fix in answers]
    print("\nSimulated fixes, against the generated town's truth:")
    print(*(row for _, row in verdicts), sep="\n")
    with town_map() as path:
        rendered, satellite_map = Frame(view.image, flight.camera), SatelliteMap(path)
        drawn = [
            draw_overlay(rendered, one.prompt, fix_from_message(fix), satellite_map)
            for one, fix in answers
        ]
    write_image(picture, np.vstack(drawn))
    print(f"Saved {picture}")
    return all(right for right, _ in verdicts)


def main() -> int:
    """Exit with 0 only if every fix is right."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path, help="where to save the answers, drawn")
    try:
        return 0 if run_demo(parser.parse_args().picture) else 1
    except MoptError as error:
        print(f"demo: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
