"""Publishes fixes, and writes them to the flight log first. Any thread may call it."""

from __future__ import annotations

import threading
from pathlib import Path

from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import NavSatFix
from std_msgs.msg import Header

import mopt_ros.msg as msg
from mopt_ros.files.flight_log import FlightLog, default_log_dir
from mopt_ros.locate.fix import Position
from mopt_ros.nodes.overlay import OverlayPublisher
from mopt_ros.nodes.settings import Settings
from mopt_ros.ros import qos
from mopt_ros.ros.messages import fix_message, header_of, position_as_navsat
from mopt_ros.ros.town_map import TOWN_FRAME_ID
from mopt_ros.sources.capture import Capture
from mopt_ros.sources.stream import seconds
from mopt_ros.track import State, Tracker, Update
from mopt_ros.track.tracker import TrackedFrame
from mopt_ros.track.update import FOLLOWED


class Publishers:
    """The output topics and the flight log. `header` is that of the last tracked frame."""

    def __init__(self, node: Node, settings: Settings, tracker: Tracker) -> None:
        self._node, self._settings, self._tracker = node, settings, tracker
        folder = Path(settings.log_dir).expanduser() if settings.log_dir else default_log_dir()
        self.log = FlightLog(folder, {"map": settings.map, "source": settings.source})
        self.header = Header()
        self._headers: dict[str, Header] = {}
        self._latest_id = ""
        self._lock = threading.RLock()
        self._overlay = OverlayPublisher(node)
        self._object = node.create_publisher(msg.ObjectFix, "object", qos.FIXES)
        self._answer = node.create_publisher(msg.ObjectFix, "answer", qos.ANSWERS)
        self._object_navsat = node.create_publisher(NavSatFix, "object/navsat", qos.LATEST)
        self._camera_navsat = node.create_publisher(NavSatFix, "camera/navsat", qos.LATEST)

    def close(self) -> None:
        """Reports every object as lost, and gives the messages time to arrive."""
        self.publish(self._tracker.lose_all("the agent has stopped"))
        self._overlay.close()
        self.log.close()
        for publisher in (self._answer, self._object, self._object_navsat, self._camera_navsat):
            publisher.wait_for_all_acked(Duration(seconds=0.5))
            self._node.destroy_publisher(publisher)

    def tracked(self, capture: Capture, frame: TrackedFrame, updates: list[Update]) -> None:
        """Publishes one tracked frame's updates and its overlay."""
        self.header = header_of(capture)
        with self._lock:
            # An object may have been cancelled or replaced since.
            updates = [update for update in updates if self._tracker.is_latest(update)]
            messages = self.publish(updates)
        self._overlay.offer(self.header, frame, updates, messages)

    def matched(self, capture: Capture, camera: Position) -> None:
        """Publishes the camera's own position."""
        self._camera_navsat.publish(position_as_navsat(camera, header_of(capture)))

    def publish(self, updates: list[Update], header: Header | None = None) -> list[msg.ObjectFix]:
        """Publishes updates about the frame with this header, or about the last one."""
        header, messages = header or self.header, []
        with self._lock:
            for update in updates:
                messages.append(self.record(update, header))
                self._object.publish(messages[-1])
                if update.state is State.CANCELLED:
                    self._headers.pop(update.id, None)
                elif update.fix.status in FOLLOWED:
                    self._headers[update.id] = header
                if update.is_news:
                    self._answer.publish(messages[-1])
                if update.state is State.FIRST:
                    self._latest_id = update.id
                if update.id == self._latest_id and update.state in (State.FIRST, State.TRACKED):
                    self._object_navsat.publish(position_as_navsat(update.fix.position, header))
        return messages

    def record(self, update: Update, header: Header, *, followed: bool = True) -> msg.ObjectFix:
        """Writes an update to the flight log and the node's log, and returns its message."""
        simulated = self.is_simulated(header)
        self.log.add(update, seconds(header.stamp), simulated=simulated, followed=followed)
        if update.is_news:
            self._node.get_logger().info(_summary(update, simulated=simulated))
        return fix_message(update, header, simulated=simulated)

    def objects(self) -> list[msg.ObjectFix]:
        """Each object's best fix, under the header of the frame that last updated it."""
        stamped = ((one, self._headers.get(one.id, self.header)) for one in self._tracker.objects())
        return [
            fix_message(one, header, simulated=self.is_simulated(header)) for one, header in stamped
        ]

    def is_simulated(self, header: Header) -> bool:
        """Whether the map or this frame is the generated town's, or comes from a simulator."""
        is_simulator = self._settings.source in ("gazebo", "airsim")
        return bool(self._settings.simulated or is_simulator or header.frame_id == TOWN_FRAME_ID)


def _summary(update: Update, *, simulated: bool) -> str:
    fix = update.fix
    state = "" if update.state is State.FIRST else f"{update.state.value}, "
    parts = [f"{update.id}: {state}{fix.status.value}"]
    if position := fix.position:
        parts.append(
            f"at {position.lat:.6f}, {position.lon:.6f} within {position.radius95_m:.1f} m"
        )
    if simulated:
        parts.append("[simulated]")
    if fix.reason:
        parts.append(f"({fix.reason})")
    # An id is the sender's text, and must not steer the terminal.
    return "".join(char if char.isprintable() else " " for char in " ".join(parts))
