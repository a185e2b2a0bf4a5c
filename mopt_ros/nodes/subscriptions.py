"""The agent's subscriptions. Callbacks only buffer a message or queue it, so none blocks."""

from __future__ import annotations

import importlib
import itertools
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, PointStamped
from rclpy.node import Node
from std_msgs.msg import Header, String

import mopt_ros.msg as msg
from mopt_ros.errors import InputError
from mopt_ros.live.prompt_worker import PromptRequest, PromptWorker
from mopt_ros.live.tracking_loop import TrackingLoop
from mopt_ros.locate.fix import Fix, Status
from mopt_ros.locate.locator import Locator
from mopt_ros.locate.prompt import MAX_TEXT_CHARACTERS
from mopt_ros.nodes.diagnostics import Diagnostics
from mopt_ros.nodes.publishers import Publishers
from mopt_ros.nodes.settings import Settings
from mopt_ros.ros import qos
from mopt_ros.ros.messages import MAX_ID_CHARACTERS, header_of, prompt_from_message, shown_size
from mopt_ros.ros.town_map import TOWN_FRAME_ID
from mopt_ros.sources.inputs import inputs_of
from mopt_ros.sources.sensor_buffer import SensorBuffer
from mopt_ros.sources.stream import seconds
from mopt_ros.track import State, Tracker, Update

INACTIVE = "the agent is not active: activate its lifecycle node"
_FOREIGN_CAMERA = (
    "frames from another camera are arriving, but the map is the generated town's: start the "
    "agent with map:=PATH"
)


class Subscriptions:
    """Connects `node`'s topics to the worker threads, until it is closed."""

    def __init__(self, node: Node, settings: Settings, locator: Locator) -> None:
        self._node, self._settings = node, settings
        self._numbers = itertools.count(1)
        self._sensors, self._tracker = SensorBuffer(settings), Tracker(locator)
        # Closed in reverse: inputs, then the threads, and last the publishers that they use.
        stack = self._stack = ExitStack()
        self._publishers = stack.enter_context(closing(Publishers(node, settings, self._tracker)))
        self._prompt_worker = PromptWorker(self._tracker, settings.max_objects)
        self._tracking = TrackingLoop(self._tracker, self._publishers, self._prompt_worker.is_busy)
        self._diagnostics = Diagnostics(
            node, locator, self._sensors, self._tracker, self._tracking, self._publishers
        )
        for part in (self._tracking, self._prompt_worker, self._diagnostics):
            stack.callback(part.close)
        self._subscribe_to_sensors()
        self._subscribe_to_prompts()

    @property
    def is_active(self) -> bool:
        """Whether frames and prompts are taken."""
        return self._diagnostics.is_active

    @is_active.setter
    def is_active(self, active: bool) -> None:
        self._diagnostics.is_active = active

    def close(self) -> None:
        """Answers the prompts that still wait, and gives the answers time to arrive."""
        self._stack.close()

    def _subscribe_to_sensors(self) -> None:
        for source in inputs_of(self._settings):
            package, _, name = source.type.split("/")
            try:
                message_type = getattr(importlib.import_module(f"{package}.msg"), name)
            except (ImportError, AttributeError):
                self._diagnostics.add_missing_type(source)
                continue
            profile = qos.IMAGES if source.role == "image" else qos.TELEMETRY
            topic = self._subscribe(
                message_type, source.topic, partial(self._on_input, source.name), profile
            )
            self._diagnostics.add_input(source, topic)
            if source.role == "image":
                self._subscribe(Point, f"{topic}_mouse_left", self._on_rqt_click, qos.PROMPTS)

    def _subscribe_to_prompts(self) -> None:
        for message_type, topic, callback in (
            (msg.Prompt, "prompt", self.submit),
            (String, "prompt/text", self._on_text),
            (PointStamped, "prompt/click", self._on_click),
            (Point, "prompt/rqt_click", self._on_rqt_click),
            (Point, "overlay/compressed_mouse_left", self._on_rqt_click),
            (String, "cancel", self._on_cancel),
            (Time, "hold", lambda stamp: self._sensors.hold(seconds(stamp))),
        ):
            self._diagnostics.add_reliable_topic(
                self._subscribe(message_type, topic, callback, qos.PROMPTS)
            )

    def _subscribe(
        self, message_type: Any, topic: str, callback: Callable[[Any], None], profile: Any
    ) -> str:
        subscription = self._node.create_subscription(message_type, topic, callback, profile)
        self._stack.callback(self._node.destroy_subscription, subscription)
        return str(subscription.topic_name)

    def _on_input(self, name: str, message: Any) -> None:
        if not self.is_active:
            return
        capture = self._sensors.add(name, message, self._node.get_clock().now().nanoseconds / 1e9)
        if capture and (capture.header.frame_id == TOWN_FRAME_ID or not self._settings.simulated):
            self._tracking.offer(capture)

    def _on_text(self, message: String) -> None:
        self.submit(msg.Prompt(text=message.data))

    def _on_click(self, message: PointStamped) -> None:
        point = [message.point.x, message.point.y]
        self.submit(msg.Prompt(point=point, stamp=message.header.stamp))

    def _on_rqt_click(self, message: Point) -> None:
        self.submit(msg.Prompt(point=[message.x, message.y]))

    def _on_cancel(self, message: String) -> None:
        try:
            self._publishers.publish(self._prompt_worker.cancel(message.data))
        except InputError as error:
            self._node.get_logger().warning(f"Cannot cancel: {error}"[:300])

    def submit(
        self, message: msg.Prompt, reply: Callable[[msg.ObjectFix], None] | None = None
    ) -> None:
        """Queues a prompt. With `reply`, the answer goes there alone, and nothing is tracked."""
        name = message.id[:MAX_ID_CHARACTERS] or self._new_id()
        now, stamp_s = self._node.get_clock().now(), seconds(message.stamp)
        header, now_s = Header(stamp=now.to_msg()), now.nanoseconds / 1e9

        def on_update(update: Update) -> None:
            if update.fix.status is Status.AMBIGUOUS:
                self._sensors.hold(seconds(header.stamp))  # The operator may choose another.
            if reply:
                reply(self._publishers.record(update, header, followed=False))
            else:
                self._publishers.publish([update], header)

        try:
            if not self.is_active:
                raise InputError(INACTIVE)
            capture = self._sensors.capture(stamp_s)
            header = header_of(capture)
            if not stamp_s:
                self._sensors.check_alive(now_s)
            # Any kept frame counts: the operator may have been looking at the other camera.
            if self._settings.simulated and self._sensors.frame_ids() != {TOWN_FRAME_ID}:
                raise InputError(_FOREIGN_CAMERA)
            prompt, size = prompt_from_message(message), shown_size(message)
            self._prompt_worker.submit(
                PromptRequest(
                    name, prompt, capture, on_update, size, follow=reply is None,
                    frame_age_s=now_s - capture.first_arrival_s, is_stamped=bool(stamp_s),
                )
            )  # fmt: skip
        except InputError as error:
            text = message.text[:MAX_TEXT_CHARACTERS]
            on_update(Update(name, State.FIRST, Fix.refused(str(error)), text))

    def _new_id(self) -> str:
        """The next `prompt-N` that no tracked object has."""
        names = (f"prompt-{number}" for number in self._numbers)
        return next(name for name in names if name not in self._tracker.ids())
