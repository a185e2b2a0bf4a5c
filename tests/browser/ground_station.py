"""The agent and the console as processes, and a camera whose frames' truth is known."""

import itertools
import os
import signal
import socket
import threading
import uuid
from contextlib import ExitStack, contextmanager
from unittest import mock

import mopt_ros.msg as msg
import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from std_msgs.msg import Float64, Header

from mopt_ros.console.access import TOKEN_VARIABLE
from mopt_ros.core.polling import wait_until
from mopt_ros.ros import qos, sensor_messages
from mopt_ros.ros.local_graph import node_process
from mopt_ros.ros.town_map import TOWN_FRAME_ID, town_map
from mopt_ros.sim.local_dds import use_local_shared_memory
from mopt_ros.sim.town import Flight, Renderer, demo_town


def nanoseconds(stamp):
    return stamp.sec * 10**9 + stamp.nanosec


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def paused(process):
    """Silent, with its connections open, as when the radio link drops."""
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


class Camera:
    """Flies to and fro over one stretch, so that a slow machine sees what a fast one does."""

    def __init__(self, node, town):
        self.is_on, self.in_fog, self.views, self._node = True, False, {}, node
        flight, renderer = Flight(town), Renderer(town)
        shots = [self._shoot(flight, renderer, time_s) for time_s in (2.5, 3, 3.5)]
        self._shots = itertools.cycle([*shots, shots[1]])
        self._publishers = {
            topic: node.create_publisher(type(message), topic, 2)
            for topic, message in shots[0][1].items()
        }
        node.create_timer(0.5, self._publish)

    @staticmethod
    def _shoot(flight, renderer, time_s):
        view, telemetry = (
            renderer.render(flight.camera, flight.pose(time_s)),
            flight.telemetry(time_s),
        )
        angles = telemetry.yaw_deg, telemetry.pitch_deg, telemetry.roll_deg
        return view, {
            "camera_info": sensor_messages.camera_message(flight.camera, Header()),
            "position": sensor_messages.navsat_message(Header(), telemetry.lat, telemetry.lon),
            "attitude": sensor_messages.attitude_message(Header(), *angles),
            "height": Float64(data=telemetry.height_m),
            "image/compressed": sensor_messages.jpeg_message(view.image, Header()),
        }

    def _publish(self):
        header = Header(stamp=self._node.get_clock().now().to_msg(), frame_id=TOWN_FRAME_ID)
        self.views[nanoseconds(header.stamp)], messages = next(self._shots)
        if self.in_fog:
            fog = sensor_messages.jpeg_message(np.full((720, 1280, 3), 200, np.uint8), header)
            messages = messages | {"image/compressed": fog}
        for topic, message in messages.items():
            if topic != "height":
                message.header = header
            if self.is_on:
                self._publishers[topic].publish(message)


class GroundStation:
    def __init__(self, stack, log_dir):
        # With Fast DDS's defaults, a node that was `paused` may get no more frames.
        stack.enter_context(mock.patch.dict(os.environ))
        use_local_shared_memory()
        self.namespace, self.port = f"/test_{uuid.uuid4().hex}", free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._map = stack.enter_context(town_map())
        self._console = stack.enter_context(ExitStack())
        agent = node_process("agent", self.namespace, "simulated:=true", f"log_dir:={log_dir}")
        self.agent = stack.enter_context(agent)
        self.start_console()

        context = rclpy.Context()
        rclpy.init(args=[], context=context)
        stack.callback(context.shutdown)
        node = Node("witness", namespace=self.namespace, context=context)
        self.town, self.prompts = demo_town(), []
        self.camera = Camera(node, self.town)
        node.create_subscription(msg.Prompt, "prompt", self.prompts.append, qos.PROMPTS)
        executor, done = SingleThreadedExecutor(context=context), threading.Event()
        executor.add_node(node)

        def spin():
            while not done.is_set():
                executor.spin_once(timeout_sec=0.1)

        (thread := threading.Thread(target=spin)).start()
        stack.callback(thread.join)
        stack.callback(done.set)
        self.wait(lambda: node.count_subscribers("prompt") == 2)

    def start_console(self, token="", map_path=None):
        self.stop_console()
        parameters = f"map:={map_path or self._map}", f"port:={self.port}"
        with mock.patch.dict(os.environ, {TOKEN_VARIABLE: token}):
            process = node_process("console", self.namespace, *parameters)
            self.console, self.token = self._console.enter_context(process), token
        self.wait(self._listening)

    def stop_console(self):
        self._console.close()

    def wait(self, condition):
        processes = {"the agent": self.agent, "the console": self.console}
        return wait_until("the nodes", condition, 120, processes=processes)

    def truth(self, stamp_ns, pixel):
        """The latitude and longitude that a frame really shows at a pixel."""
        point_m = self.camera.views[stamp_ns].points_m(np.array([pixel]))[0]
        return self.town.frame.to_geodetic(point_m).tolist()

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
