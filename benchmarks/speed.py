"""Speed beside the peers, in one run on the same cores. It fails when a target is missed."""

from __future__ import annotations

import argparse
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import cycle, groupby
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.baselines import XFeat
from benchmarks.field import DEFAULT_FOLDER, TOWN, print_row
from benchmarks.orbit import RATE_HZ, Orbit
from benchmarks.torch_peers import owl_vit_alone, paper_mopt
from mopt_ros.files.flight import FrameTable, frame_name, prompt_of, read_prompt_rows
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.locator import Locator
from mopt_ros.locate.prompt import Prompt
from mopt_ros.sim.town.stage_times import seconds_of
from mopt_ros.track import Tracker

_MOPT = [sys.executable, "-c", "import sys; from mopt_ros.cli import main; sys.exit(main())"]
_LOAD_DINO = (
    "import torch, transformers; transformers.AutoModel.from_pretrained('facebook/dinov2-small')"
)
_TRACKED_FRAMES = 120


class Race(NamedTuple):
    """Our seconds and the peer's, and how many times as fast we should be."""

    work: str
    peer: str
    ours_s: float
    peer_s: float
    target: float


def _in_turn(pairs: Iterable[Iterable[Callable[[], object]]]) -> list[float]:
    """Each side's median. Taking turns shares out whatever else the machine is doing."""
    times = [[seconds_of(work) for work in pair] for pair in pairs]
    return [median(side) for side in zip(*times, strict=True)]


def _process(*command: object) -> Callable[[], object]:
    return partial(subprocess.run, list(map(str, command)), check=True, capture_output=True)


def _prompted(site: Path, table: str, part: str) -> Iterator[tuple[Frame, list[Prompt]]]:
    frames, rows = FrameTable(site / "frames.csv"), read_prompt_rows(site / table)
    for name, group in groupby(sorted(rows, key=frame_name), frame_name):
        yield frames.frame(name), [prompt_of(row, [part]) for row in group]


def _warm_locator(field: Path) -> Locator:
    """Its models are loaded, and it has seen none of the map."""
    locator = Locator.open(field / TOWN.map)
    for graph in locator.engines.bundle.graphs.values():
        locator.engines.run(graph.name, **locator.engines.bundle.reference(graph)[0])
    return locator


def _batch(field: Path, folder: Path) -> Iterator[Race]:
    tables = (field / "town/frames.csv", field / "town/clicks.csv")
    ours = _process(*_MOPT, "batch", *tables, "--map", field / TOWN.map, "-o", folder / "ours.csv")
    peer = _process(sys.executable, "-m", "benchmarks.peer_batch", field, folder / "peer.csv")
    ours_s, peer_s = _in_turn([(ours, peer)])
    yield Race(
        "batch of the town's clicks, whole process", "XFeat + LighterGlue", ours_s, peer_s, 2
    )


def _one_prompt(field: Path, _: Path) -> Iterator[Race]:
    locator, paper = _warm_locator(field), paper_mopt()
    pairs = (
        (partial(locator.locate, frame, prompts[0]), partial(paper, frame.image, prompts[0]))
        for frame, prompts in _prompted(field / "town", "clicks.csv", "point")
    )
    ours_s, peer_s = _in_turn(pairs)
    yield Race("a click on a new frame", "the paper's MoPT at 518 px", ours_s, peer_s, 8)


def _tracked(_: Path, folder: Path) -> Iterator[Race]:
    orbit = Orbit(folder, _TRACKED_FRAMES)
    tracker, peer = Tracker(Locator.open(orbit.map_path)), XFeat(orbit.map_path, None)
    prompt = orbit.box(0, orbit.targets[0])
    tracker.follow(tracker.start("car", tracker.take(0, orbit.frame(0)), prompt), lambda _: None)
    ours_s, peer_s = [], []
    for index in range(1, _TRACKED_FRAMES):
        frame, started = orbit.frame(index), time.perf_counter()
        seen = tracker.take(index / RATE_HZ, frame)
        (update,) = tracker.see(seen)
        ours_s.append(time.perf_counter() - started)
        if index % (RATE_HZ // 2) == 0:
            tracker.register(seen)  # In the node this runs beside the frames.
            peer_s.append(
                seconds_of(partial(peer.locate, frame, Prompt(point=update.fix.frame_point)))
            )
    yield Race(
        "a tracked frame", "XFeat + LighterGlue", sum(ours_s) / len(ours_s), median(peer_s), 30
    )


def _words(field: Path, _: Path) -> Iterator[Race]:
    locator, owl = _warm_locator(field), owl_vit_alone()
    # A text that has not been read before, as those of the table are not either.
    others = (
        Prompt(text=f"the {colour} roof {place}")
        for place in ("on the left", "at the top", "on the right", "near the road", "by the trees")
        for colour in ("red", "grey", "dark", "white", "brown", "blue")
    )
    triples = (
        (
            partial(locator.locate, frame, prompts[0]),
            partial(locator.locate, frame, other),
            partial(owl, frame.image, prompts[0].text),
        )
        for (frame, prompts), other in zip(
            _prompted(field / "town", "objects.csv", "text"), cycle(others)
        )
    )
    first_s, second_s, peer_s = _in_turn(triples)
    yield Race("words on a new frame, whole fix", "OWL-ViT alone", first_s, peer_s, 1 / 1.25)
    yield Race("other words on that frame", "OWL-ViT alone", second_s, peer_s, 10)


def _cold(field: Path, _: Path) -> Iterator[Race]:
    row = read_prompt_rows(field / "town/clicks.csv")[0]
    frame = FrameTable(field / "town/frames.csv").frame(frame_name(row))
    telemetry = frame.telemetry
    hfov = 2 * math.degrees(math.atan(frame.camera.width / 2 / frame.camera.fx))
    flags = {
        "map": field / TOWN.map, "point": f"{row.text('x')},{row.text('y')}",
        "lat": telemetry.lat, "lon": telemetry.lon, "height": telemetry.height_m,
        "yaw": telemetry.yaw_deg, "pitch": telemetry.pitch_deg, "hfov": hfov,
    }  # fmt: skip
    image = field / "town" / frame_name(row)
    ours = _process(
        *_MOPT, "locate", image, *(f"--{name}={value}" for name, value in flags.items())
    )
    ours_s, peer_s = _in_turn([(ours, _process(sys.executable, "-c", _LOAD_DINO))] * 5)
    yield Race("mopt locate, cold process", "importing torch, loading DINOv2", ours_s, peer_s, 2)


def main() -> int:
    """Prints the table."""
    races = {
        "batch": _batch,
        "click": _one_prompt,
        "track": _tracked,
        "words": _words,
        "cold": _cold,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--field", type=Path, default=DEFAULT_FOLDER, help="the evaluation flights")
    parser.add_argument("--only", nargs="+", choices=races, default=races)
    options = parser.parse_args()
    if not (options.field / TOWN.map).exists():
        parser.error(f"the evaluation flights are not in {options.field}")
    print_row(
        ["work", "peer", "ours, ms", "peer, ms", "times as fast", "target", "met"], header=True
    )
    missed = 0
    with tempfile.TemporaryDirectory() as folder:
        for race in (
            race for name in options.only for race in races[name](options.field, Path(folder))
        ):
            ratio = race.peer_s / race.ours_s
            times = (f"{1000 * one:.1f}" for one in (race.ours_s, race.peer_s))
            print_row(
                [*race[:2], *times, ratio, race.target, "yes" if ratio >= race.target else "NO"]
            )
            missed += ratio < race.target
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
