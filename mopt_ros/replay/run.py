"""Runs a recording and its prompts through the agent's tracking."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, takewhile

from tqdm import tqdm

from mopt_ros.errors import InputError
from mopt_ros.locate import Frame, Locator, Status
from mopt_ros.replay.fix_table import PromptedFrame
from mopt_ros.replay.prompts import PromptTable, TimedPrompt
from mopt_ros.replay.recording import RecordedFrame, Recording
from mopt_ros.track import Update


def replay(
    locator: Locator,
    recording: Recording,
    prompts: PromptTable,
    on_frame: Callable[[float, Frame, list[Update]], None] | None = None,
    span_s: tuple[float, float] = (0, math.inf),
) -> list[str]:
    """Puts each prompt's last fix into `prompts.results`, and returns notes for the user."""
    unusable: Counter[str] = Counter()
    remarks: dict[str, str] = {}

    def decoded(
        assigned: Iterable[tuple[RecordedFrame, list[TimedPrompt]]],
    ) -> Iterator[PromptedFrame]:
        for recorded, timed in assigned:
            try:
                frame = recorded.decode()
            except InputError as error:
                unusable[str(error)] += 1
                prompts.results.refuse((each.id for each in timed), str(error))
            else:
                remarks.update((each.id, recorded.ray_cast_problems()) for each in timed)
                yield recorded.time_s, frame, [(each.id, each.prompt) for each in timed]

    epochs = []
    with tqdm(recording.frames(), total=recording.frame_count, unit="frame", mininterval=1) as bar:
        until_end = takewhile(lambda frame: frame.time_s <= span_s[1], bar)
        within = (frame for frame in until_end if frame.time_s >= span_s[0])
        # As in flight, nothing is followed across a jump back in time.
        for epoch, assigned in groupby(prompts.assign(within), lambda each: each[0].epoch):
            epochs.append(epoch)
            prompts.results.track(locator, decoded(assigned), on_frame)
    fixes = prompts.results.fixes
    for name, remark in remarks.items():
        if fixes[name].status is Status.NONE:
            fixes[name] = fixes[name].remarked(remark)
    notes = recording.notes()
    notes += [f"{count} frames were skipped: {why}" for why, count in unusable.most_common(3)]
    notes += ["the camera's clock jumps back, which ends all tracking"] * (len(epochs) > 1)
    return notes
