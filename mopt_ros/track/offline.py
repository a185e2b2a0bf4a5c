"""Tracks through recorded frames, doing in turn what the node does side by side."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from mopt_ros.errors import InputError, MapError
from mopt_ros.locate import Fix, Frame, Locator, Prompt
from mopt_ros.track.schedule import MatchSchedule
from mopt_ros.track.tracker import NewTrack, TrackedFrame, Tracker
from mopt_ros.track.update import State, Update


def track_flight(
    locator: Locator,
    frames: Iterable[tuple[float, Frame, Sequence[tuple[str, Prompt]]]],
    on_frame: Callable[[float, Frame, list[Update]], None] | None = None,
) -> dict[str, Fix]:
    """Each prompt's last fix, by id, for frames with their times and the prompts made on them."""
    tracker, schedule = Tracker(locator), MatchSchedule()
    fixes: dict[str, Fix] = {}
    for time_s, frame, prompts in frames:
        is_due = bool(fixes) and schedule.take_turn(time_s)
        try:
            seen = tracker.take(time_s, frame)
        except MapError as error:
            updates = [NewTrack.refused(name, one, str(error)).first for name, one in prompts]
        else:
            updates = _look(tracker, seen, is_due)
            for name, prompt in prompts:
                tracker.follow(_start(tracker, name, seen, prompt), updates.append)
        fixes |= {update.id: update.fix for update in updates if update.state is State.FIRST}
        if on_frame:
            on_frame(time_s, frame, updates)
    return fixes | {update.id: update.fix for update in tracker.objects()}


def _look(tracker: Tracker, seen: TrackedFrame, is_due: bool) -> list[Update]:
    """A damaged part of the map adds nothing here. The prompts on it say what is wrong."""
    with suppress(MapError):
        if is_due and seen.frozen_s is None:
            tracker.register(seen)
    updates = tracker.see(seen)
    with suppress(MapError):
        if seen.registered:
            tracker.improve(seen.registered, tracker.standing(seen))
    return updates


def _start(tracker: Tracker, name: str, seen: TrackedFrame, prompt: Prompt) -> NewTrack:
    try:
        return tracker.start(name, seen, prompt)
    except (InputError, MapError) as error:
        return NewTrack.refused(name, prompt, str(error))
