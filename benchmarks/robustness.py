"""Clicks on the evaluation flights with false or missing telemetry, small views and wrong maps."""

from __future__ import annotations

import argparse
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.field import CAMPUS, DEFAULT_FOLDER, MAP_ACCURACY_M, TOWN, Case, Run, print_row
from mopt_ros import Frame, Locator, Prompt, Telemetry
from mopt_ros.core.cores import core_count
from mopt_ros.files.flight import FrameTable, frame_name, read_prompt_rows
from mopt_ros.registration.prior import prior_from_telemetry
from mopt_ros.replay.batch import Batch
from mopt_ros.replay.scoring import read_truth, score

_TOWN_HEIGHT_M, _TOWN_WIDTH_M = 78, 146
_LOW_HEIGHT_M, _LOW_WIDTH_M = 30, 42


@dataclass(frozen=True)
class Cropped(Case):
    """A downward camera's frames, enlarged about their first click, with the aircraft moved there.

    With `height_m`, lens and height are those of a lower flight. Without, they are left false.
    """

    zoom: float = 1
    height_m: float | None = None


def _changed(**changes: Callable[[float], float | None]) -> Callable[[Telemetry], Telemetry]:
    def spoil(telemetry: Telemetry) -> Telemetry:
        values = {name: change(getattr(telemetry, name)) for name, change in changes.items()}
        return replace(telemetry, **values)

    return spoil


def _town(name: str, **changes: Callable[[float], float | None]) -> Case:
    return replace(TOWN, name=f"town, {name}", spoilt=_changed(**changes))


def _hard(site: str, name: str = "", **fields: Callable[[Telemetry], Telemetry]) -> Case:
    return Case(f"{site}{name}", f"hard/{site}", f"hard/{site}/map.tif", None, **fields)


_LOST = _changed(lat=lambda _: None, yaw_deg=lambda _: None)
# Each flight's track, laid over the other's map.
_NORTH_DEG, _EAST_DEG = 61.5068, 87.1487
ELSEWHERE = Case(
    "wrong map: campus placed on the town's", "campus", TOWN.map,
    spoilt=_changed(lat=lambda lat: lat - _NORTH_DEG, lon=lambda lon: lon - _EAST_DEG),
)  # fmt: skip
_TO_CAMPUS = _changed(lat=lambda lat: lat + _NORTH_DEG, lon=lambda lon: lon + _EAST_DEG)
_LOW = Cropped(
    "town, cropped to 42 by 24 m", "town", TOWN.map,
    zoom=_TOWN_WIDTH_M / _LOW_WIDTH_M, height_m=_LOW_HEIGHT_M,
)  # fmt: skip
CASES = (
    TOWN,
    CAMPUS,
    _town("yaw +180°", yaw_deg=lambda yaw: (yaw + 180) % 360),
    _town("yaw +40°", yaw_deg=lambda yaw: (yaw + 40) % 360),
    _town("height +150 m", height_m=lambda height: height + 150),
    _town("height halved", height_m=lambda height: height / 2),
    _town("position 400 m off", lat=lambda lat: lat + 0.0036),
    _town("position 100 m off", lat=lambda lat: lat + 0.0009),
    _town("pitch given as -8°", pitch_deg=lambda _: -8),
    *(Cropped(f"town, zoom {zoom}x", "town", TOWN.map, zoom=zoom) for zoom in (2, 3, 4)),
    replace(TOWN, name="town, no position or heading", spoilt=_LOST),
    _LOW,
    _hard("towers"),
    _hard("winter"),
    _hard("winter", ", no telemetry", spoilt=lambda _: Telemetry()),
    _hard("hills"),
    ELSEWHERE,
    replace(ELSEWHERE, name="wrong map: campus as logged, with the town's", spoilt=TOWN.spoilt),
    replace(ELSEWHERE, name="wrong map: campus sought on the town's", spoilt=_LOST),
    Case("wrong map: town placed on the campus's", "town", CAMPUS.map, spoilt=_TO_CAMPUS),
    Case("wrong map: town as logged, with the campus's", "town", CAMPUS.map),
    replace(_LOW, name="wrong map: town crops on the campus's", map=CAMPUS.map, spoilt=_TO_CAMPUS),
)
_FIGURES = (
    "prompts", "median_m", "within_5_m", "matched", "wrong", "answered", "held", "median_radius_m"
)  # fmt: skip


