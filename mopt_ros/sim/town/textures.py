"""Noise, and the repeating patterns of roofs, walls and leaves."""

from __future__ import annotations

from functools import lru_cache

import cv2
import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.sim.town.mesh import Pattern

PATTERN_PX = 256
PATTERN_PX_PER_M = 10.0
STOREY_PX = 32
BLUR_LEVELS = 6
UNIT_GAIN = 128
"""The value of a uint8 texture that leaves a colour as it is."""


def noise(rng: np.random.Generator, size_px: int, octaves: dict[float, float]) -> Array:
    """A square of zero-mean noise that repeats; `octaves` maps grain in pixels to strength."""
    radius = np.hypot(np.fft.fftfreq(size_px)[:, None], np.fft.rfftfreq(size_px))
    power = np.zeros_like(radius)
    for grain_px, strength in octaves.items():
        band = np.exp(-((2 * radius * grain_px) ** 2))
        band[0, 0] = 0
        power += band * strength**2 / band.mean()
    spectrum = np.fft.rfft2(rng.standard_normal((size_px, size_px))) * np.sqrt(power)
    return np.asarray(np.fft.irfft2(spectrum), np.float32)


@lru_cache(maxsize=1)
def pattern_atlas() -> Array:
    """uint8 gains: a row of tiles for each pattern, each twice as blurred as the one before.

    Tiles repeat their first row and column, so that interpolation never reads a neighbour.
    """
    rows = []
    for pattern in Pattern:
        padded = np.tile(_gains(pattern).astype(np.float32), (2, 2))
        row = []
        for level in range(BLUR_LEVELS):
            tile = cv2.blur(padded, (2**level + (level > 0),) * 2)
            tile = np.roll(tile[128:384, 128:384], (128, 128), axis=(0, 1))
            row.append(np.pad(tile, (0, 1), mode="wrap"))
        rows.append(np.hstack(row))
    return np.asarray(np.clip(np.vstack(rows) * UNIT_GAIN, 0, 255), np.uint8)


def sample(texture: Array, x: Array, y: Array) -> Array:
    """A texture at (n,) float32 positions, where whole numbers are texel centres."""
    # OpenCV limits each side of a picture to 32,767, so the list is folded into rows.
    count, row = len(x), 1024
    folded = np.zeros((2, count // row + 1, row), np.float32)
    folded.reshape(2, -1)[0, :count] = x
    folded.reshape(2, -1)[1, :count] = y
    values = cv2.remap(texture, folded[0], folded[1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    return values.reshape(-1, *texture.shape[2:])[:count]


def _gains(pattern: Pattern) -> Array:
    rng = np.random.default_rng(int(pattern))
    up, along = np.mgrid[:PATTERN_PX, :PATTERN_PX]
    x, y = along % STOREY_PX, up % STOREY_PX
    weathered = 1 + noise(rng, PATTERN_PX, {1: 0.015, 8: 0.02, 40: 0.03})
    streaks = cv2.blur(noise(rng, PATTERN_PX, {3: 0.12}), (1, 25))
    curtains = rng.uniform(0.2, 0.55, (8, 8))[up // STOREY_PX, along // STOREY_PX]
    gains: Array = weathered
    if pattern == Pattern.TILES:
        gains = weathered + streaks + noise(rng, PATTERN_PX, {2: 0.04}) - 0.1 * (up % 4 == 0) + 0.03
    elif pattern == Pattern.RIBS:
        sheets = rng.normal(0, 0.025, (4, 16))[up // 64, along // 16]
        gains = weathered + streaks + sheets - 0.13 * (along % 8 == 0)
    elif pattern == Pattern.GRAVEL:
        puddles = np.clip(noise(rng, PATTERN_PX, {6: 0.04, 25: 0.1}) - 0.07, 0, 0.15)
        gains = weathered + noise(rng, PATTERN_PX, {1: 0.025}) - puddles - 0.06 * (x == 0)
    elif pattern == Pattern.LEAVES:
        gains = 1 + noise(rng, PATTERN_PX, {1.5: 0.15, 4: 0.19, 10: 0.08})
    elif pattern == Pattern.SOLAR:
        gains = weathered + 0.8 * ((along % 8 == 0) | (up % 16 == 0))
    elif pattern == Pattern.WINDOWS:
        gains = np.where((abs(x - 16) < 7) & (abs(y - 17) < 7), curtains, weathered + streaks)
    elif pattern == Pattern.BALCONIES:
        wall = weathered + 0.15 * (y < 11) * (along % 64 < 40)
        gains = np.where((abs(x - 16) < 12) & (abs(y - 19) < 8), curtains, wall)
    elif pattern == Pattern.GLAZING:
        gains = np.where((along % 16 > 1) & (y > 10), 0.2 + curtains / 2, weathered)
    return gains
