"""The one entry point that the node, the command line and users' programs call."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from weakref import WeakKeyDictionary

from mopt_ros.engines import Engines, find_bundle
from mopt_ros.errors import InputError
from mopt_ros.geometry.datum import Datum
from mopt_ros.geometry.rectify import Rectifier
from mopt_ros.geometry.uncertainty import isotropic_covariance
from mopt_ros.grounding.predictor import MoptPredictor
from mopt_ros.grounding.proposals import Proposals
from mopt_ros.grounding.words import EncodedText, TextGrounder
from mopt_ros.locate.answer import Answer
from mopt_ros.locate.fix import Candidate, Fix, Status
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.prompt import Prompt
from mopt_ros.locate.registered_frame import RegisteredFrame
from mopt_ros.maps.crs import DEFAULT_ACCURACY_M
from mopt_ros.maps.dem import Dem
from mopt_ros.maps.satellite import SatelliteMap
from mopt_ros.registration.prior import Prior, PropagatedPose, prior_from_telemetry
from mopt_ros.registration.registrar import Matched, Registrar
from mopt_ros.registration.telemetry_check import TelemetryCheck, expected_prior
from mopt_ros.registration.unmatched import Unmatched

# Below this chance that the likeliest object is the one meant, the operator should choose.
_SURE = 0.7


class Locator:
    """Answers prompts against one map. Several threads may call it at once."""

    def __init__(
        self, satellite_map: SatelliteMap | None, dem: Dem | None, engines: Engines,
        map_accuracy_m: float = DEFAULT_ACCURACY_M,
    ) -> None:  # fmt: skip
        _check_accuracy(map_accuracy_m)
        self.map, self.dem, self.engines = satellite_map, dem, engines
        self.map_covariance = isotropic_covariance(map_accuracy_m)
        self._registrar: Registrar | None = None
        if satellite_map:
            self._registrar = Registrar(engines, satellite_map, dem, self.map_covariance)
        self._words = TextGrounder(engines)
        self._registered = lru_cache(maxsize=2)(self.register)
        self._priors: WeakKeyDictionary[Frame, Prior] = WeakKeyDictionary()
        self._proposals: WeakKeyDictionary[Frame, Proposals] = WeakKeyDictionary()

    @classmethod
    def open(
        cls, map_path: str | PathLike[str] | None = None,
        dem_path: str | PathLike[str] | None = None, *,
        bundle: Path | None = None, backend: str = "auto",
        map_accuracy_m: float = DEFAULT_ACCURACY_M, dem_datum: str = Datum.SEA_LEVEL,
        map_crs: str = "", map_bands: str = "", threads: int | None = None,
    ) -> Locator:  # fmt: skip
        """Opens a map, a DEM and the models. With no map, every fix is a ray-cast.

        `map_accuracy_m` is the radius within which 95% of the map lies from its true place.
        `map_crs` is for a map that names none, and `map_bands` ("3,2,1") names red, green and blue.
        `threads` is for each run of a network on the CPU; by default it has all cores.
        """
        _check_accuracy(map_accuracy_m)
        datum = Datum.named(dem_datum)
        satellite_map = None
        if map_path is not None:
            satellite_map = SatelliteMap(map_path, map_crs, map_bands, accuracy_m=map_accuracy_m)
        dem = None if dem_path is None else Dem(dem_path, datum, accuracy_m=map_accuracy_m)
        return cls(
            satellite_map, dem, Engines(find_bundle(bundle), backend, threads), map_accuracy_m
        )

    def warm_up(self) -> None:
        """Loads every graph now, so that the first prompt does not wait for it."""
        self.engines.load_all()

    def index_map(self) -> Path:
        """Prepares the map for frames with no position, unless that is done; the index's path."""
        if self._registrar is None:
            raise InputError("there is no map to index")
        return self._registrar.index_map()

    def locate(self, frame: Frame, prompt: Prompt) -> Fix:
        """The fix for a prompt; InputError if the prompt is unusable.

        Pass the same `Frame` object for all prompts on one picture, and it is matched only once.
        """
        return self.answer(frame, prompt, self._registered).fix

    def answer(
        self, frame: Frame, prompt: Prompt, register: Callable[[Frame], RegisteredFrame]
    ) -> Answer:
        """The fix and its intermediate results, for callers that register frames themselves."""
        prompt = prompt.checked(frame.camera.width, frame.camera.height)
        text = self._words.read(prompt.text) if prompt.text else None
        if text and prompt.point is None and prompt.box is None:
            candidates = self._candidates(frame, text)
            if not candidates:
                return Answer(Fix.refused("nothing in view fits the words"))
            boxed = replace(prompt, box=candidates[0].frame_box)
            answer = register(frame).place(boxed, text.subject)
            return replace(answer, fix=_among(answer.fix, candidates))
        return register(frame).place(prompt, text.subject if text else None)

    def register(
        self, frame: Frame, propagated: PropagatedPose | None = None, *, thorough: bool = True,
        checks: Sequence[tuple[float, TelemetryCheck]] = (),
    ) -> RegisteredFrame:  # fmt: skip
        """The part of `locate` that needs no prompt. Only a `thorough` search goes far afield.

        `checks` are those of the flight's other frames, each with its distance in seconds.
        """
        rectifier, prior = Rectifier(frame.pyramid), self.prior(frame)
        expected = expected_prior(prior, checks)
        match: Matched | Unmatched = Unmatched("there is no map", expected, self.map_covariance)
        if self._registrar:
            match = self._registrar.register(rectifier, prior, expected, propagated, thorough)
        return self._with_match(rectifier, match, propagated)

    def reconsider(
        self, frame: Frame, failure: Unmatched, checks: Sequence[tuple[float, TelemetryCheck]]
    ) -> RegisteredFrame:
        """A frame that did not match on its own, in the light of the flight's other frames."""
        rectifier, prior = Rectifier(frame.pyramid), self.prior(frame)
        expected = expected_prior(prior, checks)
        match = self._registrar and self._registrar.reconsider(rectifier, prior, expected, failure)
        return self._with_match(rectifier, match or failure, None)

    def prior(self, frame: Frame) -> Prior:
        """The frame's view by its telemetry alone."""
        if frame not in self._priors:
            self._priors[frame] = prior_from_telemetry(
                frame.telemetry,
                frame.camera,
                frame.calibrated,
                self.dem,
                self.map.raster.centre if self.map else (0, 0),
            )
        return self._priors[frame]

    def _with_match(
        self, rectifier: Rectifier, match: Matched | Unmatched, propagated: PropagatedPose | None
    ) -> RegisteredFrame:
        predictor = MoptPredictor(self.engines, self.map, rectifier)
        return RegisteredFrame(
            predictor,
            self._registrar.extractor if self._registrar else None,
            match,
            self.map_covariance,
            propagated,
        )

    def _candidates(self, frame: Frame, text: EncodedText) -> tuple[Candidate, ...]:
        if frame not in self._proposals:
            self._proposals[frame] = self._words.propose(frame.image)
        width, height = frame.camera.width, frame.camera.height
        return tuple(
            Candidate((x0 * width, y0 * height, x1 * width, y1 * height), score)
            for (x0, y0, x1, y1), score in self._words.rank(self._proposals[frame], text)
        )


def _check_accuracy(map_accuracy_m: float) -> None:
    if not 0 <= map_accuracy_m < math.inf:
        raise InputError(f"the map's accuracy must be 0 m or more, not {map_accuracy_m:g}")


def _among(fix: Fix, candidates: tuple[Candidate, ...]) -> Fix:
    """The likeliest candidate's fix, with the doubt about that choice."""
    best = candidates[0]
    fix = replace(fix, confidence=best.score, candidates=candidates, frame_box=best.frame_box)
    if best.score >= _SURE or fix.status is Status.NONE:
        return fix
    doubt = "the words fit several objects" if len(candidates) > 1 else "the words fit only weakly"
    how = "placed by telemetry alone" if fix.status is Status.TELEMETRY else ""
    return replace(fix, status=Status.AMBIGUOUS, reason=doubt).remarked(how).remarked(fix.reason)
