"""Says twice a second what the agent follows, and what is missing, stale or slow."""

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
_QUIET_TICKS = 10
"""A problem is logged once it has lasted this long, since inputs take time to be discovered."""
_BLIND_TICKS = 3
_SLOW_SHARE, _SLOW_S = 0.7, 0.2
_GRAVE = ("image", "camera_info", "flight log", "agent")
_PARTS = ("agent", "engines", "clock", "prompts", "map", "speed", "flight log")
_NAMES = {"image": "camera", "camera_info": "camera calibration"}


class Diagnostics:
    """Its timer is on the steady clock, so that it also speaks when simulated time stands."""

    def __init__(
        self, node: Node, locator: Locator, sensors: SensorBuffer, tracker: Tracker,
        pursuit: TrackingLoop, outputs: Publishers,
    ) -> None:  # fmt: skip
        self.is_active = False
        self._node, self._locator, self._sensors = node, locator, sensors
        self._tracker, self._pursuit, self._outputs = tracker, pursuit, outputs
        self._topics: dict[str, dict[str, str]] = defaultdict(dict)
        self._lacking: dict[str, str] = {}
        self._reliable: list[str] = []
        self._lasted: dict[str, int] = {}
        self._ticks = self._epoch = self._jumped_tick = self._unusable_ticks = 0
        self._state = node.create_publisher(msg.AgentState, "state", qos.LATEST)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._reporter: LatestWorker[None] = LatestWorker("report", self._report)
        self._syncer: LatestWorker[None] = LatestWorker("sync", lambda _: outputs.log.sync())
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._timer = node.create_timer(_PERIOD_S, self._tick, clock=steady)

    def expects(self, source: Input, topic: str) -> None:
        """Names the resolved topic of an input."""
        self._topics[source.role][topic] = source.type

    def lacks(self, source: Input) -> None:
        """Names an input whose message type is not installed."""
        self._lacking[source.role] = f"{source.type} is not installed"

    def needs_reliable(self, topic: str) -> None:
        """Names a topic on which a best-effort publisher would go unheard."""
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
        is_blind = not self.is_active or problems.get("image", "").startswith("stale")
        why = "the camera has stopped" if self.is_active else "the agent is not active"
        self._unusable_ticks = self._unusable_ticks + 1 if self._pursuit.unusable else 0
        if self._unusable_ticks > _BLIND_TICKS and not is_blind:
            is_blind, why = True, "the camera's frames are unusable"
        if is_blind:
            self._outputs.tell(self._tracker.lose_all(why))
        sentences = {part: f"{_NAMES.get(part, part)}: {what}" for part, what in problems.items()}
        self._log_changes(sentences)
        header, frame = Header(stamp=now.to_msg()), self._outputs.header
        simulated, seen = self._outputs.is_simulated(frame), self._pursuit.latest
        state = state_message(header, None if is_blind or not seen else self._tracker.carry(seen))
        state.simulated, state.problems = simulated, list(sentences.values())
        state.objects = self._outputs.objects()
        self._state.publish(state)
        if self._ticks % 2:
            statuses = self._statuses(problems, len(state.objects))
            self._diagnostics.publish(DiagnosticArray(header=header, status=statuses))

    def _problems(self, now_s: float) -> dict[str, str]:
        if not self.is_active:
            return {"agent": "not active"}
        pursuit, found = self._pursuit, self._sensors.problems(now_s)
        for role, what in found.items():
            if what.startswith(("never heard", "stale")):
                found[role] = f"{what} ({self._publishers_of(role)})"
        if pursuit.unusable and not found.keys() & {"image", "camera_info"}:
            found["image"] = pursuit.unusable
        if self._sensors.epoch != self._epoch:
            self._epoch, self._jumped_tick = self._sensors.epoch, self._ticks
        has_jumped = self._jumped_tick and self._ticks - self._jumped_tick < _QUIET_TICKS
        share, delay_s = pursuit.pace()
        is_seeing = "image" not in found
        is_slow = is_seeing and (share < _SLOW_SHARE or delay_s > _SLOW_S)
        unheard = (
            f"{other.node_name} publishes {topic} best-effort, and it must be reliable"
            for topic in self._reliable
            for other in self._node.get_publishers_info_by_topic(topic)
            if other.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT
        )
        remarks = self._locator.engines.remarks
        found |= {
            "agent": pursuit.failure and f"internal error: {pursuit.failure}",
            "engines": "; ".join(f"'{name}' {how}" for name, how in remarks.items()),
            "clock": "time has jumped back; the earlier frames are forgotten" * bool(has_jumped)
            or "use_sim_time is set, but /clock is silent" * (now_s == 0),
            "prompts": next(unheard, ""),
            "map": pursuit.unmatched * is_seeing,
            "speed": f"slow: {share:.0%} of frames are followed, {delay_s:.2f} s late" * is_slow,
            "flight log": self._outputs.log.problem,
        }
        return {part: what for part, what in found.items() if what}

    def _publishers_of(self, role: str) -> str:
        told = []
        for topic, kind in self._topics[role].items():
            others = [
                other.node_name
                + f" with {other.topic_type}, not {kind}" * (other.topic_type != kind)
                for other in self._node.get_publishers_info_by_topic(topic)
            ]
            told.append(f"{topic} is published by {', '.join(others) or 'nobody'}")
        return "; ".join(told) or self._lacking.get(role, "")

    def _log_changes(self, sentences: dict[str, str]) -> None:
        for part, ticks in self._lasted.items():
            if ticks >= _QUIET_TICKS and part not in sentences:
                self._node.get_logger().info(f"{_NAMES.get(part, part)}: well again")
        self._lasted = {part: self._lasted.get(part, 0) + 1 for part in sentences}
        for part, ticks in self._lasted.items():
            if ticks == _QUIET_TICKS:
                self._node.get_logger().warning(sentences[part])

    def _statuses(self, problems: dict[str, str], objects: int) -> list[DiagnosticStatus]:
        share, delay_s = self._pursuit.pace()
        facts = {
            "agent": {"objects": str(objects)},
            "engines": {"back end": self._locator.engines.report},
            "speed": {"frames followed": f"{share:.0%}", "delay": f"{delay_s * 1000:.0f} ms"},
            "flight log": {"path": str(self._outputs.log.path)},
        }
        name, statuses = self._node.get_fully_qualified_name(), []
        for part in dict.fromkeys((*_PARTS, *self._topics, *problems)):
            fault = DiagnosticStatus.ERROR if part in _GRAVE else DiagnosticStatus.WARN
            values = facts.get(part) or self._topics.get(part, {})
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
