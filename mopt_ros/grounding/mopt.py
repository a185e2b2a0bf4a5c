"""Runs MoPT on two crops of the same ground: the rectified frame, and the map."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from mopt_ros.core.arrays import Array, Image
from mopt_ros.engines import Engines
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.uncertainty import Estimate

CROP_PX = 168
CELLS = CROP_PX // 4
"""Masks have this many cells a side."""
WINDOW = 20
"""The map stage weighs this many shifts each way, one cell apart."""
TEXT_WIDTH = 512
MAX_INPUT_PARALLAX = 2.5
"""The network's parallax input is clipped to this."""
_TRAINED_SIGMAS = (0.02, 0.12)


def shift_steps() -> Array:
    """The WINDOW shifts along one axis, as shares of the crop's side."""
    steps: Array = (np.arange(WINDOW, dtype=np.float32) - (WINDOW - 1) / 2) / CELLS
    return steps


def prompt_inputs(
    point: Array | None, box: Array | None, text: Array | None, parallax_per_m: Array, sigma: float
) -> dict[str, Array]:
    """The network's inputs. `point`, the (4, 2) `box` and `sigma` are shares of the crop."""
    inputs = {
        "point": np.zeros(2) if point is None else point,
        "box": np.zeros((4, 2)) if box is None else box,
        "text": np.zeros(TEXT_WIDTH) if text is None else text,
        "given": np.array([part is not None for part in (point, box, text)]),
        "prior": np.append(
            parallax_per_m
            * MAX_INPUT_PARALLAX
            / max(float(np.linalg.norm(parallax_per_m)), MAX_INPUT_PARALLAX),
            sigma,
        ),
    }
    return {name: values.astype(np.float32) for name, values in inputs.items()}


@dataclass(frozen=True, eq=False)
class Crops:
    """The frame and the map on one square grid of CROP_PX pixels."""

    view: Image
    map: Image
    grid: Grid


@dataclass(frozen=True, eq=False)
class MoptInput:
    """A prompt, projected onto the ground, in metres."""

    point_m: Array | None
    box_m: Array | None
    text: Array | None
    parallax_per_m: Array
    sigma_m: float
    """The standard deviation of the offset between the two crops."""


@dataclass(frozen=True, eq=False)
class MoptOutput:
    """MoPT's answer. Outlines are (n, 2) metres, and None where it sees no object."""

    seen_m: Array | None
    """What the frame shows of the object, walls included, on the frame's crop."""
    roof_m: Array | None
    """Its top alone, on the frame's crop."""
    footprint_m: Array | None
    """On the map."""
    spot: Estimate
    """The prompt's point, or its box's centre, on the map."""
    is_object: float
    on_map: float
    fit: float
    """The overlap with the true footprint that the network expects."""


def run_mopt(engines: Engines, question: MoptInput, crops: Crops) -> MoptOutput:
    """One run of the network."""
    grid = crops.grid
    side_m = CROP_PX * grid.resolution_m
    point, box = (
        None if part is None else grid.world_to_pixel(part) / CROP_PX
        for part in (question.point_m, question.box_m)
    )
    sigma = float(np.clip(question.sigma_m / side_m, *_TRAINED_SIGMAS))
    inputs = prompt_inputs(point, box, question.text, question.parallax_per_m * (1, -1), sigma)
    inputs["images"] = np.stack([crops.view, crops.map])
    out = engines.run("mopt", **{name: values[None] for name, values in inputs.items()})
    is_object, on_map, fit = (1 / (1 + np.exp(-out["judgements"][0]))).tolist()
    anchor = inputs["box"].mean(axis=0) if point is None else point
    shift, spread = _mode(np.exp(out["shifts"][0, 0]))
    flip = np.array([side_m, -side_m])
    spot = Estimate(grid.pixel_to_world((anchor + shift) * CROP_PX), spread * np.outer(flip, flip))
    seen, roof, footprint = out["masks"][0]
    outlines = _outline(seen, grid), _outline(roof, grid), _outline(footprint, grid)
    return MoptOutput(*outlines, spot, is_object, on_map, fit)


def _mode(chances: Array) -> tuple[Array, Array]:
    """The mean of the likeliest cluster of shifts, and the spread of all shifts about it."""
    shifts = np.stack(np.meshgrid(shift_steps(), shift_steps()), axis=-1).reshape(-1, 2)
    smooth = cv2.GaussianBlur(
        chances.reshape(WINDOW, WINDOW), (0, 0), 1, borderType=cv2.BORDER_CONSTANT
    )
    near = np.linalg.norm(shifts - shifts[smooth.argmax()], axis=1) < 3 / CELLS
    mean = np.average(shifts, 0, chances * near)
    return mean, (shifts - mean).T * chances @ (shifts - mean)


def _outline(logits: Array, grid: Grid) -> Array | None:
    """The largest region of a mask. It is cut at half its peak, so a faint one is not lost."""
    chances = 1 / (1 + np.exp(-cv2.resize(logits.clip(-12, 12), (2 * CROP_PX,) * 2)))
    if chances.max() < 0.1:
        return None
    mask = (chances > 0.47 * chances.max()).astype(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    corners = cv2.approxPolyDP(max(contours, key=cv2.contourArea), 1.0, True)[:, 0]
    return grid.pixel_to_world((corners + 0.5) / 2) if len(corners) >= 3 else None
