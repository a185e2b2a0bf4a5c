"""Cuts the crops for MoPT around a prompt, at a scale that suits the object."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mopt_ros.core.arrays import Array, Box
from mopt_ros.engines import Engines
from mopt_ros.geometry.boxes import box_corners, extent_m
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.rectify import Rectifier
from mopt_ros.geometry.uncertainty import Estimate
from mopt_ros.geometry.view import View
from mopt_ros.grounding.mopt import CROP_PX, Crops, MoptInput, MoptOutput, run_mopt
from mopt_ros.maps.satellite import SatelliteMap

_MIN_SIDE_M, _MAX_SIDE_M = 42.0, 1500.0
_SIDES_PER_OBJECT = 2.3
# A click's first crop spans this share of the frame's width.
_CLICK_SHARE = 0.38
_FILLS, _WIDER = 0.55, 1.8
# Unlike matching, an outline is still of use close to the horizon.
_MAX_CROP_PARALLAX = 30.0
# Above this, there is an object under a click. Missing one costs more than a box on bare ground.
_IS_OBJECT = 0.3


@dataclass(frozen=True, eq=False)
class Prediction:
    """MoPT's input and output for one prompt, with the view that rectified the frame."""

    view: View
    ground_m: Array
    """The ray-cast of the prompt's anchor."""
    mopt_input: MoptInput
    output: MoptOutput

    @property
    def is_click(self) -> bool:
        """Whether the prompt was a point alone."""
        return self.mopt_input.box_m is None and self.mopt_input.text is None


@dataclass(frozen=True, eq=False)
class MoptPredictor:
    """Runs MoPT for prompts on one frame."""

    engines: Engines
    satellite_map: SatelliteMap | None
    rectifier: Rectifier

    def predict(
        self,
        view: View,
        point: tuple[float, float] | None,
        box: Box | None,
        text: Array | None,
        ground: Estimate,
    ) -> Prediction:
        """Segments the prompted object. `ground` is the ray-cast of the prompt's anchor."""
        ground_m = view.terrain.draped(ground.place_m)
        mopt_input = MoptInput(
            None if point is None else ground_m[:2],
            None if box is None else _onto_ground(view, box_corners(box), ground_m),
            text,
            view.parallax_per_m(ground_m),
            float(np.sqrt(np.linalg.eigvalsh(ground.covariance_m2)[0])),
        )

        def ask(centre_m: Array, side_m: float) -> MoptOutput:
            return run_mopt(
                self.engines,
                mopt_input,
                self.crops(view, centre_m, max(side_m, 8 * mopt_input.sigma_m)),
            )

        if mopt_input.box_m is not None:
            output = ask(
                mopt_input.box_m.mean(axis=0), _SIDES_PER_OBJECT * extent_m(mopt_input.box_m)
            )
            return Prediction(view, ground_m, mopt_input, output)
        side_m = click_side_m(view, ground_m)
        output = ask(ground_m, side_m)
        seen_m = output.seen_m if output.is_object > _IS_OBJECT else None
        # An object that fills its crop goes on beyond it, or passes for bare ground.
        if seen_m is None or extent_m(seen_m) > _FILLS * side_m:
            wider = ask(
                ground_m, _WIDER * (side_m if seen_m is None else extent_m(seen_m) / _FILLS)
            )
            large = wider.seen_m is not None and extent_m(wider.seen_m) > _FILLS * side_m
            if seen_m is not None or (large and wider.is_object > _IS_OBJECT):
                output = replace(
                    wider, spot=output.spot, is_object=max(output.is_object, wider.is_object)
                )
            else:
                output = replace(output, seen_m=None, roof_m=None, footprint_m=None)
        return Prediction(view, ground_m, mopt_input, output)

    def crops(self, view: View, centre_m: Array, side_m: float) -> Crops:
        """The frame and the map around `centre_m`."""
        grid = Grid.centred(
            view.frame, centre_m, float(np.clip(side_m, _MIN_SIDE_M, _MAX_SIDE_M)), CROP_PX
        )
        image = self.rectifier.onto(view, grid, _MAX_CROP_PARALLAX)
        mapped = self.satellite_map.read(grid) if self.satellite_map else np.zeros_like(image)
        return Crops(image, mapped, grid)


def click_side_m(view: View, ground_m: Array) -> float:
    """The side of a click's first crop."""
    depth_m = float(view.pose.world_to_optical(ground_m)[2])
    return max(_CLICK_SHARE * depth_m * view.camera.width / view.camera.fx, _MIN_SIDE_M)


def _onto_ground(view: View, pixels: Array, ground_m: Array) -> Array:
    """Where pixels land; those in the sky are drawn in to a finite distance."""
    places_m = view.pixel_to_world(pixels)[:, :2]
    places_m = np.where(np.isnan(places_m), view.pixel_to_level(pixels, ground_m[2]), places_m)
    offsets_m = places_m - ground_m[:2]
    reach = np.linalg.norm(offsets_m, axis=1, keepdims=True) / (_MAX_SIDE_M / 2)
    drawn_in: Array = ground_m[:2] + offsets_m / np.maximum(reach, 1)
    return drawn_in
