"""The checks of an ordinary flight: pace, the first fix, fusion and memory."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.agent.station import Station
from benchmarks.orbit import MAP_ACCURACY_M, RATE_HZ, Orbit, Thing
from mopt_ros.core.polling import wait_until
from mopt_ros.locate.locator import Locator
from mopt_ros.locate.prompt import Prompt
from mopt_ros.ros.messages import fix_from_message
from mopt_ros.sources.stream import seconds

_CLICKS, _SINGLE_FRAMES = 12, 24
_LONG_S, _WARM_UP_S, _FLAT = 1800, 300, 0.05


class Check(NamedTuple):
    """One row of the table."""

    name: str
    measured: str
    target: str
    met: bool


def single_frame_errors_m(orbit: Orbit, things: list[Thing]) -> list[float]:
    """Of boxes on frames all round the lap, each frame on its own."""
    locator, errors_m = Locator.open(orbit.map_path, map_accuracy_m=MAP_ACCURACY_M), []
    for index in range(0, orbit.lap, orbit.lap // _SINGLE_FRAMES):
        frame, rendering = orbit.frame(index), orbit.rendering(index)
        errors_m += [
            thing.truth.error_m(locator.locate(frame, Prompt(box=box)))
            for thing in things
            if (box := rendering.box_of(thing.id))
        ]
    return errors_m


def prompt_all(station: Station, orbit: Orbit, things: list[Thing]) -> None:
    """Boxes each object on the lap's next first frame."""
    prompts = [orbit.box(0, thing) for thing in things]
    start = (station.sent[-1][0] // orbit.lap + 1) * orbit.lap
    stamp = wait_until(
        "a lap", lambda: [one for index, one in list(station.sent)[-99:] if index == start], 60
    )
    for thing, prompt in zip(things, prompts, strict=True):
        station.ask(thing.name, prompt, stamp[0])


def lap(
    station: Station, orbit: Orbit, things: list[Thing], single_m: list[float]
) -> Iterator[Check]:
    """Follows five objects once round."""
    prompt_all(station, orbit, things)
    first, started = station.sent[-1][0] + 1, time.time()
    wait_until("the lap's end", lambda: station.sent[-1][0] > first + orbit.lap + RATE_HZ, 120)
    stamps = {seconds(one) for index, one in list(station.sent) if 0 <= index - first < orbit.lap}
    tracked = [one for one in list(station.fixes) if one[2] in stamps and one[3] == "tracked"]
    share = len({one[1:3] for one in tracked}) / (orbit.lap * len(things))
    delays_ms = [1000 * (arrival - stamp_s) for arrival, _, stamp_s, _ in tracked]
    rate_hz = (station.sent[-1][0] - first) / (time.time() - started)
    name = f"1280x720 at {rate_hz:.1f} Hz, five objects"
    yield Check(f"{name}: fixes", f"{share:.1%}", "90% of frames", share >= 0.9 and rate_hz > 29)
    median_ms, late_ms = np.percentile(delays_ms, (50, 95))
    measured = f"{late_ms:.1f} ms (median {median_ms:.1f})"
    yield Check("frame to fix, 95th percentile", measured, "under 50 ms", late_ms < 50)

    last = {one.id: fix_from_message(one) for one in station.state.objects}
    errors_m = np.array([thing.truth.error_m(last[thing.name]) for thing in things])
    radii_m = np.array([fix.position.radius95_m for fix in last.values() if fix.position])
    fused_m, single = np.median(errors_m), np.median(single_m)
    measured = f"{fused_m / single:.0%} ({fused_m:.2f} of {single:.2f} m)"
    yield Check(
        "orbit: fused to single-frame error", measured, "70% or less", fused_m <= 0.7 * single
    )
    measured = ", ".join(
        f"{one:.2f} < {radius:.1f}" for one, radius in zip(errors_m, radii_m, strict=True)
    )
    yield Check("orbit: error and radius, m", measured, "all covered", all(errors_m <= radii_m))


def clicks(station: Station) -> Iterator[Check]:
    """At random places, each on a new frame, while the five objects are still followed."""
    times_ms, matched = [], 0
    for x, y in np.random.default_rng(0).uniform((80, 120), (1200, 660), (_CLICKS, 2)).tolist():
        fix, took_s = station.ask("click", Prompt(point=(x, y)))
        times_ms.append(1000 * took_s if fix.status != fix.NONE else np.inf)
        matched += fix.status == fix.MATCHED
        station.cancel("click")
        time.sleep(0.7)
    measured = f"{max(times_ms):.0f} ms (median {np.median(times_ms):.0f}; {matched} matched)"
    yield Check(
        f"click to first fix, slowest of {_CLICKS}", measured, "under 500 ms", max(times_ms) < 500
    )


def long_flight(station: Station, pid: int) -> Iterator[Check]:
    """Half an hour, with a click every five seconds and words every minute."""
    process, rng, started = psutil.Process(pid), np.random.default_rng(1), time.monotonic()
    samples: list[tuple[float, float]] = []
    while (now_s := time.monotonic() - started) < _LONG_S:
        x, y = rng.uniform((80, 120), (1200, 660)).tolist()
        prompt = Prompt(point=(x, y)) if len(samples) % 12 else Prompt(text="the largest house")
        station.ask(f"long-{len(samples) % 4}", prompt)
        samples.append((now_s, process.memory_info().rss / 1e6))
        time.sleep(5)
    times_s, sizes_mb = np.transpose(samples)
    early = np.median(sizes_mb[(times_s > _WARM_UP_S) & (times_s < 2 * _WARM_UP_S)])
    late = np.median(sizes_mb[times_s > _LONG_S - _WARM_UP_S])
    measured = f"{early:.0f} MB in minutes 5 to 10, {late:.0f} MB in 25 to 30"
    yield Check("30 minutes: memory", measured, f"within {_FLAT:.0%}", late < (1 + _FLAT) * early)
    yield Check(
        "30 minutes: most memory", f"{sizes_mb.max():.0f} MB", "under 2 GB", sizes_mb.max() < 2000
    )
