"""The one entry point that the node, the command line and users' programs call."""

from __future__ import annotations

import math
import threading
from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import Path

from mopt_ros.engines import Engines, find_bundle
from mopt_ros.errors import InputError
from mopt_ros.geometry.terrain import Datum
from mopt_ros.geometry.uncertainty import round_error
from mopt_ros.locate.fix import Fix, Status
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.inspection import Inspector
from mopt_ros.locate.placing import Placer
from mopt_ros.locate.prior import prior_of
from mopt_ros.locate.prompt import Prompt
from mopt_ros.locate.rectify import Rectifier
from mopt_ros.locate.registration import Registrar
from mopt_ros.locate.words import Reading, WordFinder
from mopt_ros.maps.dem import Dem
from mopt_ros.maps.satellite import SatelliteMap

DEFAULT_MAP_ACCURACY_M = 10.0
"""Web map tiles commonly lie 5 to 10 m from GNSS."""
# Below this chance that the likeliest object is the one meant, the operator should choose.
_SURE = 0.7


class Locator:
    """Answers prompts against one map. Calls from several threads take turns."""

    def __init__(
        self, chart: SatelliteMap, dem: Dem | None, engines: Engines,
        map_accuracy_m: float = DEFAULT_MAP_ACCURACY_M,
    ) -> None:  # fmt: skip
        if not 0 <= map_accuracy_m < math.inf:
            raise InputError(f"the map's accuracy must be 0 m or more, not {map_accuracy_m:g}")
        self.map, self.dem, self.engines = chart, dem, engines
        self._map_error = round_error(map_accuracy_m)
        self._registrar = Registrar(engines, chart, dem)
        self._words = WordFinder(engines)
        self._placer = lru_cache(maxsize=2)(self.register)
        self._lock = threading.RLock()

    @classmethod
    def open(
        cls, map_path: str | PathLike[str], dem_path: str | PathLike[str] | None = None, *,
        bundle: Path | None = None, backend: str = "auto",
        map_accuracy_m: float = DEFAULT_MAP_ACCURACY_M, dem_datum: str = Datum.SEA_LEVEL,
        map_crs: str = "", map_bands: str = "",
    ) -> Locator:  # fmt: skip
        """`map_accuracy_m` is the radius within which 95% of the map lies from its true place.

        `map_crs` is for a map that names none, and `map_bands` ("3,2,1") names red, green and blue.
        """
        chart, datum = SatelliteMap(map_path, map_crs, map_bands), Datum.named(dem_datum)
        dem = None if dem_path is None else Dem(dem_path, datum)
        return cls(chart, dem, Engines(find_bundle(bundle), backend), map_accuracy_m)

    def warm_up(self) -> None:
        """Loads every graph now, so that the first prompt does not wait for it."""
        self.engines.load_all()

    def index_map(self) -> Path:
        """Prepares the map for frames with no position, unless that is done; the index's path."""
        with self._lock:
            index = self._registrar.index
            if not index.exists():
                index.build()
            return index.path

    def locate(self, frame: Frame, prompt: Prompt) -> Fix:
        """The fix for a prompt; InputError if the prompt is unusable.

        Pass the same `Frame` object for all prompts on one picture, and it is matched only once.
        """
        prompt = prompt.checked(frame.camera.width, frame.camera.height)
        with self._lock:
            reading = self._words.read(prompt.text) if prompt.text else None
            if reading and prompt.point is None and prompt.box is None:
                return self._by_words(frame, prompt, reading)
            return self._placer(frame).place(prompt, reading.subject if reading else None)

    def register(self, frame: Frame) -> Placer:
        """The part of `locate` that needs no prompt."""
        rectifier = Rectifier(frame.image)
        prior = prior_of(frame, self.dem, self.map.raster.centre)
        with self._lock:
            match = self._registrar.register(rectifier, prior)
        return Placer(Inspector(self.engines, self.map, rectifier), prior, match, self._map_error)

    def _by_words(self, frame: Frame, prompt: Prompt, reading: Reading) -> Fix:
        candidates = self._words.candidates(frame, reading)
        if not candidates:
            return Fix.refused("nothing in view fits the words")
        best = candidates[0]
        fix = self._placer(frame).place(replace(prompt, box=best.frame_box), reading.subject)
        fix = replace(fix, confidence=best.score, candidates=candidates, frame_box=best.frame_box)
        if best.score >= _SURE or fix.status is Status.NONE:
            return fix
        doubt = (
            "the words fit several objects" if len(candidates) > 1 else "the words fit only weakly"
        )
        how = "placed by telemetry alone" if fix.status is Status.TELEMETRY else ""
        return replace(
            fix, status=Status.AMBIGUOUS, reason="; ".join(filter(None, (doubt, how, fix.reason)))
        )
