"""The benchmark's node, which stands in for the aircraft and the operator."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import mopt_ros.msg as msg
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, Image, Imu, NavSatFix
from std_msgs.msg import Float64, Header, String

from benchmarks.orbit import RATE_HZ, Orbit
from mopt_ros.core.polling import wait_until
from mopt_ros.locate.prompt import Prompt
from mopt_ros.ros import qos
from mopt_ros.ros.messages import prompt_message
from mopt_ros.ros.sensor_messages import attitude_message, camera_message, navsat_message
from mopt_ros.sources.stream import seconds

Messages = dict[str, Any]
_SENSORS = {
    "camera_info": CameraInfo, "position": NavSatFix, "attitude": Imu, "height": Float64,
    "image": Image,
}  # fmt: skip


class Station:
    """Publishes raw frames at RATE_HZ, sends prompts, and records the agent's messages."""

    def __init__(self, node: Node, orbit: Orbit) -> None:
        self.inject: Callable[[Messages], object] = lambda _: None
        """Changes or removes a frame's messages, by topic, before they are sent."""
        self.clock_offset_s = 0.0
        self.sent: deque[tuple[int, Any]] = deque(maxlen=20_000)
        """Each frame's index and stamp."""
        self.fixes: deque[tuple[float, str, float, str]] = deque(maxlen=100_000)
        """Each message on `object`: its arrival, id, stamp and state."""
        self.answers: list[tuple[float, msg.ObjectFix]] = []
        self.state = msg.AgentState()
        self._orbit, self._closing = orbit, False
        self._sensors = {
            topic: node.create_publisher(kind, topic, qos_profile_sensor_data)
            for topic, kind in _SENSORS.items()
        }
        self.prompts = node.create_publisher(msg.Prompt, "prompt", qos.PROMPTS)
        self._cancel = node.create_publisher(String, "cancel", qos.PROMPTS)
        node.create_subscription(msg.ObjectFix, "object", self._on_fix, qos.FIXES)
        node.create_subscription(msg.ObjectFix, "answer", self._on_answer, qos.ANSWERS)
        node.create_subscription(msg.AgentState, "state", self._on_state, qos.LATEST)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        self._threads = [threading.Thread(target=work) for work in (self._listen, self._fly)]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        """Stops both threads."""
        self._closing = True
        for thread in self._threads:
            thread.join()

    def send(self, name: str, prompt: Prompt, stamp: Any = None) -> None:
        """Publishes a prompt about the frame with this stamp, or else the newest."""
        self.prompts.publish(prompt_message(prompt, name, stamp))

    def ask(self, name: str, prompt: Prompt, stamp: Any = None) -> tuple[msg.ObjectFix, float]:
        """Sends a prompt, and gives its first answer and the seconds that it took."""
        before, started = len(self.answers), time.time()
        self.send(name, prompt, stamp)
        arrival, fix = wait_until(
            f"the answer to {name}",
            lambda: [
                one for one in self.answers[before:] if (one[1].id, one[1].state) == (name, "first")
            ],
            30,
        )[0]
        return fix, arrival - started

    def cancel(self, name: str) -> None:
        """Stops the tracking of an object."""
        self._cancel.publish(String(data=name))

    def _on_fix(self, fix: msg.ObjectFix) -> None:
        self.fixes.append((time.time(), fix.id, seconds(fix.header.stamp), fix.state))

    def _on_answer(self, fix: msg.ObjectFix) -> None:
        self.answers.append((time.time(), fix))

    def _on_state(self, state: msg.AgentState) -> None:
        self.state = state

    def _listen(self) -> None:
        while not self._closing:
            self._executor.spin_once(timeout_sec=0.2)

    def _fly(self) -> None:
        index, due = 0, time.monotonic()
        while not self._closing:
            messages = self._messages(index)
            time.sleep(max(0, due - time.monotonic()))
            stamp = Time(seconds=time.time() + self.clock_offset_s).to_msg()
            self.inject(messages)
            for topic, message in messages.items():
                if hasattr(message, "header"):
                    message.header = Header(stamp=stamp, frame_id="camera")
                self._sensors[topic].publish(message)
            self.sent.append((index, stamp))
            index, due = index + 1, max(due + 1 / RATE_HZ, time.monotonic() - 0.1)

    def _messages(self, index: int) -> Messages:
        camera, telemetry = self._orbit.camera, self._orbit.telemetry(index)
        image = Image(
            encoding="rgb8", width=camera.width, height=camera.height, step=3 * camera.width
        )
        image.data.frombytes(self._orbit.images[index % self._orbit.lap].data.cast("B"))
        angles = (telemetry.yaw_deg or 0, telemetry.pitch_deg or 0, telemetry.roll_deg or 0)
        return {
            "camera_info": camera_message(camera, Header()),
            "position": navsat_message(Header(), telemetry.lat, telemetry.lon),
            "attitude": attitude_message(Header(), *angles),
            "height": Float64(data=telemetry.height_m),
            "image": image,
        }
