"""Fault injection: the agent must report each fault, and work again afterwards."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.agent.flight import Check
from benchmarks.agent.station import Messages, Station
from benchmarks.orbit import Orbit
from mopt_ros.core.polling import wait_until
from mopt_ros.errors import MoptError
from mopt_ros.locate.prompt import Prompt
from mopt_ros.ros.messages import fix_from_message

_FLOOD = 200
_TARGET = "says so, recovers"


def _without_gnss(messages: Messages) -> None:
    messages["position"].status.status = -1


def _not_numbers(messages: Messages) -> None:
    messages["attitude"].orientation.x = messages["height"].data = math.nan
    messages["position"].latitude = math.nan


def _truncated(messages: Messages) -> None:
    del messages["image"].data[1000:]


_FAULTS: dict[str, tuple[Callable[[Messages], object], str]] = {
    "the camera stops and returns": (lambda messages: messages.pop("image"), "camera: stale"),
    "GNSS drops": (_without_gnss, "position:"),
    "NaN telemetry": (_not_numbers, "attitude:"),
    "a truncated image": (_truncated, "truncated"),
}


def faults(station: Station, orbit: Orbit) -> Iterator[Check]:
    """Injects the faults one after another, in one flight."""

    def reported(words: str) -> str:
        found = wait_until(
            words, lambda: [one for one in station.state.problems if words in one], 10
        )
        return str(found[0])

    def injected(inject: Callable[[Messages], object], words: str) -> str:
        station.inject = inject
        try:
            return reported(words)
        finally:
            time.sleep(1)
            station.inject = lambda _: None

    def jump_back() -> str:
        station.clock_offset_s -= 600
        return reported("jumped back")

    causes: dict[str, Callable[[], str]] = {
        name: partial(injected, *one) for name, one in _FAULTS.items()
    }
    causes |= {
        "time jumps back": jump_back,
        f"{_FLOOD} prompts in a second": lambda: _flood(station),
    }
    for name, cause in causes.items():
        try:
            words = cause()
            _recover(station, orbit)
        except MoptError as error:
            yield Check(name, str(error), _TARGET, met=False)
        else:
            yield Check(name, f'"{words.partition(" (")[0][:60]}"', _TARGET, met=True)


def _flood(station: Station) -> str:
    before, names = len(station.answers), sorted(f"flood-{number}" for number in range(_FLOOD))
    for name in names:
        station.send(name, Prompt(point=(640, 400)))
        time.sleep(0.9 / _FLOOD)

    def firsts() -> list[tuple[str, str]]:
        return sorted(
            (fix.id, fix.reason) for _, fix in station.answers[before:] if fix.state == "first"
        )

    wait_until("one answer to each", lambda: [name for name, _ in firsts()] == names, 30)
    for name in names:
        if any(one.id == name for _, one in station.answers[before:] if one.status != one.NONE):
            station.cancel(name)
    return next(reason for _, reason in firsts() if "at most" in reason)


def _recover(station: Station, orbit: Orbit) -> None:
    """No problem is left, the objects are followed again, and a new box gets its right fix."""
    time.sleep(1)
    wait_until("the problems to end", lambda: not station.state.problems, 15)
    wait_until(
        "five objects", lambda: [one.state for one in station.state.objects] == ["tracked"] * 5, 15
    )
    index, stamp = station.sent[-2]
    rendering = orbit.rendering(index)
    house = next(one for one in orbit.targets if one.name.startswith("house"))
    fix, _ = station.ask("check", Prompt(box=rendering.box_of(house.id)), stamp)
    station.cancel("check")
    if fix.status != fix.MATCHED or house.truth.error_m(fix_from_message(fix)) > 5:
        raise MoptError(f"the next fix was {fix.status} or wrong: {fix.reason}")
