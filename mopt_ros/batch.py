"""Answers a table of prompts. A bad row or picture costs only its own prompts their fix."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence

from tqdm import tqdm

from mopt_ros.errors import InputError, MapError
from mopt_ros.files.flight import PROMPT_PARTS, FrameTable, frame_name, prompt_of
from mopt_ros.files.table import Row
from mopt_ros.locate.fix import Fix
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.locator import Locator


def locate_all(
    locator: Locator, frames: FrameTable, rows: Sequence[Row], parts: Collection[str] = PROMPT_PARTS
) -> list[tuple[str, Fix]]:
    """Each row's id and fix, in the rows' order. Each frame is read and matched once."""
    by_frame: dict[str, list[int]] = defaultdict(list)
    for index, row in enumerate(rows):
        by_frame[frame_name(row)].append(index)
    fixes: dict[int, Fix] = {}
    with tqdm(total=len(rows), unit="prompt", mininterval=0.5) as progress:
        for name, indices in by_frame.items():
            try:
                frame = frames.frame(name)
            except InputError as error:
                fixes |= dict.fromkeys(indices, Fix.refused(str(error)))
                progress.update(len(indices))
                continue
            for index in indices:
                fixes[index] = _answer(locator, frame, rows[index], parts)
                progress.update()
    return [(row.text("id"), fixes[index]) for index, row in enumerate(rows)]


def _answer(locator: Locator, frame: Frame, row: Row, parts: Collection[str]) -> Fix:
    try:
        return locator.locate(frame, prompt_of(row, parts))
    except (InputError, MapError) as error:
        return Fix.refused(str(error))
