"""The one entry point that the node, the command line and users' programs call."""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass, replace
from functools import lru_cache
from os import PathLike
from pathlib import Path

import numpy as np

from mopt_ros.arrays import Array
from mopt_ros.engines import Engines, find_bundle
from mopt_ros.errors import InputError
from mopt_ros.geometry.uncertainty import Estimate, round_error
from mopt_ros.geometry.view import View
from mopt_ros.locate.alignment import Alignment
from mopt_ros.locate.descriptors import Describer
from mopt_ros.locate.fix import Fix, Status
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.inspection import Inspector
from mopt_ros.locate.prior import Prior, prior_of
from mopt_ros.locate.prompt import Prompt
from mopt_ros.locate.rectify import MAX_LEAN, Rectifier
from mopt_ros.locate.registration import Registrar, Unmatched
from mopt_ros.locate.report import camera_position, placed_fix
from mopt_ros.locate.surroundings import place_by_surroundings
from mopt_ros.locate.verify import place_by_ray, place_on_map, weigh_with_telemetry
from mopt_ros.locate.words import WordFinder
from mopt_ros.maps.dem import Dem
from mopt_ros.maps.satellite import SatelliteMap

DEFAULT_MAP_ACCURACY_M = 10.0
"""Web map tiles commonly lie 5 to 10 m from GNSS."""
# Below this chance that the likeliest object is the one meant, the operator should choose.
_SURE = 0.65


@dataclass(frozen=True, eq=False)
class _Scene:
    """What is worked out once for a frame, whatever its prompts."""

    rectifier: Rectifier
    prior: Prior
    match: Alignment | Unmatched


