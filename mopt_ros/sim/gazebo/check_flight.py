"""`make sim`: flies the agent over the generated town in Gazebo, and checks its answers."""

from __future__ import annotations

import argparse
import itertools
import math
import os
import signal
import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import String

import mopt_ros.msg as msg
from mopt_ros.core.arrays import Array, Image
from mopt_ros.errors import MoptError
from mopt_ros.files.images import write_image
from mopt_ros.geometry.local_frame import distance_m
from mopt_ros.ros import qos
from mopt_ros.ros.local_graph import node_process
from mopt_ros.ros.messages import prompt_message
from mopt_ros.sim.gazebo import verdict
from mopt_ros.sim.gazebo.bridge_node import Bridge
from mopt_ros.sim.gazebo.drone import Drone
from mopt_ros.sim.gazebo.prompts import SurveyedPrompt, sample_prompts
from mopt_ros.sim.gazebo.route import Route
from mopt_ros.sim.gazebo.server import Message, pixels, running, stamp_of
from mopt_ros.sim.gazebo.survey import LABELS_TOPIC, choose_targets, measure_places, write_skins
from mopt_ros.sim.gazebo.world import World, agent_arguments
from mopt_ros.sim.local_dds import CONFIG_DIR, use_local_shared_memory
from mopt_ros.sim.town import DEMO_SEED, Town
from mopt_ros.sources.images import decode_image
from mopt_ros.sources.stream import seconds

_PITCHES_DEG = {"down": -90.0, "slanted": -45.0}
_ALTITUDE_M = 500.0
# Rendering is the cost, so the camera takes few frames. There is a stop on each leg of the route.
_RATE_HZ = 0.1
_STOPS_S = (10, 30, 60, 80)
_OVERRUN_S = 0.1  # past a frame, for telemetry on both sides of it
_PROMPTS_OF_A_KIND = 2


class GazeboFlight:
    """One flight: Gazebo, the bridge and an agent. The world pauses during prompts."""

    def __init__(self, folder: Path, gazebo: Path | None, stack: ExitStack) -> None:
        namespace = f"/mopt_sim_{os.getpid()}_{folder.name}"
        self._node = node = Node("flight", namespace=namespace)
        stack.callback(node.destroy_node)
        self._fixes: dict[str, msg.ObjectFix] = {}
        self._ids = map(str, itertools.count(1))
        self._prompts = node.create_publisher(msg.Prompt, "prompt", qos.PROMPTS)
        self._cancel = node.create_publisher(String, "cancel", qos.PROMPTS)
        node.create_subscription(
            msg.ObjectFix, "answer", lambda fix: self._fixes.update({fix.id: fix}), qos.ANSWERS
        )
        self._states: list[msg.AgentState] = []
        node.create_subscription(msg.AgentState, "state", self._states.append, qos.LATEST)
        arguments = agent_arguments(folder) | {"log_dir": str(folder / "flights")}
        parameters = (f"{name}:={value}" for name, value in arguments.items())
        self._log = folder / "agent.log"
        log = stack.enter_context(self._log.open("w"))
        self._agent = stack.enter_context(node_process("agent", namespace, *parameters, stderr=log))
        self._server = stack.enter_context(running(folder, gazebo))
        self._labels: list[Message] = []
        self._server.listen(LABELS_TOPIC, self._labels.append)
        self._bridge = Bridge(node, self._server, CONFIG_DIR / "gazebo_bridge.yaml")

    def take_off(self) -> None:
        """Waits until all topics are connected, and starts the flight."""
        self._wait("the agent", lambda: self._states and self._prompts.get_subscription_count())
        self._wait("the agent's inputs", self._bridge.has_subscribers)
        self._server.start_flight()

    def stop_at(self, time_s: int) -> tuple[Image, Array]:
        """Flies on to a frame, and gives its picture and its labels."""
        self._server.run_to(time_s + _OVERRUN_S)
        self._wait("a frame", lambda: self._has_sent(time_s, "image", "camera_info"))
        self._wait("its labels", lambda: self._labels and stamp_of(self._labels[-1]) >= time_s)
        self._wait("telemetry", lambda: self._has_sent(time_s + _OVERRUN_S, "position", "attitude"))
        # Topics overtake each other. Two more of its reports give the agent time to read them all.
        reports = len(self._states) + 2
        self._wait("the agent", lambda: len(self._states) >= reports)
        return decode_image(self._bridge.latest["image"]), pixels(self._labels[-1])[..., 0]

    def ask(self, surveyed: SurveyedPrompt, truth: tuple[float, float]) -> verdict.ScoredFix:
        """Prompts the agent about the latest frame, and measures its answer from `truth`."""
        name, stamp = next(self._ids), self._bridge.latest["image"].header.stamp
        self._prompts.publish(prompt_message(surveyed.prompt, name, stamp))
        self._wait(f"the answer about {surveyed.about}", lambda: name in self._fixes)
        self._cancel.publish(String(data=name))
        fix, drone = self._fixes[name], self._bridge.latest["position"]
        place = fix.position
        error_m = math.inf
        if fix.status != msg.ObjectFix.NONE:
            error_m = distance_m(place.latitude, place.longitude, *truth)
        range_m = distance_m(drone.latitude, drone.longitude, *truth)
        return verdict.ScoredFix(
            fix.status, fix.reason, error_m, place.radius95_m, fix.disagreement_m, range_m
        )

    def _has_sent(self, time_s: float, *topics: str) -> bool:
        sent = (self._bridge.latest.get(topic) for topic in topics)
        return all(each and seconds(each.header.stamp) > time_s - 1e-3 for each in sent)

    def _wait(self, what: str, condition: Callable[[], object]) -> None:
        def spin_and_check() -> object:
            rclpy.spin_once(self._node, timeout_sec=0)
            return condition()

        self._server.wait(what, spin_and_check, {f"the agent (see {self._log})": self._agent})


