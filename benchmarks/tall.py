"""Prompts on and around tall buildings at 45 degrees, in generated towns that no fit has seen."""

from __future__ import annotations

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from benchmarks.field import print_row
from mopt_ros.core.arrays import Array
from mopt_ros.locate.fix import Fix
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.locator import Locator
from mopt_ros.locate.prompt import Prompt
from mopt_ros.replay.scoring import Truth, score
from mopt_ros.sim.town import Flight, Renderer, Rendering, Town, write_map
from mopt_training.data.surface_model import write_surface_model

SEEDS = (11, 12, 13, 14, 15, 16)
HEIGHTS_M = (60, 90, 120, 60, 90, 120)
"""Of the frames, which are spread over one lap."""
HIGH, BOX = "click over 10 m up", "box on a tall building"
_TOWERS = ("apartment block", "office building")
_HIGH_M, _NEAR_PX, _LEAST_BOX_PX = 10, 25, 3000
_HIGH_CLICKS, _GROUND_CLICKS, _BOXES = 8, 2, 2


def prompts_at_towers(
    rng: Generator, town: Town, rendering: Rendering
) -> Iterator[tuple[str, Prompt, Array]]:
    """The table's row, the prompt, and its true place. Clicks are drawn evenly over the frame."""
    ids, camera = rendering.object_ids, rendering.camera
    towers = [one for one in town.objects if one.kind in _TOWERS]
    on_tower = np.isin(ids, [one.id for one in towers])
    cells = rng.integers(0, (camera.width, camera.height), (4000, 2))
    (x, y), points_m = cells.T, rendering.points_m(cells + 0.5)
    is_high = on_tower[y, x] & (points_m[:, 2] > _HIGH_M)
    gaps_px = cv2.distanceTransform((~on_tower).view(np.uint8), cv2.DIST_L2, 3)
    is_near = (gaps_px[y, x] < _NEAR_PX) & (points_m[:, 2] < 0.1)
    padded = np.pad(on_tower, ((_NEAR_PX, _NEAR_PX), (0, 0)))
    above, below = padded[y, x], padded[y + 2 * _NEAR_PX, x]
    for row, chosen, count in (
        (HIGH, is_high, _HIGH_CLICKS),
        ("ground before a tower", is_near & above & ~below, _GROUND_CLICKS),
        ("ground beside a tower", is_near & ~above & ~below, _GROUND_CLICKS),
        ("ground behind a tower", is_near & below, _GROUND_CLICKS),
    ):
        for index in np.flatnonzero(chosen)[:count]:
            yield row, Prompt(point=tuple((cells[index] + 0.5).tolist())), points_m[index]
    areas = np.bincount(ids.ravel(), minlength=len(town.objects) + 1)
    areas[np.concatenate([ids[[0, -1]].ravel(), ids[:, [0, -1]].ravel()])] = 0
    for tower in [one for one in towers if areas[one.id] > _LEAST_BOX_PX][:_BOXES]:
        yield BOX, Prompt(box=rendering.box_of(tower.id)), tower.centre_m


def around_towers(
    seed: int, with_surface_model: bool, threads: int | None = None
) -> Iterator[tuple[str, Fix, Truth]]:
    """The table's row, the fix and the truth, for each prompt of one town."""
    town, rng = Town.generate(seed), np.random.default_rng(seed)
    renderer = Renderer(town)
    with tempfile.TemporaryDirectory() as folder:
        map_path, dem_path = Path(folder) / "map.tif", Path(folder) / "dem.tif"
        write_map(town, map_path)
        if with_surface_model:
            write_surface_model(town, dem_path)
        locator = Locator.open(
            map_path, dem_path if with_surface_model else None, map_accuracy_m=0.5, threads=threads
        )
        for index, height_m in enumerate(HEIGHTS_M):
            flight = Flight(town, seed, height_m, pitch_deg=-45)
            time_s = index * flight.period_s / len(HEIGHTS_M)
            rendering = renderer.render(flight.camera, flight.pose(time_s))
            frame = Frame(rendering.image, flight.camera, flight.telemetry(time_s))
            for row, prompt, place_m in prompts_at_towers(rng, town, rendering):
                truth = Truth(*town.frame.to_geodetic(place_m).tolist())
                yield row, locator.locate(frame, prompt), truth


def main() -> None:
    """Prints the table. Its last column counts every fix, whatever its status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, help="for each run of a network")
    threads = parser.parse_args().threads
    names = (
        "prompts",
        "median_m",
        "within_5_m",
        "within_10_m",
        "matched",
        "wrong",
        "median_radius_m",
    )
    print_row(["DEM", "prompt", *names, "within the radius"], header=True)
    for dem in ("none", "surface model"):
        rows: dict[str, list[tuple[Fix, Truth]]] = defaultdict(list)
        for seed in SEEDS:
            for row, fix, truth in around_towers(seed, dem != "none", threads):
                rows[row].append((fix, truth))
        for row, results in sorted(rows.items()):
            fixes = [(str(index), fix) for index, (fix, _) in enumerate(results)]
            figures = score(fixes, {str(index): one for index, (_, one) in enumerate(results)})
            held = [
                one.error_m(fix) <= fix.position.radius95_m for fix, one in results if fix.position
            ]
            print_row([dem, row, *(figures[name] for name in names), float(np.mean(held))])


if __name__ == "__main__":
    main()
