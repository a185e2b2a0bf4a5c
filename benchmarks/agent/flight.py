"""The checks of an ordinary flight: frame rate, clicks, fusion and memory."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.agent.station import Station
from benchmarks.orbit import MAP_ACCURACY_M, RATE_HZ, Orbit, OrbitObject
from mopt_ros.core.polling import wait_until
from mopt_ros.locate.fix import Fix, Status
from mopt_ros.locate.locator import Locator
from mopt_ros.locate.prompt import Prompt
from mopt_ros.ros.messages import fix_from_message
from mopt_ros.sources.stream import seconds

_CLICKS, _SINGLE_FRAMES = 12, 24
_MEDIAN_ERROR_M, _WORST_ERROR_M, _MEDIAN_RADIUS_M = 2.0, 10.0, 10.0
_COVERED = 0.9  # a 95% radius may miss one click in twelve
_LONG_S, _WARM_UP_S, _FLAT = 1800, 300, 0.05


class Check(NamedTuple):
    """One row of the table."""

    name: str
    measured: str
    target: str
    met: bool


def single_frame_errors_m(orbit: Orbit, targets: list[OrbitObject]) -> list[float]:
    """The errors of box prompts on frames all round the lap, each located without tracking."""
    locator, errors_m = Locator.open(orbit.map_path, map_accuracy_m=MAP_ACCURACY_M), []
    for index in range(0, orbit.lap, orbit.lap // _SINGLE_FRAMES):
        frame, rendering = orbit.frame(index), orbit.rendering(index)
        errors_m += [
            target.truth.error_m(locator.locate(frame, Prompt(box=box)))
            for target in targets
            if (box := rendering.box_of(target.id))
        ]
    return errors_m


def prompt_all(station: Station, orbit: Orbit, targets: list[OrbitObject]) -> None:
    """Boxes each object on the lap's next first frame."""
    prompts = [orbit.box(0, target) for target in targets]
    start = (station.sent[-1][0] // orbit.lap + 1) * orbit.lap
    stamp = wait_until(
        "a lap", lambda: [one for index, one in list(station.sent)[-99:] if index == start], 60
    )
    for target, prompt in zip(targets, prompts, strict=True):
        station.ask(target.name, prompt, stamp[0])


def lap(
    station: Station, orbit: Orbit, targets: list[OrbitObject], single_m: list[float]
) -> Iterator[Check]:
    """Tracks five objects for one lap, and checks rate, latency and fused error."""
    prompt_all(station, orbit, targets)
    first, started = station.sent[-1][0] + 1, time.time()
    wait_until("the lap's end", lambda: station.sent[-1][0] > first + orbit.lap + RATE_HZ, 120)
    stamps = {seconds(one) for index, one in list(station.sent) if 0 <= index - first < orbit.lap}
    tracked = [one for one in list(station.fixes) if one[2] in stamps and one[3] == "tracked"]
    share = len({one[1:3] for one in tracked}) / (orbit.lap * len(targets))
    delays_ms = [1000 * (arrival - stamp_s) for arrival, _, stamp_s, _ in tracked]
    rate_hz = (station.sent[-1][0] - first) / (time.time() - started)
    name = f"1280x720 at {rate_hz:.1f} Hz, five objects"
    yield Check(f"{name}: fixes", f"{share:.1%}", "90% of frames", share >= 0.9 and rate_hz > 29)
    median_ms, late_ms = np.percentile(delays_ms, (50, 95))
    measured = f"{late_ms:.1f} ms (median {median_ms:.1f})"
    yield Check("frame to fix, 95th percentile", measured, "under 50 ms", late_ms < 50)

    last = {one.id: fix_from_message(one) for one in station.state.objects}
    errors_m = np.array([target.truth.error_m(last[target.name]) for target in targets])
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


def clicks(station: Station, orbit: Orbit) -> Iterator[Check]:
    """Clicks at random pixels, each on a new frame, while the five objects are still tracked."""
    pixels = np.random.default_rng(0).uniform((80, 120), (1200, 660), (_CLICKS, 2))
    times_ms, answers = [], []
    for x, y in pixels.tolist():
        answer, took_s = station.ask("click", Prompt(point=(x, y)))
        times_ms.append(1000 * took_s if answer.status != answer.NONE else np.inf)
        answers.append(answer)
        station.cancel("click")
        time.sleep(0.7)
    measured = f"{max(times_ms):.0f} ms (median {np.median(times_ms):.0f})"
    yield Check(
        f"click to first fix, slowest of {_CLICKS}", measured, "under 500 ms", max(times_ms) < 500
    )
    # Only now, since rendering the truth would slow the timed clicks.
    indices = {seconds(stamp): index for index, stamp in list(station.sent)}
    fixes, errors_m = [fix_from_message(answer) for answer in answers], []
    for pixel, answer, fix in zip(pixels, answers, fixes, strict=True):
        index = indices.get(seconds(answer.header.stamp))  # a refusal may name no frame
        errors_m.append(np.inf if index is None else orbit.truth_at(index, pixel).error_m(fix))
    yield from click_accuracy(fixes, errors_m)


def click_accuracy(fixes: list[Fix], errors_m: list[float]) -> Iterator[Check]:
    """Checks that clicks land near the truth, and within a radius that is narrow enough to use."""
    matched = sum(fix.status is Status.MATCHED for fix in fixes)
    median_m, worst_m = float(np.median(errors_m)), max(errors_m)
    yield Check(
        "clicks: error",
        f"median {median_m:.2f} m, worst {worst_m:.2f} m; {matched} of {len(fixes)} matched",
        f"under {_MEDIAN_ERROR_M:g} m and {_WORST_ERROR_M:g} m; all matched",
        median_m < _MEDIAN_ERROR_M and worst_m < _WORST_ERROR_M and matched == len(fixes),
    )
    radii_m = np.array([fix.position.radius95_m if fix.position else np.nan for fix in fixes])
    covered, radius_m = int(np.sum(np.array(errors_m) <= radii_m)), float(np.median(radii_m))
    yield Check(
        "clicks: within their radius",
        f"{covered} of {len(fixes)}; median radius {radius_m:.1f} m",
        f"{_COVERED:.0%}; under {_MEDIAN_RADIUS_M:g} m",
        covered >= _COVERED * len(fixes) and radius_m < _MEDIAN_RADIUS_M,
    )


def long_flight(station: Station, pid: int) -> Iterator[Check]:
    """Checks memory over half an hour, with a click every five seconds and words every minute."""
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
