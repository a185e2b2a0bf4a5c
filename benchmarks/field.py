"""The evaluation flights, and how a method is run over them."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Protocol

from mopt_ros.files.flight import PROMPT_PARTS, FrameTable, frame_name, prompt_of, read_prompt_rows
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.locate.fix import Fix
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.locator import Locator
from mopt_ros.locate.prompt import Prompt
from mopt_ros.maps.dem import Dem
from mopt_ros.maps.satellite import SatelliteMap
from mopt_ros.replay.scoring import Truth, read_truth

DEFAULT_FOLDER = Path(__file__).resolve().parents[2] / "shared" / "field"
MAP_ACCURACY_M = 3.0
"""Stands for the references' own error."""


class Method(Protocol):
    """Anything that answers as a Locator does."""

    def locate(self, frame: Frame, prompt: Prompt) -> Fix:
        """The fix for one prompt."""


MethodOf = Callable[[Path, Path | None], Method]
"""Opens a method on a map and a DEM."""


@dataclass(frozen=True)
class Case:
    """One site's frames over a map, with their telemetry as logged or `spoilt`."""

    name: str
    site: str
    map: str
    dem: str | None = None
    spoilt: Callable[[Telemetry], Telemetry] = lambda telemetry: telemetry


TOWN = Case("town", "town", "town/map.tif")
CAMPUS = Case("campus with DEM", "campus", "campus/map.tif", "campus/dem.tif")


@dataclass(frozen=True)
class Run:
    """A method's fixes by id, their references, and the seconds it took for each frame."""

    fixes: list[tuple[str, Fix]]
    truth: dict[str, Truth]
    seconds: float


def ours(map_path: Path, dem_path: Path | None) -> Method:
    """The whole pipeline, with its defaults."""
    return Locator.open(map_path, dem_path, map_accuracy_m=MAP_ACCURACY_M)


def open_maps(map_path: Path, dem_path: Path | None) -> tuple[SatelliteMap, Dem | None]:
    """For the methods that are not a Locator."""
    return SatelliteMap(map_path), Dem(dem_path) if dem_path else None


def run(
    folder: Path, case: Case, method_of: MethodOf, table: str = "clicks", every: int = 1,
    combinations: Sequence[Collection[str]] = (PROMPT_PARTS,),
) -> list[Run]:  # fmt: skip
    """One run for each combination of prompt parts, over `every`-th frame that has prompts."""
    site = folder / case.site
    frames, truth = FrameTable(site / "frames.csv"), read_truth(site / f"{table}_truth.csv")
    rows = sorted(read_prompt_rows(site / f"{table}.csv"), key=frame_name)
    groups = [(name, list(group)) for name, group in groupby(rows, frame_name)][every // 2 :: every]
    fixes: list[list[tuple[str, Fix]]] = [[] for _ in combinations]
    method = method_of(folder / case.map, folder / case.dem if case.dem else None)
    started = time.perf_counter()
    for name, group in groups:
        frame = frames.frame(name)
        frame = replace(frame, telemetry=case.spoilt(frame.telemetry))
        for parts, found in zip(combinations, fixes, strict=True):
            found += [
                (row.text("id"), method.locate(frame, prompt_of(row, parts))) for row in group
            ]
    seconds = (time.perf_counter() - started) / len(groups)
    return [Run(found, truth, seconds) for found in fixes]


def print_row(cells: Iterable[object], header: bool = False) -> None:
    """One row of a Markdown table, as soon as it is known."""
    texts = [
        "" if cell is None else f"{cell:.3g}" if isinstance(cell, float) else str(cell)
        for cell in cells
    ]
    print("| " + " | ".join(texts) + " |" + ("\n" + "|---" * len(texts) + "|") * header, flush=True)