class _AlteredFlight(FrameTable):
    """A site's frames as a case alters them."""

    def __init__(self, path: Path, case: Case) -> None:
        super().__init__(path)
        self._case = case
        self.windows: dict[str, tuple[int, int, int, int]] = {}

    def crop(self, name: str, prompts: dict[str, Prompt], zoom: float) -> dict[str, Prompt]:
        """Chooses a frame's window, and gives the clicks that lie in it."""
        camera = super().frame(name).camera
        size = np.array([camera.width, camera.height])
        points = {key: prompt.anchor for key, prompt in prompts.items()}
        sides = np.rint(size / zoom).astype(int)
        share = np.random.default_rng(zlib.crc32(name.encode())).uniform(0.15, 0.85, 2)
        corner = (next(iter(points.values())) - share * sides).clip(0, size - sides).astype(int)
        self.windows[name] = (*corner.tolist(), *sides.tolist())
        pixels = {key: (point - corner) * size / sides for key, point in points.items()}
        return {key: Prompt(tuple(at)) for key, at in pixels.items() if camera.contains(at)}

    def frame(self, name: str) -> Frame:
        """The altered frame."""
        frame, case = super().frame(name), self._case
        if isinstance(case, Cropped):
            x, y, width, height = self.windows[name]
            camera, telemetry = frame.camera, frame.telemetry
            view = prior_from_telemetry(telemetry, camera, True, None, (0, 0)).view
            below_m = view.pixel_to_world(np.array([[x + width / 2, y + height / 2]]))[0]
            lat, lon = view.frame.to_geodetic(below_m).tolist()
            size = (camera.width, camera.height)
            image = cv2.resize(
                frame.image[y : y + height, x : x + width], size, interpolation=cv2.INTER_CUBIC
            )
            lower = (case.height_m or _TOWN_HEIGHT_M) / _TOWN_HEIGHT_M
            camera = camera.zoomed(case.zoom * lower if case.height_m else 1)
            telemetry = replace(telemetry, lat=lat, lon=lon, height_m=view.height_m * lower)
            frame = Frame(image, camera, telemetry)
        return replace(frame, telemetry=case.spoilt(frame.telemetry))


def run_flight(folder: Path, case: Case, every: int = 1, alone: bool = False) -> Run:
    """A case as `mopt batch` answers it, or with each frame `alone`."""
    site = folder / case.site
    frames, rows = _AlteredFlight(site / "frames.csv", case), read_prompt_rows(site / "clicks.csv")
    names = sorted({frame_name(row) for row in rows})
    names = names[min(every // 2, len(names) - 1) :: every]
    rows = [row for row in rows if frame_name(row) in names]
    locator = Locator.open(
        folder / case.map, case.dem and folder / case.dem, map_accuracy_m=MAP_ACCURACY_M, threads=1
    )
    flights = (
        [[row for row in rows if frame_name(row) == name] for name in names] if alone else [rows]
    )
    started, fixes = time.perf_counter(), []
    for part in flights:
        batch = Batch(frames, part)
        if isinstance(case, Cropped):
            for name, prompts in batch.prompts.items():
                batch.prompts[name] = frames.crop(name, prompts, case.zoom)
        batch.locate(locator, core_count())
        fixes += [(part[int(key)].text("id"), fix) for key, fix in batch.results.fixes.items()]
    seconds = (time.perf_counter() - started) / len(names)
    return Run(fixes, read_truth(site / "clicks_truth.csv"), seconds)


def main() -> None:
    """Prints the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--field", type=Path, default=DEFAULT_FOLDER, help="the evaluation flights")
    parser.add_argument("--every", type=int, default=1, help="use only every N-th frame")
    parser.add_argument("--only", nargs="+", default=[""], help="cases whose name holds one")
    parser.add_argument("--alone", action="store_true", help="no frame learns from the others")
    options = parser.parse_args()
    print_row(["case", *_FIGURES, "seconds a frame"], header=True)
    for case in CASES:
        if any(part in f"{case.name}." for part in options.only):
            result = run_flight(options.field, case, options.every, options.alone)
            figures = score(result.fixes, result.truth)
            print_row([case.name, *(figures[key] for key in _FIGURES), result.seconds])


if __name__ == "__main__":
    main()
