"""Paints the ground of a town, and the countryside around it, from above."""

from __future__ import annotations

import cv2
import numpy as np

from mopt_ros.core.arrays import Array, Image
from mopt_ros.sim.town.generator import Town
from mopt_ros.sim.town.lighting import Lighting
from mopt_ros.sim.town.textures import UNIT_GAIN, noise

_FRACTION_BITS = 4
_NOISE_PX = 512


def paint_ground(town: Town, lighting: Lighting, size_px: int) -> Image:
    """The town's square, north up and in full sun, with nothing standing on it."""
    px_per_m = size_px / town.size_m
    # The fourth channel holds roughness.
    canvas = np.empty((size_px, size_px, 4), np.uint8)
    cv2.rectangle(canvas, (0, 0), (size_px, size_px), (*town.climate.grass, 255), cv2.FILLED)
    for patch in town.patches:
        rgb = patch.rgb * lighting.cast * (lighting.season if patch.living else 1)
        colour = (*rgb.tolist(), 255 * patch.roughness)
        points = [_fixed_point(patch.points_m, town.size_m, px_per_m)]
        if patch.width_m:
            # Smoothing widens a line by about one pixel.
            thickness = max(1, round(patch.width_m * px_per_m) - 1)
            cv2.polylines(canvas, points, False, colour, thickness, cv2.LINE_AA, _FRACTION_BITS)
        else:
            cv2.fillPoly(canvas, points, colour, cv2.LINE_AA, _FRACTION_BITS)
    roughness = cv2.extractChannel(canvas, 3)
    grain = cv2.multiply(
        _grain(town, lighting, size_px), roughness, scale=1 / 255, dtype=cv2.CV_16S
    )
    gain = cv2.convertScaleAbs(grain, beta=UNIT_GAIN)
    # Blotches are warmer where they are lighter, as dry grass and dust are.
    red, blue = (cv2.convertScaleAbs(grain, alpha=a, beta=UNIT_GAIN) for a in (1.25, 1.1))
    image = cv2.cvtColor(canvas, cv2.COLOR_RGBA2RGB)
    return cv2.multiply(image, cv2.merge([red, gain, blue]), scale=1 / UNIT_GAIN)


def paint_ids(town: Town, size_px: int) -> Array:
    """The uint16 id of the flat object at each pixel of the town's square, or 0."""
    ids = np.zeros((size_px, size_px), np.uint16)
    for town_object in town.objects:
        if town_object.height_m == 0:
            points = _fixed_point(town_object.outline_m, town.size_m, size_px / town.size_m)
            cv2.fillPoly(ids, [points], (town_object.id,), cv2.LINE_8, _FRACTION_BITS)
    return ids


def paint_countryside(town: Town, lighting: Lighting) -> Image:
    """A repeating patchwork of fields, for whatever the camera sees beyond the town."""
    rng = np.random.default_rng([town.seed, 2])
    grass, soil = np.array(town.climate.grass), np.array(town.climate.soil)
    image = np.empty((_NOISE_PX, _NOISE_PX, 3))
    for west in range(0, _NOISE_PX, 64):
        for north in (0, *np.sort(rng.integers(0, _NOISE_PX, 7))):
            rgb = (grass + rng.uniform(-0.2, 1) * (soil - grass)) * rng.uniform(0.8, 1.1)
            image[north:, west : west + 64] = rgb
    image *= 1 + noise(rng, _NOISE_PX, {1: 0.04, 5: 0.04, 30: 0.05})[..., None]
    return np.asarray(np.clip(image * lighting.cast * lighting.season, 0, 255), np.uint8)


def _fixed_point(points_m: Array, size_m: float, px_per_m: float) -> Array:
    """OpenCV draws with pixel centres at whole numbers."""
    pixels = (points_m * (1, -1) + size_m / 2) * px_per_m - 0.5
    return np.asarray(np.rint(pixels * 2**_FRACTION_BITS), np.int32)


def _grain(town: Town, lighting: Lighting, size_px: int) -> Array:
    """int16 blotches, in steps of 1 / UNIT_GAIN. Most last, but some belong to the day."""
    lasting = np.random.default_rng([town.seed, 3])
    passing = np.random.default_rng([town.seed, lighting.seed, 4])
    coarse = noise(lasting, _NOISE_PX, {1.5: 0.045, 5: 0.045, 20: 0.04})
    coarse += noise(passing, _NOISE_PX, {3: 0.025, 25: 0.04})
    fine = noise(lasting, _NOISE_PX, {2: 0.04, 5: 0.04}) + noise(passing, _NOISE_PX, {1: 0.04})

    def spread(tile: Array, texel_m: float) -> Array:
        scale = texel_m * size_px / town.size_m
        side = round(_NOISE_PX * scale)
        steps = cv2.resize(tile * UNIT_GAIN, (side, side)).astype(np.int16)
        return np.tile(steps, (size_px // side + 1,) * 2)[:size_px, :size_px]

    grain: Array = spread(coarse, town.size_m / (_NOISE_PX - 2)) + spread(fine, 0.2)
    return grain
