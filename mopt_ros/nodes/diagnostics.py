"""Publishes `state` and `/diagnostics`: tracked objects, and missing, stale or slow inputs."""

from __future__ import annotations

from collections import defaultdict

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy
from std_msgs.msg import Header

import mopt_ros.msg as msg
from mopt_ros.live.latest_worker import LatestWorker
from mopt_ros.live.tracking_loop import TrackingLoop
from mopt_ros.locate.locator import Locator
from mopt_ros.nodes.publishers import Publishers
from mopt_ros.ros import qos
from mopt_ros.ros.messages import state_message
from mopt_ros.sources.inputs import Input
from mopt_ros.sources.sensor_buffer import SensorBuffer
from mopt_ros.track import Tracker

_PERIOD_S = 0.5
_LOG_DELAY_TICKS = 10
"""A problem is logged once it has lasted this long, since inputs take time to be discovered."""
_UNUSABLE_TICKS = 3
_SLOW_SHARE, _SLOW_S = 0.7, 0.2
_ERROR_PARTS = ("image", "camera_info", "flight log", "agent")
_PARTS = ("agent", "engines", "clock", "prompts", "map", "telemetry", "speed", "flight log")
_NO_MAP = "none, so every fix is a ray-cast by telemetry alone"
_NAMES = {"image": "camera", "camera_info": "camera calibration"}


