"""Answers a table of prompts. A bad row or picture costs only its own prompts their fix."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from tqdm import tqdm

from mopt_ros.errors import InputError, MapError
from mopt_ros.files.flight import PROMPT_PARTS, FrameTable, frame_name, prompt_of
from mopt_ros.files.table import Row
from mopt_ros.locate.fix import Fix
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.locator import Locator
from mopt_ros.locate.prompt import Prompt
from mopt_ros.track.offline import track_flight

_Asked = dict[str, list[tuple[int, Prompt]]]
"""For each frame's name, the numbers of its rows and their prompts."""


def locate_all(
    locator: Locator, frames: FrameTable, rows: Sequence[Row],
    parts: Collection[str] = PROMPT_PARTS, workers: int = 1,
) -> list[tuple[str, Fix]]:  # fmt: skip
    """Each row's id and fix, in the rows' order. Each frame is read and matched once."""
    asked, fixes = _read_prompts(frames, rows, parts)

    def answer_frame(name: str) -> dict[int, Fix]:
        try:
            frame = frames.frame(name)
        except InputError as error:
            return {index: Fix.refused(str(error)) for index, _ in asked[name]}
        found, register = {}, cache(locator.register)
        for index, prompt in asked[name]:
            try:
                found[index] = locator.answer(frame, prompt, register).fix
            except (InputError, MapError) as error:
                found[index] = Fix.refused(str(error))
            progress.update()
        return found

    # Each worker flies its own stretch, or all would describe the same part of the map at once.
    stretch = -(-len(asked) // workers)
    names = [name for _, name in sorted(enumerate(asked), key=lambda one: one[0] % stretch)]
    pool = ThreadPoolExecutor(workers)
    with tqdm(total=len(rows), initial=len(fixes), unit="prompt", mininterval=0.5) as progress:
        try:
            for found in pool.map(answer_frame, names):
                fixes |= found
        finally:
            pool.shutdown(cancel_futures=True)
        progress.update(len(rows) - progress.n)
    return [(row.text("id"), fixes[index]) for index, row in enumerate(rows)]


def track_all(
    locator: Locator, frames: FrameTable, rows: Sequence[Row], parts: Collection[str] = PROMPT_PARTS
) -> list[tuple[str, Fix]]:
    """Each row's id and its last fix, after following its object through the later frames."""
    asked, fixes = _read_prompts(frames, rows, parts)
    timeline = frames.timeline()
    for name in asked.keys() - {name for _, name in timeline}:
        refusal = Fix.refused(f"the frame '{name}' has no time, which tracking needs")
        fixes |= {index: refusal for index, _ in asked[name]}

    def flight() -> Iterator[tuple[float, Frame, list[tuple[str, Prompt]]]]:
        for time_s, name in tqdm(timeline, unit="frame"):
            try:
                frame = frames.frame(name)
            except InputError as error:
                fixes.update({index: Fix.refused(str(error)) for index, _ in asked[name]})
                continue
            # By row and not by id, which two rows may share.
            yield time_s, frame, [(str(index), prompt) for index, prompt in asked[name]]

    tracked = track_flight(locator, flight())
    fixes |= {int(index): fix for index, fix in tracked.items()}
    return [(row.text("id"), fixes[index]) for index, row in enumerate(rows)]


def _read_prompts(
    frames: FrameTable, rows: Sequence[Row], parts: Collection[str]
) -> tuple[_Asked, dict[int, Fix]]:
    """The prompts, and the refusals of the rows that have none."""
    asked: _Asked = defaultdict(list)
    refusals = {}
    for index, row in enumerate(rows):
        try:
            name, prompt = frames.listed(frame_name(row)), prompt_of(row, parts)
        except InputError as error:
            refusals[index] = Fix.refused(str(error))
        else:
            asked[name].append((index, prompt))
    return asked, refusals
