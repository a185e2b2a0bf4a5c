"""Times each stage of a fix on this computer, over the generated town."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

from mopt_ros.core.atomic import temporary_folder
from mopt_ros.engines import Engines
from mopt_ros.geometry.camera import Camera
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.locator import Locator
from mopt_ros.locate.prompt import Prompt
from mopt_ros.maps.satellite import SatelliteMap
from mopt_ros.sim.town import DEMO_SEED, Flight, Renderer, Town, write_map
from mopt_ros.track import Tracker

_RUNS, _RATE_HZ, _TRACKED, _OBJECTS = 5, 30, 16, 5
_COLOURS = ("red", "white", "grey", "blue", "green")


def time_stages(engines: Engines, camera: Camera) -> Iterator[tuple[str, float]]:
    """Each stage's name and median seconds, as soon as it is known."""
    yield "loading the models", seconds_of(engines.load_all)
    for name, graph in engines.bundle.graphs.items():
        run = partial(engines.run, name, **engines.bundle.reference(graph)[0])
        yield f"one run of the graph '{name}'", median(seconds_of(run) for _ in range(_RUNS))
    town = Town.generate(DEMO_SEED)
    flight, renderer = Flight(town), Renderer(town)

    def frame_at(time_s: float) -> Frame:
        image = renderer.render(camera, flight.pose(time_s)).image
        return Frame(image, camera, flight.telemetry(time_s))

    with temporary_folder() as folder:
        write_map(town, folder / "map.tif")
        locator = Locator(SatelliteMap(folder / "map.tif"), None, engines)
        yield from _prompts(locator, [frame_at(3 * run) for run in range(_RUNS)])
        yield from _tracking(locator, frame_at)


def _prompts(locator: Locator, frames: list[Frame]) -> Iterator[tuple[str, float]]:
    times: dict[str, list[float]] = {}
    for frame, colour in zip(frames, _COLOURS, strict=True):
        x, y = frame.camera.width / 2, frame.camera.height / 2
        stages = {
            "a click on a new frame": Prompt(point=(x, y)),
            "another click on that frame": Prompt(point=(0.8 * x, 1.2 * y)),
            "a box on that frame": Prompt(box=(x, y, 1.2 * x, 1.3 * y)),
            "the first words on that frame": Prompt(text=f"the {colour} house"),
            "other words on that frame": Prompt(text=f"the {colour} car"),
        }
        for name, prompt in stages.items():
            times.setdefault(name, []).append(seconds_of(partial(locator.locate, frame, prompt)))
    return ((name, median(values)) for name, values in times.items())


def _tracking(locator: Locator, frame_at: Callable[[float], Frame]) -> Iterator[tuple[str, float]]:
    tracker = Tracker(locator)
    seen = tracker.take(0, frame_at(0))
    for number in range(_OBJECTS):
        point = (seen.frame.camera.width * (0.3 + 0.1 * number), seen.frame.camera.height / 2)
        tracker.follow(tracker.start(str(number), seen, Prompt(point=point)), lambda _: None)
    following, matching = [], []
    for index in range(1, _TRACKED):
        frame, started = frame_at(index / _RATE_HZ), time.perf_counter()
        tracker.see(seen := tracker.take(index / _RATE_HZ, frame))
        following.append(time.perf_counter() - started)
        if index % (_TRACKED // _RUNS) == 0:
            matching.append(seconds_of(partial(tracker.register, seen)))
    yield f"following {_OBJECTS} objects through one frame", median(following)
    yield "matching a frame in flight", median(matching)


def seconds_of(work: Callable[[], object]) -> float:
    """How long one call takes."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