class Diagnostics:
    """Periodic status reports. The steady clock times them, so a paused simulation has them."""

    def __init__(
        self, node: Node, locator: Locator, sensors: SensorBuffer, tracker: Tracker,
        tracking: TrackingLoop, publishers: Publishers,
    ) -> None:  # fmt: skip
        self.is_active = False
        self._node, self._locator, self._sensors = node, locator, sensors
        self._tracker, self._tracking, self._publishers = tracker, tracking, publishers
        self._topics: dict[str, dict[str, str]] = defaultdict(dict)
        self._missing_types: dict[str, str] = {}
        self._reliable: list[str] = []
        self._problem_ticks: dict[str, int] = {}
        self._ticks = self._epoch = self._jumped_tick = self._unusable_ticks = 0
        self._state = node.create_publisher(msg.AgentState, "state", qos.LATEST)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._reporter: LatestWorker[None] = LatestWorker("report", self._report)
        self._syncer: LatestWorker[None] = LatestWorker("sync", lambda _: publishers.log.sync())
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._timer = node.create_timer(_PERIOD_S, self._tick, clock=steady)

    def add_input(self, source: Input, topic: str) -> None:
        """Registers the resolved topic of an input."""
        self._topics[source.role][topic] = source.type

    def add_missing_type(self, source: Input) -> None:
        """Registers an input whose message type is not installed."""
        self._missing_types[source.role] = f"{source.type} is not installed"

    def add_reliable_topic(self, topic: str) -> None:
        """Registers a topic on which a best-effort publisher would not be received."""
        self._reliable.append(topic)

    def close(self) -> None:
        """Stops reporting."""
        self._node.destroy_timer(self._timer)
        self._reporter.close()
        self._syncer.close()
        self._node.destroy_publisher(self._state)
        self._node.destroy_publisher(self._diagnostics)

    def _tick(self) -> None:
        self._reporter.offer(None)
        self._syncer.offer(None)

    def _report(self, _: None) -> None:
        self._ticks += 1
        now = self._node.get_clock().now()
        problems = self._problems(now.nanoseconds / 1e9)
        has_no_frames = not self.is_active or problems.get("image", "").startswith("stale")
        reason = "the camera has stopped" if self.is_active else "the agent is not active"
        self._unusable_ticks = self._unusable_ticks + 1 if self._tracking.unusable else 0
        if self._unusable_ticks > _UNUSABLE_TICKS and not has_no_frames:
            has_no_frames, reason = True, "the camera's frames are unusable"
        if has_no_frames:
            self._publishers.publish(self._tracker.lose_all(reason))
        messages = {
            part: f"{_NAMES.get(part, part)}: {problem}" for part, problem in problems.items()
        }
        self._log_changes(messages)
        header, frame = Header(stamp=now.to_msg()), self._publishers.header
        simulated, tracked = self._publishers.is_simulated(frame), self._tracking.latest
        state = state_message(
            header,
            self._tracker.carry(tracked)
            if tracked and not (has_no_frames or tracked.is_frozen)
            else None,
        )
        state.simulated, state.problems = simulated, list(messages.values())
        state.objects = self._publishers.objects()
        self._state.publish(state)
        if self._ticks % 2:
            statuses = self._statuses(problems, len(state.objects))
            self._diagnostics.publish(DiagnosticArray(header=header, status=statuses))

    def _problems(self, now_s: float) -> dict[str, str]:
        if not self.is_active:
            return {"agent": "not active"}
        tracking, found = self._tracking, self._sensors.problems(now_s)
        for role, problem in found.items():
            if problem.startswith(("never heard", "stale")):
                found[role] = f"{problem} ({self._describe_publishers(role)})"
        if (latest := tracking.latest) and latest.is_frozen:
            found.setdefault("image", latest.freeze_remark)
        if tracking.unusable and not found.keys() & {"image", "camera_info"}:
            found["image"] = tracking.unusable
        if self._sensors.epoch != self._epoch:
            self._epoch, self._jumped_tick = self._sensors.epoch, self._ticks
        has_jumped = self._jumped_tick and self._ticks - self._jumped_tick < _LOG_DELAY_TICKS
        share, delay_s = tracking.pace()
        has_frames = "image" not in found
        is_slow = has_frames and (share < _SLOW_SHARE or delay_s > _SLOW_S)
        qos_mismatches = (
            f"{other.node_name} publishes {topic} best-effort, and it must be reliable"
            for topic in self._reliable
            for other in self._node.get_publishers_info_by_topic(topic)
            if other.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT
        )
        remarks = self._locator.engines.remarks
        found |= {
            "agent": tracking.failure and f"internal error: {tracking.failure}",
            "engines": "; ".join(f"'{name}' {how}" for name, how in remarks.items()),
            "clock": "time has jumped back; the earlier frames are forgotten" * bool(has_jumped)
            or "use_sim_time is set, but /clock is silent" * (now_s == 0),
            "prompts": next(qos_mismatches, ""),
            "telemetry": self._tracker.telemetry_faults,
            "map": tracking.unmatched * has_frames if self._locator.map else _NO_MAP,
            "speed": f"slow: {share:.0%} of frames are followed, {delay_s:.2f} s late" * is_slow,
            "flight log": self._publishers.log.problem,
        }
        return {part: problem for part, problem in found.items() if problem}

    def _describe_publishers(self, role: str) -> str:
        descriptions = []
        for topic, kind in self._topics[role].items():
            senders = [
                other.node_name
                + f" with {other.topic_type}, not {kind}" * (other.topic_type != kind)
                for other in self._node.get_publishers_info_by_topic(topic)
            ]
            descriptions.append(f"{topic} is published by {', '.join(senders) or 'nobody'}")
        return "; ".join(descriptions) or self._missing_types.get(role, "")

    def _log_changes(self, messages: dict[str, str]) -> None:
        for part, ticks in self._problem_ticks.items():
            if ticks >= _LOG_DELAY_TICKS and part not in messages:
                self._node.get_logger().info(f"{_NAMES.get(part, part)}: well again")
        self._problem_ticks = {part: self._problem_ticks.get(part, 0) + 1 for part in messages}
        for part, ticks in self._problem_ticks.items():
            if ticks == _LOG_DELAY_TICKS:
                self._node.get_logger().warning(messages[part])

    def _statuses(self, problems: dict[str, str], objects: int) -> list[DiagnosticStatus]:
        share, delay_s = self._tracking.pace()
        details = {
            "agent": {"objects": str(objects)},
            "engines": {"back end": self._locator.engines.report},
            "speed": {"frames followed": f"{share:.0%}", "delay": f"{delay_s * 1000:.0f} ms"},
            "flight log": {"path": str(self._publishers.log.path)},
        }
        name, statuses = self._node.get_fully_qualified_name(), []
        for part in dict.fromkeys((*_PARTS, *self._topics, *problems)):
            fault = DiagnosticStatus.ERROR if part in _ERROR_PARTS else DiagnosticStatus.WARN
            values = details.get(part) or self._topics.get(part, {})
            statuses.append(
                DiagnosticStatus(
                    level=fault if part in problems else DiagnosticStatus.OK,
                    name=f"{name}: {part}",
                    message=problems.get(part, "well"),
                    hardware_id=name,
                    values=[KeyValue(key=key, value=value) for key, value in values.items()],
                )
            )
        return statuses
