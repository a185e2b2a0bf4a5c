"""The console node's publishers and subscriptions."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from builtin_interfaces.msg import Time
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from std_msgs.msg import String

import mopt_ros.msg as msg
from mopt_ros.console.link import AgentStatus, ObjectReport, PreviewFrame
from mopt_ros.locate.prompt import Prompt
from mopt_ros.ros import qos
from mopt_ros.ros.messages import fix_from_message, prompt_message

if TYPE_CHECKING:
    from mopt_ros.console.server import Console


class RequestPublisher:
    """Publishes the operator's prompts, cancels and holds: the ROS `AgentLink`."""

    def __init__(self, node: Node) -> None:
        self._prompt = node.create_publisher(msg.Prompt, "prompt", qos.PROMPTS)
        self._cancel = node.create_publisher(String, "cancel", qos.PROMPTS)
        self._hold = node.create_publisher(Time, "hold", qos.PROMPTS)

    def prompt(self, object_id: str, stamp_ns: int, prompt: Prompt) -> None:
        """Ask about the frame with this stamp, in the camera's pixels."""
        self._prompt.publish(prompt_message(prompt, object_id, _time(stamp_ns)))

    def cancel(self, object_id: str) -> None:
        """Stop following an object."""
        self._cancel.publish(String(data=object_id))

    def hold(self, stamp_ns: int) -> None:
        """Keep a frame for later prompts."""
        self._hold.publish(_time(stamp_ns))


class AgentSubscriber:
    """Forwards the agent's topics to the console; previews only while someone watches."""

    def __init__(self, node: Node, console: Console) -> None:
        self._node, self._console = node, console
        self._preview_subscription: Any = None
        self._subscriptions = [
            node.create_subscription(msg.ObjectFix, "answer", self._on_answer, qos.ANSWERS),
            node.create_subscription(msg.AgentState, "state", self._on_state, qos.LATEST),
        ]
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._timer = node.create_timer(0.2, self._follow_viewers, clock=steady)

    def close(self) -> None:
        """Unsubscribes, so that nothing is handed to a server that has stopped."""
        self._node.destroy_timer(self._timer)
        for subscription in filter(None, [*self._subscriptions, self._preview_subscription]):
            self._node.destroy_subscription(subscription)

    def _follow_viewers(self) -> None:
        watched = self._console.previews.watched
        if watched and self._preview_subscription is None:
            subscribe = self._node.create_subscription
            self._preview_subscription = subscribe(
                msg.Preview, "preview", self._on_preview, qos.PREVIEW
            )
        elif not watched and self._preview_subscription is not None:
            self._node.destroy_subscription(self._preview_subscription)
            self._preview_subscription = None

    def _on_answer(self, message: msg.ObjectFix) -> None:
        self._console.call_soon(self._console.store.on_answer, _report(message))

    def _on_state(self, message: msg.AgentState) -> None:
        camera, heading = message.camera, message.heading_deg
        agent_status = AgentStatus(
            objects=tuple(map(_report, message.objects)),
            problems=tuple(message.problems),
            camera=None if math.isnan(camera.latitude) else (camera.latitude, camera.longitude),
            camera_matched=message.camera_matched,
            heading_deg=None if math.isnan(heading) else heading,
            footprint=tuple((corner.latitude, corner.longitude) for corner in message.footprint),
            simulated=message.simulated,
        )
        self._console.call_soon(self._console.store.on_agent_status, agent_status)

    def _on_preview(self, message: msg.Preview) -> None:
        stamp_ns, objects = _nanoseconds(message.header.stamp), tuple(map(_report, message.objects))
        preview = PreviewFrame(
            stamp_ns, message.width, message.height, bytes(message.jpeg), objects
        )
        self._console.call_soon(self._console.previews.add, preview)


def _report(message: msg.ObjectFix) -> ObjectReport:
    stamp_ns, fix = _nanoseconds(message.header.stamp), fix_from_message(message)
    return ObjectReport(message.id, stamp_ns, message.state, fix, message.text, message.simulated)


def _nanoseconds(stamp: Time) -> int:
    return int(stamp.sec * 10**9 + stamp.nanosec)


def _time(stamp_ns: int) -> Time:
    return Time(sec=stamp_ns // 10**9, nanosec=stamp_ns % 10**9)