def fly(
    stops_s: Sequence[int], output: Path, gazebo: Path | None, seed: int
) -> Generator[verdict.Result, None, None]:
    """One flight for each pitch of the camera. Saves the worlds, and each prompted frame."""
    town = Town.generate(DEMO_SEED)
    targets = choose_targets(town)
    world = World(town, Route.around(town.frame), altitude_m=_ALTITUDE_M)
    places = measure_places(world, targets, output / "survey", gazebo)
    for name, pitch_deg in _PITCHES_DEG.items():
        drone = Drone(pitch_deg, rate_hz=_RATE_HZ, compass_error_deg=verdict.COMPASS_ERROR_DEG)
        skins = partial(write_skins, targets=targets, drone=drone)
        replace(world, drone=drone).write(output / name, skins)
        with ExitStack() as stack:
            flight = GazeboFlight(output / name, gazebo, stack)
            flight.take_off()
            for time_s in stops_s:
                image, labels = flight.stop_at(time_s)
                rng, results = np.random.default_rng([seed, time_s]), []
                for surveyed in sample_prompts(labels, targets, _PROMPTS_OF_A_KIND, rng):
                    answer = flight.ask(surveyed, places[surveyed.label])
                    results.append(verdict.Result(name, time_s, surveyed, answer))
                    yield results[-1]
                write_image(output / f"{name}_{time_s}s.png", verdict.annotated(image, results))


def _isolate() -> None:
    """Keeps to this machine, and away from the /clock of any ROS system that runs on it."""
    use_local_shared_memory()
    usual = os.environ.get("ROS_DOMAIN_ID") or "0"
    domains = [str(domain) for domain in range(1, 101) if str(domain) != usual]
    os.environ["ROS_DOMAIN_ID"] = domains[os.getpid() % len(domains)]


def main() -> int:
    """Exit with 0 only if every check passes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="a folder for the worlds and the frames")
    parser.add_argument("--gazebo", type=Path, help="a conda environment that has Gazebo")
    parser.add_argument("--short", action="store_true", help="stop once in each flight")
    parser.add_argument("--seed", type=int, default=0, help="for the choice of objects")
    options = parser.parse_args()
    stops_s, results = _STOPS_S[:1] if options.short else _STOPS_S, []
    # Gazebo has a session of its own, so only an orderly end takes it along.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    _isolate()
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    print("Simulated fixes, against Gazebo's own sensors:", verdict.HEADER, sep="\n", flush=True)
    try:
        with closing(fly(stops_s, options.output, options.gazebo, options.seed)) as flights:
            for result in flights:
                print(result.row(), flush=True)
                results.append(result)
    except MoptError as error:
        print(f"sim: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        rclpy.shutdown()
    checks = verdict.checks(results)
    print("", *(f"{'ok    ' if passed else 'FAILED'} {text}" for passed, text in checks), sep="\n")
    print(f"Saved the frames in {options.output}")
    return 0 if all(passed for passed, _ in checks) else 1


if __name__ == "__main__":
    sys.exit(main())
