"""Time and memory on generated maps of 1, 9 and 100 km², with a position and without one."""

from __future__ import annotations

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.windows import Window

from benchmarks.field import print_row
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.locator import Locator
from mopt_ros.locate.prompt import Prompt
from mopt_ros.replay.scoring import Truth
from mopt_ros.sim.town import Flight, Renderer, Town, map_image

_TOWN_M, _TOWN_PX = 512, 1024
_SEED, _OTHER_SEEDS = 20, range(21, 29)


def write_large_map(path: Path, towns_a_side: int) -> None:
    """The flight's town once, among other towns that are turned, mirrored and scaled at random."""
    town, *others = (Town.generate(seed, _TOWN_M) for seed in (_SEED, *_OTHER_SEEDS))
    own, *pictures = (map_image(one, _TOWN_M / _TOWN_PX) for one in (town, *others))
    rng, side, middle = np.random.default_rng(0), towns_a_side * _TOWN_PX, towns_a_side // 2
    corner_m, pixel_m = (middle + 0.5) * _TOWN_M, _TOWN_M / _TOWN_PX
    profile = {"tiled": True, "compress": "jpeg", "photometric": "ycbcr", "dtype": "uint8"}
    transform = rasterio.Affine(pixel_m, 0, -corner_m, 0, -pixel_m, corner_m)
    with rasterio.open(
        path, "w", "GTiff", side, side, 3, town.frame.crs, transform, **profile
    ) as file:
        for row, column in np.ndindex(towns_a_side, towns_a_side):
            turn = cv2.getRotationMatrix2D(
                (_TOWN_PX / 2,) * 2, rng.uniform(0, 360), rng.uniform(0.8, 1.3)
            )
            other = pictures[rng.integers(len(pictures))]
            other = cv2.warpAffine(other, turn, (_TOWN_PX,) * 2, borderMode=cv2.BORDER_REFLECT)
            window = Window(column * _TOWN_PX, row * _TOWN_PX, _TOWN_PX, _TOWN_PX)
            file.write(
                (own if row == column == middle else other).transpose(2, 0, 1), window=window
            )


def _measure(path: Path, task: str) -> tuple[float, float, str]:
    """Seconds, peak megabytes and outcome of one task. Each runs in a process of its own."""
    locator, seconds, errors = Locator.open(path), [], []
    if task == "index":
        started = time.perf_counter()
        outcome = f"{locator.index_map().stat().st_size / 1e6:.1f} MB on disk"
        return time.perf_counter() - started, _peak_mb(), outcome
    town = Town.generate(_SEED, _TOWN_M)
    renderer, flight = Renderer(town), Flight(town)
    for time_s in (0, 25, 50):
        rendering = renderer.render(flight.camera, flight.pose(time_s))
        telemetry = flight.telemetry(time_s)
        if task != "with a position":
            telemetry = replace(telemetry, lat=None, lon=None, yaw_deg=None)
        started = time.perf_counter()
        fix = locator.locate(
            Frame(rendering.image, flight.camera, telemetry), Prompt(point=(640, 400))
        )
        seconds.append(time.perf_counter() - started)
        truth = Truth(
            *town.frame.to_geodetic(rendering.points_m(np.array([[640, 400]]))[0]).tolist()
        )
        errors.append(f"{fix.status.value} {truth.error_m(fix):.1f} m")
    return float(np.median(seconds)), _peak_mb(), ", ".join(errors)


def _peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    """Prints the table."""
    print_row(["km²", "task", "seconds", "peak MB", "outcome"], header=True)
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder:
        for towns_a_side in (2, 6, 20):
            path = Path(folder) / f"{towns_a_side}.tif"
            with ProcessPoolExecutor(1, spawn) as pool:
                pool.submit(write_large_map, path, towns_a_side).result()
            for task in ("with a position", "index", "no position or heading"):
                with ProcessPoolExecutor(1, spawn) as pool:
                    seconds, peak_mb, outcome = pool.submit(_measure, path, task).result()
                print_row(
                    [(towns_a_side * _TOWN_M / 1000) ** 2, task, seconds, round(peak_mb), outcome]
                )
            Locator.open(path).index_map().unlink()


if __name__ == "__main__":
    main()
