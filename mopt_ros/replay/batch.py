"""Answers a table of prompts. A bad row or picture costs only its own prompts their fix."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event

from tqdm import tqdm

from mopt_ros.errors import InputError, MapError
from mopt_ros.files.flight import PROMPT_PARTS, FrameTable, frame_name, prompt_of
from mopt_ros.files.table import Row
from mopt_ros.locate import (
    Frame,
    Locator,
    Prompt,
    RegisteredFrame,
    TelemetryCheck,
    Unmatched,
)
from mopt_ros.replay.fix_table import FixTable, PromptedFrame
from mopt_ros.replay.neighbours import Neighbours, frame_times_s

_PROBE_STEP = 8


class Batch:
    """Prompts on a table of frames. `locate` or `track` puts their answers into `results`."""

    def __init__(
        self, frames: FrameTable, rows: Sequence[Row], parts: Collection[str] = PROMPT_PARTS
    ) -> None:
        self._frames = frames
        # Keyed by row and not by id, which two rows may share.
        self.results = FixTable({str(index): row.text("id") for index, row in enumerate(rows)})
        self.prompts: dict[str, dict[str, Prompt]] = defaultdict(dict)
        """Each frame's prompts by their keys."""
        for index, row in enumerate(rows):
            try:
                name, prompt = frames.listed(frame_name(row)), prompt_of(row, parts)
            except InputError as error:
                self.results.refuse([str(index)], str(error))
            else:
                self.prompts[name][str(index)] = prompt

    def locate(self, locator: Locator, workers: int = 1) -> None:
        """Answers each prompt from its own frame, which is registered once.

        Every eighth frame goes first, to spare the others the search for a false value. Frames
        that do not match go last. Each stage learns only from those before it, so the results do
        not depend on the threads' timing.
        """
        stopped = Event()
        outcomes: dict[str, TelemetryCheck | Unmatched] = {}

        def answer(name: str, frame: Frame, registered: RegisteredFrame) -> None:
            for key, prompt in self.prompts[name].items():
                if not stopped.is_set():
                    try:
                        fix = locator.answer(frame, prompt, lambda _: registered).fix
                        self.results.fixes[key] = fix
                    except (InputError, MapError) as error:
                        self.results.refuse([key], str(error))

        def work(neighbours: Neighbours, name: str) -> None:
            try:
                frame, checks = self._frames.frame(name), neighbours.of(name)
                if isinstance(failure := outcomes.get(name), Unmatched):
                    registered = locator.reconsider(frame, failure, checks)
                else:
                    is_faulty = any(check.faults for _, check in checks)
                    registered = locator.register(frame, checks=checks if is_faulty else ())
                    if isinstance(registered.match, Unmatched):
                        outcomes[name] = registered.match
                        return
                    outcomes[name] = registered.match.check
                answer(name, frame, registered)
            except (InputError, MapError) as error:
                self.results.refuse(self.prompts[name], str(error))
            progress.update(len(self.prompts[name]))

        def run(chosen: list[str]) -> None:
            # Each worker takes its own stretch of the flight, or all would compute the descriptors
            # of the same part of the map at once.
            stretch = -(-len(chosen) // workers)
            order = sorted(enumerate(chosen), key=lambda each: each[0] % stretch)
            neighbours = Neighbours(times_s, outcomes)
            list(pool.map(partial(work, neighbours), [name for _, name in order]))

        names = list(self.prompts)
        times_s, pool = frame_times_s(self._frames, names), ThreadPoolExecutor(workers)
        total = sum(map(len, self.prompts.values()))
        with tqdm(total=total, unit="prompt", mininterval=0.5) as progress:
            try:
                run(names[::_PROBE_STEP])
                run([name for index, name in enumerate(names) if index % _PROBE_STEP])
                run([name for name in names if isinstance(outcomes.get(name), Unmatched)])
            finally:
                # After an interrupt, saving the fixes must not wait for a slow frame.
                stopped.set()
                pool.shutdown(wait=False, cancel_futures=True)

    def track(self, locator: Locator) -> None:
        """Answers each prompt, and follows its object through the later frames."""
        timeline = self._frames.timeline()
        for name in self.prompts.keys() - {name for _, name in timeline}:
            reason = f"the frame '{name}' has no time, which tracking needs"
            self.results.refuse(self.prompts[name], reason)

        def flight() -> Iterator[PromptedFrame]:
            for time_s, name in tqdm(timeline, unit="frame"):
                if (frame := self._read(name)) is not None:
                    yield time_s, frame, list(self.prompts[name].items())

        self.results.track(locator, flight())

    def _read(self, name: str) -> Frame | None:
        """A frame, or None after refusing its prompts with the cause."""
        try:
            return self._frames.frame(name)
        except InputError as error:
            self.results.refuse(self.prompts[name], str(error))
            return None
