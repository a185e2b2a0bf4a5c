"""A recording and its prompts through the agent's tracking."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, takewhile

from tqdm import tqdm

from mopt_ros.errors import InputError
from mopt_ros.files.overlay import draw_objects
from mopt_ros.locate.fix import Fix
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.locator import Locator
from mopt_ros.locate.prompt import Prompt
from mopt_ros.replay.prompts import PromptTable, TimedPrompt
from mopt_ros.replay.recording import RecordedFrame, Recording
from mopt_ros.replay.video_writer import VideoWriter
from mopt_ros.track import Update
from mopt_ros.track.offline import track_flight


def replay(
    locator: Locator,
    recording: Recording,
    prompts: PromptTable,
    film: VideoWriter | None = None,
    span_s: tuple[float, float] = (0, math.inf),
) -> tuple[list[tuple[str, Fix]], list[str]]:
    """Each prompt's id and last fix, in the table's order, and notes for the user."""
    unusable: Counter[str] = Counter()

    def decoded(
        dealt: Iterable[tuple[RecordedFrame, list[TimedPrompt]]],
    ) -> Iterator[tuple[float, Frame, list[tuple[str, Prompt]]]]:
        for shot, made in dealt:
            try:
                frame = shot.decode()
            except InputError as error:
                unusable[str(error)] += 1
                prompts.refusals |= {each.id: str(error) for each in made}
            else:
                yield shot.time_s, frame, [(each.id, each.prompt) for each in made]

    def draw(time_s: float, frame: Frame, updates: Sequence[Update]) -> None:
        assert film
        film.add(time_s, draw_objects(frame.image, updates))

    fixes: dict[str, Fix] = {}
    epochs = []
    with tqdm(
        recording.frames(), total=recording.frame_count, unit="frame", mininterval=1
    ) as shots:
        until_end = takewhile(lambda shot: shot.time_s <= span_s[1], shots)
        within = (shot for shot in until_end if shot.time_s >= span_s[0])
        # As in flight, nothing is followed across a jump back in time.
        for epoch, dealt in groupby(prompts.assign(within), lambda each: each[0].epoch):
            epochs.append(epoch)
            fixes |= track_flight(locator, decoded(dealt), draw if film else None)
    notes = recording.notes()
    notes += [f"{count} frames were skipped: {why}" for why, count in unusable.most_common(3)]
    notes += ["the camera's clock jumps back, which ends all tracking"] * (len(epochs) > 1)
    refused = {name: Fix.refused(why) for name, why in prompts.refusals.items()}
    return [(name, fixes.get(name) or refused[name]) for name in prompts.ids], notes
