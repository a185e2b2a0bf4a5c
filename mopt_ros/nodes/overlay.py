"""The overlay and the preview, drawn on a thread of their own and only for a subscriber."""

from __future__ import annotations

import time

import cv2
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import Header

import mopt_ros.msg as msg
from mopt_ros.files.overlay import draw_objects
from mopt_ros.live.latest_worker import LatestWorker
from mopt_ros.ros import qos
from mopt_ros.ros.sensor_messages import jpeg_message
from mopt_ros.track import Update
from mopt_ros.track.tracker import TrackedFrame

_PERIOD_S = 0.095
_PREVIEW_WIDTH_PX, _PREVIEW_QUALITY = 1280, 75


class OverlayPublisher:
    """Publishes `overlay/compressed` and `preview`, each at up to 10 Hz."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._overlay = node.create_publisher(CompressedImage, "overlay/compressed", qos.LATEST)
        self._preview = node.create_publisher(msg.Preview, "preview", qos.PREVIEW)
        self._next_draw_s = 0.0
        self._worker = LatestWorker("draw", self._draw)

    def offer(
        self,
        header: Header,
        tracked: TrackedFrame,
        updates: list[Update],
        messages: list[msg.ObjectFix],
    ) -> None:
        """Queues a frame for drawing if one is due, without blocking."""
        has_subscribers = (
            self._overlay.get_subscription_count() or self._preview.get_subscription_count()
        )
        if has_subscribers and (now := time.monotonic()) >= self._next_draw_s:
            self._next_draw_s = now + _PERIOD_S
            self._worker.offer((header, tracked, updates, messages))

    def close(self) -> None:
        """Finishes the current drawing, and destroys the publishers."""
        self._worker.close()
        self._node.destroy_publisher(self._overlay)
        self._node.destroy_publisher(self._preview)

    def _draw(self, item: tuple[Header, TrackedFrame, list[Update], list[msg.ObjectFix]]) -> None:
        header, tracked, updates, messages = item
        if self._preview.get_subscription_count():
            image, camera = tracked.frame.pyramid.at_least(_PREVIEW_WIDTH_PX), tracked.frame.camera
            if (scale := _PREVIEW_WIDTH_PX / image.shape[1]) < 1:
                image = cv2.resize(image, None, fx=scale, fy=scale)
            shown = [message for message in messages if len(message.frame_point)]
            preview = msg.Preview(
                header=header, width=camera.width, height=camera.height, objects=shown
            )
            preview.jpeg = jpeg_message(image, header, _PREVIEW_QUALITY).data
            self._preview.publish(preview)
        # At the frame's own size, so that a click on it is a click on the frame.
        if self._overlay.get_subscription_count():
            self._overlay.publish(jpeg_message(draw_objects(tracked.frame.image, updates), header))
