"""A lap around the middle of a town that training never saw, and objects to follow on it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from tqdm import tqdm

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.prompt import Prompt
from mopt_ros.replay.scoring import Truth
from mopt_ros.sim.town import Flight, Renderer, Rendering, Town, write_map

RATE_HZ = 30
MAP_ACCURACY_M = 0.5
"""The generated map is exact to its pixel."""
_SEED = 17
_SPEED_FACTOR = 3
"""15 m/s, so that a lap's frames fit in 2.4 GB."""
_KINDS = ("car", "house", "car", "house", "car")


@dataclass(frozen=True)
class OrbitObject:
    """A town object to track, with its true position."""

    name: str
    id: int
    truth: Truth


class Orbit:
    """A pre-rendered lap over a generated town, with its map and ground truth.

    The first `frames` frames of the lap, or all, rendered into `folder` beside the map.
    """

    def __init__(self, folder: Path, frames: int | None = None) -> None:
        self.town = Town.generate(_SEED)
        self._flight, self._renderer = Flight(self.town, pitch_deg=-55), Renderer(self.town)
        self.lap = round(self._flight.period_s / _SPEED_FACTOR * RATE_HZ)
        self.camera, self.map_path = self._flight.camera, folder / "map.tif"
        write_map(self.town, self.map_path)
        shape = (frames or self.lap, self.camera.height, self.camera.width, 3)
        self.images = np.lib.format.open_memmap(folder / "frames.npy", "w+", np.uint8, shape)
        for index in tqdm(range(shape[0]), "rendering", unit="frame", disable=None):
            self.images[index] = self.rendering(index).image

    def rendering(self, index: int) -> Rendering:
        """Renders a frame with its ground truth."""
        return self._renderer.render(self.camera, self._flight.pose(self._time_s(index % self.lap)))

    def telemetry(self, index: int) -> Telemetry:
        """A frame's telemetry, with a consumer drone's errors."""
        return self._flight.telemetry(self._time_s(index))

    def frame(self, index: int) -> Frame:
        """A frame, with its pixels copied into memory."""
        return Frame(np.array(self.images[index % self.lap]), self.camera, self.telemetry(index))

    @cached_property
    def targets(self) -> list[OrbitObject]:
        """The three cars and two houses nearest to the middle, of those that stay in view."""
        views = (self.rendering(index).object_ids for index in range(0, self.lap, self.lap // 12))
        count = len(self.town.objects) + 1
        areas = np.min([np.bincount(ids.ravel(), minlength=count) for ids in views], axis=0)
        left = sorted(
            (one for one in self.town.objects if areas[one.id] > 100),
            key=lambda one: float(np.hypot(*one.centre_m)),
        )
        targets = []
        for kind in _KINDS:
            left.remove(one := next(one for one in left if one.kind == kind))
            truth = Truth(*self.town.frame.to_geodetic(one.centre_m).tolist())
            targets.append(OrbitObject(f"{kind}-{one.id}", one.id, truth))
        return targets

    def box(self, index: int, target: OrbitObject) -> Prompt:
        """A box prompt around an object's visible pixels."""
        return Prompt(box=self.rendering(index).box_of(target.id))

    def truth_at(self, index: int, pixel: Array) -> Truth:
        """The true position of the surface that a frame shows at an (x, y) pixel."""
        point_m = self.rendering(index).points_m(pixel[None])[0]
        return Truth(*self.town.frame.to_geodetic(point_m).tolist())

    def _time_s(self, index: int) -> float:
        return index * self._flight.period_s / self.lap
