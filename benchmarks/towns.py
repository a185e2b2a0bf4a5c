"""People and vehicles beside buildings, in generated towns that training never saw."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.field import print_row
from mopt_ros.locate.fix import Fix
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.locator import Locator
from mopt_ros.locate.prompt import Prompt
from mopt_ros.replay.scoring import Truth, score
from mopt_ros.sim.town import Flight, Renderer, Town, TownObject, write_map

SEEDS = (11, 12, 13)
_MOVING = ("person", "car", "truck")
_BUILDINGS = ("house", "warehouse", "apartment block", "office building")
_BESIDE_M, _FRAMES, _PER_KIND = 6.0, 6, 3


def beside_buildings(
    seed: int, pitch_deg: float, frames: int = _FRAMES
) -> Iterator[tuple[str, str, Fix, Truth]]:
    """The kind of object, the kind of prompt, the fix and the truth, along a flight at 70 m."""
    town = Town.generate(seed)
    renderer, flight = Renderer(town), Flight(town, seed, height_m=70, pitch_deg=pitch_deg)
    things = [
        thing
        for thing in town.objects
        if thing.kind in _MOVING and _is_beside_building(town, thing)
    ]
    with tempfile.TemporaryDirectory() as folder:
        write_map(town, Path(folder) / "map.tif")
        locator = Locator.open(Path(folder) / "map.tif", map_accuracy_m=0.5)
        for time_s in np.arange(frames) * flight.period_s / frames:
            rendering = renderer.render(flight.camera, flight.pose(time_s))
            frame = Frame(rendering.image, flight.camera, flight.telemetry(time_s))
            areas = np.bincount(rendering.object_ids.ravel(), minlength=len(town.objects) + 1)
            for kind, kinds in (("person", _MOVING[:1]), ("vehicle", _MOVING[1:])):
                for thing in [one for one in things if one.kind in kinds and areas[one.id] >= 12][
                    :_PER_KIND
                ]:
                    truth = Truth(*town.frame.to_geodetic(thing.centre_m).tolist())
                    y, x = np.argwhere(rendering.object_ids == thing.id).mean(axis=0) + 0.5
                    yield (
                        kind,
                        "box",
                        locator.locate(frame, Prompt(box=rendering.box_of(thing.id))),
                        truth,
                    )
                    yield kind, "click", locator.locate(frame, Prompt(point=(x, y))), truth


def _is_beside_building(town: Town, thing: TownObject) -> bool:
    outlines = (one.outline_m.astype(np.float32) for one in town.objects if one.kind in _BUILDINGS)
    return any(
        cv2.pointPolygonTest(outline, thing.centre_m.tolist(), True) > -_BESIDE_M
        for outline in outlines
    )


def main() -> None:
    """Prints the table."""
    names = ("prompts", "median_m", "within_5_m", "matched", "wrong", "covered", "median_radius_m")
    print_row(["pitch", "object", "prompt", *names], header=True)
    for pitch_deg in (-90, -45):
        results = [result for seed in SEEDS for result in beside_buildings(seed, pitch_deg)]
        for group in sorted({result[:2] for result in results}):
            chosen = {
                str(index): result for index, result in enumerate(results) if result[:2] == group
            }
            fixes = [(key, result[2]) for key, result in chosen.items()]
            figures = score(fixes, {key: result[3] for key, result in chosen.items()})
            print_row([pitch_deg, *group, *(figures[name] for name in names)])


if __name__ == "__main__":
    main()
