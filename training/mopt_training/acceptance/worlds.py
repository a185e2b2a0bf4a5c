"""Ground to fly over, each with a map of another day: generated towns, and real imagery."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import rasterio
from numpy.random import Generator

from mopt_ros.core.arrays import Image
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.local_frame import LocalFrame
from mopt_ros.geometry.pose import Pose
from mopt_ros.sim.town import Renderer, Town, map_image
from mopt_training.data import augment
from mopt_training.data.imagery import TILE_PX, Place

FRAME = LocalFrame(48.3, 11.4)
_TILES = 6
# Towns that the descriptor was not trained on.
_FIRST_SEED = 5000
# Tiles of one mosaic overlap their next rows, so this many between two worlds are left out.
_APART = 12
_FEATHER_PX = 24


@dataclass(frozen=True, eq=False)
class World:
    """A square about the origin of FRAME: its map, and the picture that a camera gets of it."""

    kind: str
    size_m: float
    map_image: Image
    render: Callable[[Camera, Pose], Image]

    def write_map(self, path: Path) -> None:
        """Writes the map as a GeoTIFF."""
        side, half_m = len(self.map_image), self.size_m / 2
        transform = rasterio.Affine(self.size_m / side, 0, -half_m, 0, -self.size_m / side, half_m)
        with rasterio.open(
            path, "w", "GTiff", side, side, 3, FRAME.crs, transform, "uint8", tiled=True
        ) as file:
            file.write(self.map_image.transpose(2, 0, 1))


def world_pair(rng: Generator, number: int, places: Sequence[Place]) -> tuple[World, World]:
    """Two worlds that are alike and share no ground. Every third pair is of generated towns."""
    plain = sorted(places, key=lambda place: place.busyness)[: 1 + len(places) // 5]
    if number % 3 == 2:
        first, second = (_town_world(rng, _FIRST_SEED + 2 * number + one, plain) for one in (0, 1))
        return first, second
    # Neighbours in the list are of one city or class, and so are easily mistaken for each other.
    start, count = int(rng.integers(len(places))), _TILES**2
    chosen = [places[(start + step) % len(places)] for step in range(2 * count + _APART)]
    return _imagery_world(rng, chosen[:count], plain), _imagery_world(rng, chosen[-count:], plain)


def _town_world(rng: Generator, seed: int, plain: Sequence[Place]) -> World:
    """A generated town, on whose map some ground has changed."""
    town, resolution_m = Town.generate(seed), rng.uniform(0.25, 0.7)
    image, renderer = map_image(town, resolution_m), Renderer(town)
    side = len(image) // _TILES
    for row, column in np.ndindex(_TILES, _TILES):
        tile = image[row * side :, column * side :][:side, :side]
        tile[:] = _changed(rng, tile.copy(), plain)
    image = augment.degrade(rng, augment.relight(rng, image, 0.7), 1.2)
    return World("town", town.size_m, image, lambda *view: renderer.render(*view).image)


def _imagery_world(rng: Generator, chosen: Sequence[Place], plain: Sequence[Place]) -> World:
    """A mosaic of real tiles, on two dates where they have them. Some mosaics repeat in rows."""
    period_px = int(rng.integers(25, 110)) if rng.random() < 0.15 else None
    pairs = [_two_days(rng, place, plain) for place in chosen]
    offsets = rng.integers(TILE_PX, size=_TILES).tolist()
    ground, image = (_mosaic(tiles, offsets) for tiles in zip(*pairs, strict=True))
    if period_px:
        ground, image = (one[:, np.arange(len(one)) % period_px] for one in (ground, image))
    size_m = len(ground) * rng.uniform(0.25, 0.6)
    # Roofs and trees lie off their places, by a smooth field that stands in for their parallax.
    shifts_px = augment.smooth_noise(rng, ground.shape, 50, 2) * rng.uniform(0.5, 3)
    pixels = np.stack(np.meshgrid(*[np.arange(len(ground))] * 2), axis=-1) + shifts_px
    x, y = pixels.astype(np.float32).transpose(2, 0, 1)
    ground = cv2.remap(ground, x, y, cv2.INTER_CUBIC)
    grid = Grid.centred(FRAME, np.zeros(2), size_m, len(ground))

    def render(camera: Camera, pose: Pose) -> Image:
        corners = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
        below_m = pose.position_m[:2] + pose.enu_from_optical[:2, 2] * pose.position_m[2]
        points_m = np.column_stack([below_m + 5 * corners, np.zeros(4)])
        seen = camera.ray_to_pixel(pose.world_to_optical(points_m))
        matrix = cv2.findHomography(grid.world_to_pixel(points_m) - 0.5, seen - 0.5)[0]
        size = (camera.width, camera.height)
        return cv2.warpPerspective(ground, matrix, size, None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)

    image = augment.degrade(rng, augment.relight(rng, np.ascontiguousarray(image), 0.7), 2.0)
    return World("rows" if period_px else "imagery", size_m, image, render)


def _mosaic(tiles: Sequence[Image], offsets: Sequence[int]) -> Image:
    """Rows of tiles, staggered and feathered, since a grid of seams would match any other."""
    step = TILE_PX - _FEATHER_PX
    side, at = _TILES * step, np.arange(TILE_PX)
    ramp = (np.minimum(at + 0.5, TILE_PX - at - 0.5) / _FEATHER_PX).clip(max=1)
    total = np.zeros((side, side, 3), np.float32)
    for (row, column), tile in zip(np.ndindex(_TILES, _TILES), tiles, strict=True):
        where = np.ix_((at + row * step) % side, (at + column * step + offsets[row]) % side)
        total[where] += tile * np.outer(ramp, ramp)[..., None]
    mosaic: Image = total.round().clip(1, 255).astype(np.uint8)
    return mosaic


def _two_days(rng: Generator, place: Place, plain: Sequence[Place]) -> tuple[Image, Image]:
    order = rng.permutation(len(place.dates))
    ground, image = place.dates[order[0]], place.dates[order[-1]].copy()
    if len(order) == 1:
        image = augment.recolour_regions(rng, augment.reshuffle_grain(rng, image))
    return ground, cv2.resize(_changed(rng, image, plain), (TILE_PX, TILE_PX))


def _changed(rng: Generator, tile: Image, plain: Sequence[Place]) -> Image:
    """The descriptor has seen this kind of ground in training, so harder changes are added."""
    for _ in range(rng.poisson(0.8)):
        donor = plain[int(rng.integers(len(plain)))].dates[0]
        region = augment.large_region(rng, len(tile))
        cv2.copyTo(augment.plain_ground(rng, donor, len(tile)), region, tile)
    for _ in range(rng.poisson(1)):
        tile = augment.recolour_regions(rng, tile)
    return tile
