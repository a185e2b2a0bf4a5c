"""The pipeline's parts on their own, to see what each one adds."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path

from benchmarks.baselines import RayCast, plain_fix
from mopt_ros.engines import Engines, find_bundle
from mopt_ros.geometry.boxes import box_corners, extent_m
from mopt_ros.geometry.rectify import Rectifier
from mopt_ros.grounding.predictor import MoptPredictor, Prediction, click_side_m
from mopt_ros.locate.fix import Fix, Status
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.locator import Locator
from mopt_ros.locate.prompt import Prompt
from mopt_ros.registration.unmatched import Unmatched
from mopt_training.paper.predictor import PaperPredictor


class RegistrationAlone:
    """The point, or the box's corners, through the fitted view; by telemetry where none fits."""

    def __init__(self, map_path: Path, dem_path: Path | None) -> None:
        self._register = lru_cache(1)(Locator.open(map_path, dem_path).register)

    def locate(self, frame: Frame, prompt: Prompt) -> Fix:
        """For a point or a box."""
        registered = self._register(frame)
        view = (
            registered.match.expected.view
            if isinstance(registered.match, Unmatched)
            else registered.match.alignment.view
        )
        outline_m = view.pixel_to_world(box_corners(prompt.box)) if prompt.box else None
        return plain_fix(
            Status.MATCHED, view, view.pixel_to_world(prompt.anchor[None])[0], outline_m
        )


class HeadAlone(RayCast):
    """Our head on crops that telemetry alone has placed."""

    def __init__(self, map_path: Path, dem_path: Path | None) -> None:
        super().__init__(map_path, dem_path)
        engines = Engines(find_bundle())
        self.predictor = lru_cache(1)(
            lambda frame: MoptPredictor(engines, self.satellite_map, Rectifier(frame.pyramid))
        )

    def locate(self, frame: Frame, prompt: Prompt) -> Fix:
        """For a point or a box."""
        prediction = self.prediction(frame, prompt)
        return plain_fix(
            Status.MATCHED,
            prediction.view,
            prediction.output.spot.place_m,
            prediction.output.footprint_m,
        )

    def prediction(self, frame: Frame, prompt: Prompt) -> Prediction:
        """All evaluation prompts point at the ground."""
        prior = self.prior(frame)
        ray = prior.ray_cast(prompt.anchor)
        assert ray is not None
        return self.predictor(frame).predict(prior.view, prompt.point, prompt.box, None, ray)


class PaperHead(HeadAlone):
    """The paper's head, from a run of `mopt paper`, on crops placed in the same way."""

    def __init__(self, models: Path, map_path: Path, dem_path: Path | None) -> None:
        super().__init__(map_path, dem_path)
        self._predictor = PaperPredictor(models)

    def locate(self, frame: Frame, prompt: Prompt) -> Fix:
        """For a point or a box. It knows only boxes, so a click gets its box's centre."""
        prediction = self.prediction(frame, prompt)
        box_m, ground_m = prediction.mopt_input.box_m, prediction.ground_m
        side_m = click_side_m(prediction.view, ground_m) if box_m is None else 3 * extent_m(box_m)
        crops = self.predictor(frame).crops(prediction.view, ground_m, side_m)
        asked = Prompt(point=tuple(crops.grid.world_to_pixel(ground_m).tolist()))
        if box_m is not None:
            pixels = crops.grid.world_to_pixel(box_m)
            (x0, y0), (x1, y1) = pixels.min(axis=0).tolist(), pixels.max(axis=0).tolist()
            asked = Prompt(box=(x0, y0, x1, y1))
        outline_m = crops.grid.pixel_to_world(
            box_corners(self._predictor.map_box(crops.view, crops.map, asked))
        )
        return plain_fix(Status.MATCHED, prediction.view, outline_m.mean(axis=0), outline_m)
