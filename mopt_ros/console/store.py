"""The console's list of objects, which all viewers share."""

from __future__ import annotations

import math
import re
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from mopt_ros.console.link import AgentLink, AgentStatus, ObjectReport, PreviewFrame
from mopt_ros.console.preview import PreviewBuffer
from mopt_ros.errors import InputError
from mopt_ros.locate.fix import Fix, Status
from mopt_ros.locate.prompt import MAX_TEXT_CHARACTERS, Prompt

SILENCE_S = 3.0
"""Six missed heartbeats mean that the link to the agent is lost."""

_CROSSING_S = 2.0  # a heartbeat can have left the agent before an answer, and arrive after it
_MAX_UNPLACED = 20
_MAX_REMEMBERED = 1024  # well above the 256 answers that the agent repeats
_OWN_ID = re.compile(r"console-[0-9a-f]{8}-([1-9]\d{0,5})")


@dataclass(eq=False)
class StoredObject:
    """One object of the list, with its prompt and latest report. Operators use its number."""

    number: int
    id: str
    changed_s: float
    words: str = ""
    name: str = ""
    asked: tuple[int, Prompt] | None = None
    """The frame's stamp and the prompt, until the answer comes."""
    first: ObjectReport | None = None
    latest: ObjectReport | None = None
    preview: PreviewFrame | None = None
    """The frame in which the operator chooses among candidates."""
    followed: bool = False
    seen_s: float | None = None
    """When the agent last said that it saw the object."""
    removed: bool = False

    @property
    def status(self) -> Status | None:
        """The latest fix's status; None until the answer comes."""
        return self.latest.fix.status if self.latest else None

    @property
    def placed(self) -> bool:
        """Whether it has a position to act on. An ambiguous one may be another object's."""
        return self.status in (Status.MATCHED, Status.TELEMETRY)


