"""The real agent node in this process, and a second node that plays aircraft and operator."""

from collections import defaultdict
from functools import partial

import rclpy
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Point, PointStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu, NavSatFix
from std_msgs.msg import Float64, Header, String

from mopt_ros import msg
from mopt_ros.core.polling import wait_until
from mopt_ros.nodes.agent import AgentNode
from mopt_ros.ros import qos
from mopt_ros.ros.sensor_messages import (
    attitude_message,
    camera_message,
    jpeg_message,
    navsat_message,
)

SENSORS = {
    "image": Image,
    "image/compressed": CompressedImage,
    "camera_info": CameraInfo,
    "position": NavSatFix,
    "attitude": Imu,
    "height": Float64,
}
PROMPTS = {
    "prompt": msg.Prompt,
    "prompt/text": String,
    "prompt/click": PointStamped,
    "prompt/rqt_click": Point,
    "image_mouse_left": Point,
    "cancel": String,
    "hold": Time,
}


def stamp(time_s):
    return rclpy.time.Time(seconds=time_s).to_msg()


class Rig:
    def __init__(self, namespace, *parameters):
        arguments = ["--ros-args", *(part for each in parameters for part in ("-p", each))]
        rclpy.init(args=arguments, signal_handler_options=rclpy.SignalHandlerOptions.NO)
        self.agent, self.node = AgentNode("agent", namespace), Node("test", namespace=namespace)
        self.executor, self.received = SingleThreadedExecutor(), defaultdict(list)
        self.executor.add_node(self.agent)
        self.executor.add_node(self.node)
        self.agent.trigger_configure()
        assert self.agent.failure is None
        self.agent.trigger_activate()
        self.publishers = {
            topic: self.node.create_publisher(kind, topic, profile)
            for topics, profile in ((SENSORS, qos_profile_sensor_data), (PROMPTS, qos.PROMPTS))
            for topic, kind in topics.items()
        }
        self.answers = self.listen(msg.ObjectFix, "answer", qos.ANSWERS)
        self.fixes = self.listen(msg.ObjectFix, "object", qos.FIXES)
        self.states = self.listen(msg.AgentState, "state")
        self.listen(DiagnosticArray, "/diagnostics", 10)
        received = [one for topic, one in self.publishers.items() if topic in ("image", *PROMPTS)]
        self.wait(lambda: all(one.get_subscription_count() for one in received))

    def close(self):
        self.agent.on_cleanup(None)
        self.executor.shutdown()
        self.agent.destroy_node()
        self.node.destroy_node()
        rclpy.shutdown()

    def listen(self, kind, topic, profile=qos.LATEST):
        self.node.create_subscription(kind, topic, partial(self._receive, topic), profile)
        return self.received[topic]

    def _receive(self, topic, message):
        self.received[topic].append(message)

    def wait(self, condition, meanwhile=lambda: None):
        def spin(timeout_s):
            meanwhile()
            self.executor.spin_once(timeout_sec=timeout_s)

        return wait_until("the agent", condition, 60, idle=spin)

    def send(self, topic, message):
        self.publishers[topic].publish(message)
        for _ in range(4):
            self.executor.spin_once(timeout_sec=0.003)

    def show(self, frame, time_s, frame_id="eye", **replaced):
        header, telemetry = Header(stamp=stamp(time_s), frame_id=frame_id), frame.telemetry
        messages = {
            "camera_info": camera_message(frame.camera, header),
            "position": navsat_message(header, telemetry.lat, telemetry.lon),
            "attitude": attitude_message(
                header, telemetry.yaw_deg, telemetry.pitch_deg, telemetry.roll_deg
            ),
            "height": Float64(data=telemetry.height_m),
            "image/compressed": jpeg_message(frame.image, header),
        }
        for topic, message in {**messages, **replaced}.items():
            if message is not None:
                if hasattr(message, "header"):
                    message.header = header
                self.send(topic, message)

    def firsts(self):
        return [answer for answer in self.answers if answer.state == "first"]

    def ask(self, message=None, topic="prompt", **fields):
        before = len(self.firsts())
        self.send(topic, message or msg.Prompt(**fields))
        return self.wait(lambda: self.firsts()[before:])[0]

    def problem(self, words):
        """The next problem on `state` that has these words."""
        start = len(self.states)
        return self.wait(
            lambda: [one for state in self.states[start:] for one in state.problems if words in one]
        )[0]

    def diagnosis(self, part):
        name, received = (
            f"{self.agent.get_fully_qualified_name()}: {part}",
            self.received["/diagnostics"],
        )
        received.clear()
        return self.wait(
            lambda: [one for all_ in received for one in all_.status if one.name == name]
        )[0]
