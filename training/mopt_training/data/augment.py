"""Photometric augmentation, for the differences between drone and satellite images."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from mopt_ros.core.arrays import Array, Image


def smooth_noise(rng: Generator, shape: tuple[int, ...], cells: int, channels: int = 1) -> Array:
    """Unit-variance noise with about `cells` bumps along each side."""
    coarse = rng.standard_normal((cells, cells, channels), np.float32)
    return cv2.resize(coarse, shape[1::-1], interpolation=cv2.INTER_CUBIC).reshape(*shape[:2], -1)


def relight(rng: Generator, image: Image, strength: float = 1.0) -> Image:
    """Colour jitter: random saturation, cast, gamma, contrast and haze."""
    saturation = np.exp(rng.normal(0.05, 0.4) * strength)
    mix = saturation * np.eye(3) + (1 - saturation) / 3
    twist = rng.normal(0, 0.07 * strength, (3, 3))
    # Leaves are bright to a drone and nearly black to many satellites.
    foliage = np.array([-0.15, 0.9, -0.75]) * rng.normal(0, 0.6 * strength)
    image = cv2.transform(image, mix + twist - twist.mean(axis=1, keepdims=True) + foliage)
    gamma = np.exp((rng.normal(0, 0.3) + rng.normal(0, 0.07, 3)) * strength)
    black = (rng.uniform(-0.12, 0.22) + rng.normal(0, 0.025, 3)) * strength
    white = 1 + (rng.uniform(-0.3, 0.3) + rng.normal(0, 0.06, 3)) * strength
    curve = black + (white - black) * np.linspace(0, 1, 256)[:, None] ** gamma
    return cv2.LUT(image, (255 * curve).clip(1, 255).astype(np.uint8)[None])


def recolour_regions(rng: Generator, image: Image) -> Image:
    """Gives ground of one colour another colour and grain, as a harvest or a flood does."""
    pixels = image.astype(np.float32)
    smooth = cv2.blur(pixels, (5, 5))
    y, x = rng.integers(image.shape[:2])
    gap = cv2.transform(np.abs(smooth - smooth[y, x]), np.ones((1, 3)))
    weight = np.clip(2 - gap / rng.uniform(15, 45), 0, 1)[..., None]
    weight = weight * (smooth_noise(rng, image.shape, 3) + 1.2).clip(0, 1)
    colour = (smooth[y, x] + rng.normal(0, 28) + rng.normal(0, 20, 3)).astype(np.float32)
    grain = smooth_noise(rng, image.shape, int(rng.integers(6, 64))) * np.float32(rng.uniform(0, 7))
    changed = colour + (pixels - smooth[y, x]) * np.float32(rng.uniform(0, 0.9)) + grain
    result: Image = (pixels + weight * (changed - pixels)).clip(1, 255).astype(np.uint8)
    return result


def plain_ground(rng: Generator, donor: Image, size: int) -> Image:
    """A square of field, forest or water in a random direction, colour and grain."""
    turn = cv2.getRotationMatrix2D((size / 2, size / 2), rng.uniform(0, 360), rng.uniform(0.4, 1.3))
    ground = cv2.warpAffine(donor, turn, (size, size), borderMode=cv2.BORDER_REFLECT)
    mean = np.array(cv2.mean(ground)[:3])
    gain = rng.uniform(0.1, 1)
    colour = mean * rng.uniform(0.45, 1.25) + rng.normal(0, 12, 3)
    return np.maximum(
        cv2.transform(ground, np.column_stack([gain * np.eye(3), colour - gain * mean])), 1
    )


def large_region(rng: Generator, size: int) -> Array:
    """A mask with straight edges like a field's, or winding ones like a river's."""
    if rng.random() < 0.5:
        return (
            smooth_noise(rng, (size, size), 3)[..., 0]
            + smooth_noise(rng, (size, size), 14)[..., 0] / 8
            > 0.2
        ).astype(np.uint8)
    return _rectangle(rng, size, 0.4, 1.5)


def _rectangle(rng: Generator, size: int, least: float, most: float) -> Array:
    centre, sides = rng.uniform(0, size, 2), rng.uniform(least, most, 2) * size
    corners = cv2.boxPoints((centre.tolist(), sides.tolist(), rng.uniform(0, 90)))
    return cv2.fillConvexPoly(np.zeros((size, size), np.uint8), corners.astype(np.int32), (1,))


def reshuffle_grain(rng: Generator, image: Image) -> Image:
    """Moves the fine detail, except at strong edges: leaves and furrows change each year."""
    smooth = cv2.GaussianBlur(image, (0, 0), rng.uniform(1.2, 3))
    detail = image.astype(np.float32) - smooth
    energy = cv2.blur(np.abs(detail[..., 1]), (7, 7))
    moved = (
        np.roll(detail / (energy[..., None] + 1), rng.integers(8, 40, 2), axis=(0, 1))
        * energy[..., None]
    )
    kept = np.clip(energy / rng.uniform(8, 20) - 0.5, 0, 1)[..., None]
    result: Image = (smooth + moved + kept * (detail - moved)).clip(1, 255).astype(np.uint8)
    return result


def paste_patch(rng: Generator, image: Image, donor: Image) -> Image:
    """Puts a piece of another picture in: something built or torn down since."""
    size = image.shape[0]
    mask = _rectangle(rng, size, 0.08, 0.35)
    return cv2.copyTo(np.ascontiguousarray(donor[:size, :size]), mask, image.copy())


def degrade(rng: Generator, image: Image, max_blur_px: float) -> Image:
    """Blur or sharpening, noise and JPEG blocks."""
    blur_px = rng.uniform(-0.6, 1) * max_blur_px
    if blur_px > 0.3:
        image = cv2.GaussianBlur(image, (0, 0), blur_px)
    elif rng.random() < 0.6:
        gain = rng.uniform(0.3, 1.8)
        image = cv2.addWeighted(image, 1 + gain, cv2.GaussianBlur(image, (0, 0), 1.2), -gain, 0)
    if rng.random() < 0.3:
        noise = rng.standard_normal(image.shape[:2], np.float32)[..., None] * rng.uniform(1, 5)
        image = (image + noise).clip(1, 255).astype(np.uint8)
    if rng.random() < 0.3:
        _, data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 90))])
        image = np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))
    return image


def edge_of_view(rng: Generator, size: int) -> Array:
    """A mask of what is left of a square when the edge of the frame or the map cuts across it."""
    angle = rng.uniform(0, 2 * np.pi)
    steps = np.arange(size, dtype=np.float32) - size / 2
    along = steps * np.cos(angle) + steps[:, None] * np.sin(angle)
    inside: Array = along < rng.uniform(0.1, 0.5) * size
    return inside
