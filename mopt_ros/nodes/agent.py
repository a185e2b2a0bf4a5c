"""The agent node: frames, telemetry and prompts in, fixes out."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from geometry_msgs.msg import Point, PointStamped
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu, NavSatFix
from std_msgs.msg import Float64, Header, String

import mopt_ros.msg as msg
from mopt_ros.errors import InputError
from mopt_ros.files.overlay import draw_overlay
from mopt_ros.geometry.terrain import Datum
from mopt_ros.locate.fix import Fix
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.locator import Locator
from mopt_ros.nodes import qos
from mopt_ros.nodes.answers import fix_message, position_as_navsat, prompt_from_message
from mopt_ros.nodes.demo_town import TOWN_FRAME_ID, town_map
from mopt_ros.nodes.images import jpeg_message
from mopt_ros.nodes.process import run_node
from mopt_ros.nodes.recorder import Recorder, Sample, seconds
from mopt_ros.nodes.settings import PARAMETERS, Settings
from mopt_ros.nodes.worker import Job, Worker


class Agent:
    """The agent's topics on `node`. Every prompt gets exactly one message on `object`."""

    def __init__(self, node: Node, settings: Settings, locator: Locator) -> None:
        self._node, self._settings, self._locator = node, settings, locator
        self._recorder = Recorder(
            settings.keep_frames_s, settings.telemetry_timeout_s, Datum.named(settings.dem_datum)
        )
        self._worker = Worker(locator.locate, self._deliver)
        self._numbers = itertools.count(1)

        self._object = node.create_publisher(msg.ObjectFix, "object", qos.ANSWERS)
        self._object_navsat = node.create_publisher(NavSatFix, "object/navsat", qos.LATEST)
        self._camera_navsat = node.create_publisher(NavSatFix, "camera/navsat", qos.LATEST)
        self._overlay = node.create_publisher(CompressedImage, "overlay/compressed", qos.LATEST)

        node.create_subscription(Image, "image", self._on_image, qos.IMAGES)
        node.create_subscription(CompressedImage, "image/compressed", self._on_image, qos.IMAGES)
        for kind, topic in (
            (CameraInfo, "camera_info"),
            (NavSatFix, "position"),
            (Imu, "attitude"),
            (Float64, "height"),
        ):
            node.create_subscription(kind, topic, partial(self._on_sample, topic), qos.TELEMETRY)
        node.create_subscription(msg.Prompt, "prompt", self._on_prompt, qos.PROMPTS)
        node.create_subscription(String, "prompt/text", self._on_text, qos.PROMPTS)
        node.create_subscription(PointStamped, "prompt/click", self._on_click, qos.PROMPTS)
        node.create_subscription(Point, "prompt/rqt_click", self._on_rqt_click, qos.PROMPTS)

    def close(self) -> None:
        """Answer the prompts that still wait, and give the answers time to arrive."""
        self._worker.close()
        self._object.wait_for_all_acked(Duration(seconds=1))

    def _on_image(self, message: Image | CompressedImage) -> None:
        self._recorder.add_frame(self._arrived(message))

    def _on_sample(self, topic: str, message: Any) -> None:
        self._recorder.add(topic, self._arrived(message))

    def _arrived(self, message: Any) -> Sample:
        return Sample(message, self._node.get_clock().now().nanoseconds * 1e-9)

    def _on_text(self, message: String) -> None:
        self._on_prompt(msg.Prompt(text=message.data))

    def _on_click(self, message: PointStamped) -> None:
        point = [message.point.x, message.point.y]
        self._on_prompt(msg.Prompt(point=point, stamp=message.header.stamp))

    def _on_rqt_click(self, message: Point) -> None:
        self._on_prompt(msg.Prompt(point=[message.x, message.y]))

    def _on_prompt(self, message: msg.Prompt) -> None:
        prompt_id = message.id or f"prompt-{next(self._numbers)}"
        header = Header(stamp=self._node.get_clock().now().to_msg())
        try:
            capture = self._recorder.capture(seconds(message.stamp))
            header = capture.image.message.header
            # Any kept frame counts: the operator may have been looking at the other camera.
            if self._settings.simulated and self._recorder.frame_ids() != {TOWN_FRAME_ID}:
                raise InputError(
                    "frames from another camera are arriving, but the map is the generated "
                    "town's: start the agent with map:=PATH"
                )
            self._worker.submit(Job(prompt_id, prompt_from_message(message), capture))
        except InputError as error:
            self._publish(prompt_id, header, Fix.refused(str(error)))

    def _deliver(self, job: Job, fix: Fix, frame: Frame | None) -> None:
        header = job.capture.image.message.header
        if job.capture.stale:
            stale = ", ".join(job.capture.stale)
            self._node.get_logger().warning(f"{job.id}: not using stale telemetry ({stale})")
        self._publish(job.id, header, fix)
        if frame is not None and self._overlay.get_subscription_count():
            overlay = draw_overlay(frame, job.prompt, fix, self._locator.map)
            self._overlay.publish(jpeg_message(overlay, header))

    def _publish(self, prompt_id: str, header: Header, fix: Fix) -> None:
        simulated = self._settings.simulated or header.frame_id == TOWN_FRAME_ID
        self._object.publish(fix_message(fix, prompt_id, header, simulated=simulated))
        self._object_navsat.publish(position_as_navsat(fix.position, header))
        if fix.camera is not None:
            self._camera_navsat.publish(position_as_navsat(fix.camera, header))
        self._node.get_logger().info(_summary(prompt_id, fix, simulated=simulated))


def _summary(prompt_id: str, fix: Fix, *, simulated: bool) -> str:
    parts = [f"{prompt_id}: {fix.status.value}"]
    if place := fix.position:
        parts.append(f"at {place.lat:.6f}, {place.lon:.6f} within {place.radius95_m:.1f} m")
    if simulated:
        parts.append("[simulated]")
    if fix.reason:
        parts.append(f"({fix.reason})")
    return " ".join(parts)


def _declare_settings(node: Node) -> Settings:
    values = {}
    for name, (default, description) in PARAMETERS.items():
        rules = ParameterDescriptor(description=description, read_only=True, dynamic_typing=True)
        values[name] = node.declare_parameter(name, default, rules).value
    return Settings.parse(values)


def _path(text: str) -> Path | None:
    """A shell leaves the `~` in `map:=~/map.tif` as it is."""
    return Path(text).expanduser() if text else None


@contextmanager
def _serve(node: Node) -> Iterator[None]:
    settings = _declare_settings(node)
    with ExitStack() as stack:
        locator = Locator.open(
            _path(settings.map) or stack.enter_context(town_map()),
            _path(settings.dem),
            bundle=_path(settings.bundle),
            backend=settings.backend,
            map_accuracy_m=settings.map_accuracy_m,
            dem_datum=settings.dem_datum,
        )
        locator.warm_up()
        # Only now: `ros2 topic pub` waits for a subscriber, so no prompt is lost to the start.
        stack.enter_context(closing(Agent(node, settings, locator)))
        node.get_logger().info(f"Ready for prompts on {settings.map or 'the generated town'}")
        yield


def main() -> int:
    """Run the agent until it is interrupted."""
    return run_node("agent", _serve)


if __name__ == "__main__":
    sys.exit(main())