class ObjectStore:
    """The objects that all viewers share, updated from the agent's answers and heartbeats.

    Keeps every position until the operator removes it, even if the agent restarts.
    """

    def __init__(
        self, agent: AgentLink, previews: PreviewBuffer, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._agent, self._previews, self.clock = agent, previews, clock
        self.entries: dict[int, StoredObject] = {}
        self.agent_status: AgentStatus | None = None
        self._by_id: dict[str, StoredObject] = {}
        self._answers: dict[ObjectReport, None] = {}
        self._heartbeat_s = -math.inf
        self._last_number = 0
        # The id of a followed object would replace it, so no other console may use ours.
        self._prefix = f"console-{secrets.token_hex(4)}"

    @property
    def silence_s(self) -> float:
        """Seconds since the agent's last heartbeat."""
        return self.clock() - self._heartbeat_s

    @property
    def linked(self) -> bool:
        """Whether a heartbeat has arrived within SILENCE_S."""
        return self.silence_s < SILENCE_S

    def ask(self, stamp_ns: int, prompt: Prompt) -> StoredObject:
        """Send a prompt about a frame that a viewer showed."""
        entry = self._add(f"{self._prefix}-{self._last_number + 1}", prompt.text)
        entry.preview = self._previews.near(stamp_ns)
        self._send(entry, stamp_ns, replace(prompt, text=_plain(prompt.text)))
        return entry

    def choose(self, number: int, candidate: int) -> None:
        """Settle an ambiguous answer, unless another viewer has."""
        entry = self.entries.get(number)
        report = entry.latest if entry and entry.status is Status.AMBIGUOUS else None
        if entry and report and 0 <= candidate < len(report.fix.candidates):
            self._need_link()
            box = report.fix.candidates[candidate].frame_box
            self._send(entry, report.stamp_ns, Prompt(box=box))

    def hold(self, stamp_ns: int) -> None:
        """Keeps a frame for later prompts, both here and in the agent."""
        self._previews.hold(stamp_ns)
        self._agent.hold(stamp_ns)

    def rename(self, number: int, name: str) -> None:
        """Sets an object's name. An empty name brings the prompt's words back."""
        if len(name) > MAX_TEXT_CHARACTERS:
            raise InputError(f"a name has at most {MAX_TEXT_CHARACTERS} characters")
        if entry := self.entries.get(number):
            entry.name = _plain(name)

    def cancel(self, number: int) -> None:
        """Stop following an object. Its last position stays."""
        if (entry := self.entries.get(number)) and entry.followed:
            self._need_link()
            self._agent.cancel(entry.id)

    def remove(self, number: int) -> None:
        """Hide an entry that is not followed."""
        if (entry := self.entries.get(number)) and not entry.followed:
            entry.removed = True

    def restore(self) -> None:
        """Show again the removed entries that have a position."""
        for entry in self.entries.values():
            entry.removed &= not entry.placed

    def on_answer(self, report: ObjectReport) -> None:
        """Records a prompt's answer, or a change of an object's state."""
        if report in self._answers:
            return  # the agent repeats its answers whenever the link comes back
        self._answers[report] = None
        if len(self._answers) > _MAX_REMEMBERED:
            del self._answers[next(iter(self._answers))]
        entry = self._by_id.get(report.id)
        if report.state == "first" and entry and not entry.asked:
            # The id now means another object, which must not inherit this one's name.
            if entry.followed or entry.status is Status.AMBIGUOUS:
                entry.name, entry.words = "", _plain(report.text) or entry.words
            else:
                entry = None
        entry = entry or self._add(report.id, report.text)
        if report.state == "first":
            entry.first = report
        self._update(entry, report)
        entry.changed_s = self.clock()
        if entry.status is not Status.AMBIGUOUS:
            entry.preview = None
        elif entry.preview is None:
            entry.preview = self._previews.near(report.stamp_ns)
        if entry.removed and entry.followed:
            self._agent.cancel(entry.id)

    def on_agent_status(self, agent_status: AgentStatus) -> None:
        """Records a heartbeat, which has the latest fix of each tracked object."""
        self.agent_status, self._heartbeat_s = agent_status, self.clock()
        reports = {report.id: report for report in agent_status.objects}
        for entry in self.entries.values():
            if entry.followed and entry.id not in reports and self._settled(entry):
                entry.followed = False
        for report in reports.values():
            known = self._by_id.get(report.id)
            if known and not (known.followed or known.asked):
                if not self._settled(known):
                    continue
                known = None
            entry = known or self._add(report.id, report.text)
            if not entry.asked or self._settled(entry):
                self._update(entry, report)
                entry.seen_s = entry.seen_s if report.state == "lost" else self.clock()

    def _settled(self, entry: StoredObject) -> bool:
        return self.clock() - entry.changed_s > _CROSSING_S

    def _update(self, entry: StoredObject, report: ObjectReport) -> None:
        unseen = ("lost", "cancelled")
        if entry.latest and entry.latest.state in unseen and report.state in unseen:
            report = replace(report, stamp_ns=entry.latest.stamp_ns)  # the position is that old
        entry.latest, entry.asked = report, None
        entry.followed = entry.placed and report.state != "cancelled"

    def _add(self, object_id: str, words: str) -> StoredObject:
        # The number is in the id, so that it outlives this console.
        own = _OWN_ID.fullmatch(object_id)
        number = int(own[1]) if own and int(own[1]) not in self.entries else self._last_number + 1
        self._last_number = max(self._last_number, number)
        if old := self._by_id.get(object_id):
            old.followed = False
        unplaced = [entry for entry in self.entries.values() if not (entry.placed or entry.asked)]
        for old in unplaced[: 1 - _MAX_UNPLACED]:
            del self.entries[old.number]
            if self._by_id.get(old.id) is old:
                del self._by_id[old.id]
        entry = StoredObject(number, object_id, self.clock(), _plain(words)[:MAX_TEXT_CHARACTERS])
        self.entries[number] = self._by_id[object_id] = entry
        return entry

    def _send(self, entry: StoredObject, stamp_ns: int, prompt: Prompt) -> None:
        entry.first, entry.changed_s = None, self.clock()
        try:
            self._need_link()
            if not stamp_ns:  # the agent would take its newest frame
                raise InputError("the camera's frames have no stamps, so none can be pointed at")
        except InputError as error:
            entry.latest = ObjectReport(entry.id, stamp_ns, "first", Fix.refused(str(error)))
        else:
            entry.latest, entry.asked = None, (stamp_ns, prompt)
            self._agent.prompt(entry.id, stamp_ns, prompt)

    def _need_link(self) -> None:
        if not self.linked:
            raise InputError("not sent: there is no link to the agent")


def _plain(text: str) -> str:
    """One line, without the characters that a ROS string cannot carry."""
    return " ".join(re.sub("[\x00-\x1f\ud800-\udfff]", " ", text).split())
