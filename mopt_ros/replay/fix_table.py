"""The fixes of an offline run, collected as it goes so that stopping it loses none."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from mopt_ros.locate import Fix, Frame, Locator, Prompt
from mopt_ros.track import Update
from mopt_ros.track.offline import track_flight

PromptedFrame = tuple[float, Frame, Sequence[tuple[str, Prompt]]]
"""A frame's time, the frame, and the prompts made on it with their keys."""


class FixTable:
    """Each prompt's latest fix. `ids` maps a unique key to each prompt's id, in output order."""

    def __init__(self, ids: Mapping[str, str]) -> None:
        self._ids = ids
        self.fixes: dict[str, Fix] = {}
        """By key."""
        self._tracked_until_s: dict[str, float] = {}

    def refuse(self, keys: Iterable[str], reason: str) -> None:
        """Answers these prompts with the status `none`."""
        self.fixes.update(dict.fromkeys(keys, Fix.refused(reason)))

    def track(
        self,
        locator: Locator,
        frames: Iterable[PromptedFrame],
        on_frame: Callable[[float, Frame, list[Update]], None] | None = None,
    ) -> None:
        """Runs `track_flight`, and records each update as it comes."""

        def record(time_s: float, frame: Frame, updates: list[Update]) -> None:
            for update in updates:
                self._tracked_until_s[update.id] = time_s
                self.fixes[update.id] = update.fix
            if on_frame:
                on_frame(time_s, frame, updates)

        self.fixes.update(track_flight(locator, frames, record))
        self._tracked_until_s.clear()

    def rows(self) -> list[tuple[str, Fix]]:
        """Each prompt's id and fix, after a complete run."""
        return [(name, self.fixes[key]) for key, name in self._ids.items()]

    def partial_rows(self, cause: str) -> list[tuple[str, Fix]]:
        """As `rows`, with `cause` in the reason of each prompt that is unanswered or unfinished."""
        rows = []
        for key, name in self._ids.items():
            fix = self.fixes.get(key) or Fix.refused(f"not answered: {cause}")
            if fix.position and key in self._tracked_until_s:
                remark = f"last updated at {self._tracked_until_s[key]:.2f} s: {cause}"
                fix = replace(fix, reason="; ".join(filter(None, (fix.reason, remark))))
            rows.append((name, fix))
        return rows