class Locator:
    """Answers prompts against one map. Calls from several threads take turns."""

    def __init__(
        self, chart: SatelliteMap, dem: Dem | None, engines: Engines,
        map_accuracy_m: float = DEFAULT_MAP_ACCURACY_M,
    ) -> None:  # fmt: skip
        if not 0 <= map_accuracy_m < math.inf:
            raise InputError(f"the map's accuracy must be 0 m or more, not {map_accuracy_m:g}")
        self.map, self._dem, self.engines = chart, dem, engines
        self._map_error = round_error(map_accuracy_m)
        self._registrar = Registrar(Describer(engines, chart), chart)
        self._words = WordFinder(engines)
        self._scene = lru_cache(maxsize=2)(self._register)
        self._lock = threading.Lock()

    @classmethod
    def open(
        cls, map_path: str | PathLike[str], dem_path: str | PathLike[str] | None = None, *,
        bundle: Path | None = None, backend: str = "auto", map_accuracy_m: float = DEFAULT_MAP_ACCURACY_M,
    ) -> Locator:  # fmt: skip
        """`map_accuracy_m` is the radius within which 95% of the map lies from its true place."""
        chart = SatelliteMap(Path(map_path).expanduser())
        dem = None if dem_path is None else Dem(Path(dem_path).expanduser())
        return cls(chart, dem, Engines(find_bundle(bundle), backend), map_accuracy_m)

    def warm_up(self) -> None:
        """Loads every graph now, so that the first prompt does not wait for it."""
        self.engines.load_all()

    def locate(self, frame: Frame, prompt: Prompt) -> Fix:
        """The fix for a prompt; InputError if the prompt is unusable.

        Pass the same `Frame` object for all prompts on one picture, and it is matched only once.
        """
        prompt = prompt.checked(frame.camera.width, frame.camera.height)
        with self._lock:
            reading = self._words.read(prompt.text) if prompt.text else None
            text = reading and reading.subject
            if reading is None or prompt.point is not None or prompt.box is not None:
                return self._place(frame, _without_stray_point(prompt), text)
            candidates = self._words.candidates(frame, reading)
            if not candidates:
                return Fix.refused("nothing in view fits the words")
            best = candidates[0]
            fix = self._place(frame, replace(prompt, box=best.frame_box), text)
        fix = replace(fix, confidence=best.score, candidates=candidates, frame_box=best.frame_box)
        if best.score >= _SURE or fix.status is Status.NONE:
            return fix
        reasons = (
            "the words fit several objects",
            fix.status is Status.TELEMETRY and "by telemetry alone",
            fix.reason,
        )
        return replace(
            fix, status=Status.AMBIGUOUS, reason="; ".join(part for part in reasons if part)
        )

    def _register(self, frame: Frame) -> _Scene:
        rectifier, prior = (
            Rectifier(frame.image),
            prior_of(frame, self._dem, self.map.raster.centre),
        )
        return _Scene(rectifier, prior, self._registrar.register(rectifier, prior))

    def _place(self, frame: Frame, prompt: Prompt, text: Array | None) -> Fix:
        scene = self._scene(frame)
        pixel = _anchor(prompt)
        ray = scene.prior.ray_cast(pixel)
        if isinstance(scene.match, Unmatched):
            reason = scene.match.reason
        else:
            view = scene.match.view
            ground_m = view.pixel_to_world(pixel[None])[0]
            reason = self._unconfirmable(view, ground_m)
            if not reason:
                return self._matched(frame, prompt, text, scene, scene.match, ground_m, ray)
        if scene.prior.missing:
            return Fix.refused(
                f"{reason}, and a ray-cast lacks the {', '.join(scene.prior.missing)}"
            )
        if ray is None:
            return Fix.refused("the prompt points at the sky, or at ground too far away")
        view = scene.prior.view
        ground_m = view.terrain.draped(ray.place_m)
        finding = Inspector(self.engines, self.map, scene.rectifier, view).inspect(
            prompt, text, ground_m, ray
        )
        placed = place_by_ray(finding, ray, ground_m, view.lean(ground_m), _spot_only(prompt))
        return replace(placed_fix(Status.TELEMETRY, view, placed, finding, prompt), reason=reason)

    def _matched(
        self, frame: Frame, prompt: Prompt, text: Array | None, scene: _Scene, match: Alignment,
        ground_m: Array, ray: Estimate | None,
    ) -> Fix:  # fmt: skip
        view = match.view
        around = place_by_surroundings(match, _anchor(prompt), ground_m)
        finding = Inspector(self.engines, self.map, scene.rectifier, view).inspect(
            prompt, text, ground_m, around
        )
        placed = place_on_map(finding, around, ground_m, view.lean(ground_m), _spot_only(prompt))
        estimate, remark, disagreement_m = placed.estimate.widened(self._map_error), "", None
        if ray is not None:
            ray = Estimate(ray.place_m + estimate.place_m - around.place_m, ray.covariance_m2)
            disagreement_m = float(np.linalg.norm(ray.place_m - estimate.place_m))
            estimate, remark = weigh_with_telemetry(estimate, ray, frame.telemetry)
        fix = placed_fix(Status.MATCHED, view, placed.moved_to(estimate), finding, prompt)
        camera = camera_position(match, self._map_error)
        return replace(fix, reason=remark, camera=camera, disagreement_m=disagreement_m)

    def _unconfirmable(self, view: View, ground_m: Array) -> str:
        """Why a place in a matched frame cannot be confirmed; empty if it can."""
        if not np.linalg.norm(view.lean(ground_m)) <= MAX_LEAN:
            return "the object is too near the horizon to be matched"
        return "" if self.map.shows(view.frame, ground_m) else "the object is off the map"


def _anchor(prompt: Prompt) -> Array:
    """The pixel that stands for a prompt: its point, or else its box's centre."""
    return np.array(prompt.point or np.reshape(prompt.box or (), (2, 2)).mean(axis=0), np.float64)


def _spot_only(prompt: Prompt) -> bool:
    return prompt.box is None and not prompt.text


def _without_stray_point(prompt: Prompt) -> Prompt:
    """A point outside the box names some other thing, and the box says more."""
    if prompt.point is None or prompt.box is None:
        return prompt
    (x, y), (x0, y0, x1, y1) = prompt.point, prompt.box
    return prompt if x0 <= x <= x1 and y0 <= y <= y1 else replace(prompt, point=None)
