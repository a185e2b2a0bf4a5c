"""A table of prompts by time, and the frame that each was made on."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path

from mopt_ros.errors import InputError
from mopt_ros.files.flight import prompt_of, read_prompt_rows
from mopt_ros.files.table import Row
from mopt_ros.locate.prompt import Prompt
from mopt_ros.replay.fix_table import FixTable
from mopt_ros.replay.recording import RecordedFrame

_COLUMNS = ("time_s", "time", "stamp_s")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)")
_ROUNDING_S = 0.1  # a frame that comes this soon after a prompt's time may be the one meant
_ON_SCREEN_S = 5.0


@dataclass(frozen=True)
class TimedPrompt:
    """A prompt with its id and time."""

    id: str
    time_s: float
    prompt: Prompt


class PromptTable:
    """A replay's prompts, timed by `time_s` from the first frame or by the camera's `stamp_s`."""

    def __init__(self, path: Path) -> None:
        rows = read_prompt_rows(path, ["id"])
        columns = {name for row in rows for name in row.cells}
        timed = [name for name in _COLUMNS if name in columns]
        if rows and len(timed) != 1:
            raise InputError(f"{path} needs one column for the time: time_s or stamp_s")
        ids: dict[str, str] = {}
        refusals = {}
        self._by_stamp = timed == ["stamp_s"]
        prompts = []
        for row in rows:
            name = row.text("id")
            if not name or name in ids:
                fault = f"the id '{name}' is used twice" if name else "the id is missing"
                name = f"{name} ({row.where})".strip()
                ids[name], refusals[name] = name, f"{row.where}: {fault}"
                continue
            ids[name] = name
            try:
                prompts.append(TimedPrompt(name, _seconds(row, timed[0]), prompt_of(row)))
            except InputError as error:
                refusals[name] = str(error)
        self.results = FixTable(ids)
        """Keyed by id. A prompt with a bad row or no frame is refused in it."""
        for name, reason in refusals.items():
            self.results.refuse([name], reason)
        self._prompts = sorted(prompts, key=lambda each: each.time_s)

    def assign(
        self, frames: Iterable[RecordedFrame]
    ) -> Iterator[tuple[RecordedFrame, list[TimedPrompt]]]:
        """Each frame with the prompts made while it was on the screen."""
        waiting, ending = deque(self._prompts), "the recording has no frames"
        for frame, following in pairwise(chain(frames, [None])):
            assert frame
            now_s, assigned = self._time_s(frame), []
            until_s = now_s + _ROUNDING_S
            if following and (next_s := self._time_s(following)) >= now_s:
                until_s = max((now_s + next_s) / 2, next_s - _ROUNDING_S)
            while waiting and waiting[0].time_s < until_s:
                each = waiting.popleft()
                if -_ROUNDING_S - 1e-6 <= each.time_s - now_s <= _ON_SCREEN_S:
                    assigned.append(each)
                else:
                    self._refuse(each, f"; there is one at {now_s:.2f} s")
            yield frame, assigned
            ending = f"the last frame is at {now_s:.2f} s"
        for each in waiting:
            self._refuse(each, f": {ending}")

    def _refuse(self, prompt: TimedPrompt, detail: str) -> None:
        self.results.refuse([prompt.id], f"there is no frame at {prompt.time_s:.2f} s{detail}")

    def _time_s(self, frame: RecordedFrame) -> float:
        return frame.stamp_s if self._by_stamp else frame.time_s


def _seconds(row: Row, column: str) -> float:
    """A number, or a time as a video player shows it."""
    if clock := _CLOCK.fullmatch(row.text(column)):
        hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
        return hours * 3600 + minutes * 60 + seconds
    if (time_s := row.number(column)) is None:
        raise InputError(f"{row.where}: {column} is missing")
    return time_s
