"""Renders the town's satellite map: from straight above, on another day than the flight."""

from __future__ import annotations

import math
from pathlib import Path

import cv2
import numpy as np
import pyproj
import rasterio
from rasterio.transform import from_origin

from mopt_ros.core.arrays import Array, Image
from mopt_ros.errors import InputError
from mopt_ros.sim.town.generator import Town
from mopt_ros.sim.town.lighting import Lighting
from mopt_ros.sim.town.mesh import Visibility
from mopt_ros.sim.town.scene import Scene

_LARGEST_PX = 10_000
_BATCH_PX = 1 << 15
# Coarser drawing would make markings and cars too large.
_COARSEST_DRAWING_M = 0.25


def map_image(town: Town, resolution_m: float = 0.3, look_seed: int = 1) -> Image:
    """North up and covering exactly the town's square, in the nearest whole number of pixels."""
    if not town.size_m / _LARGEST_PX <= resolution_m <= town.size_m:
        raise InputError(
            f"the map's resolution must lie between {town.size_m / _LARGEST_PX:g} and "
            f"{town.size_m:g} m: {resolution_m:g}"
        )
    size_px = round(town.size_m / resolution_m)
    drawn_px = max(size_px, round(town.size_m / _COARSEST_DRAWING_M))
    pixel_m = town.size_m / drawn_px
    scene = Scene(town, town.mesh.without(Visibility.BY_CAMERA), Lighting.of(town.seed, look_seed))
    image = scene.ground(drawn_px)
    faces, heights_m = scene.from_above(drawn_px, np.array([0.0, 0, 1]))
    covered = np.flatnonzero(faces >= 0)
    for start in range(0, len(covered), _BATCH_PX):
        row, column = np.divmod(covered[start : start + _BATCH_PX], drawn_px)
        east, south = (np.array([column, row]) + 0.5) * pixel_m - town.size_m / 2
        points_m = np.array([east, -south, heights_m[row, column]], np.float32)
        image[row, column] = scene.colours(faces[row, column], points_m, pixel_m)
    image = cv2.resize(image, (size_px, size_px), interpolation=cv2.INTER_AREA)

    # Seen through the whole atmosphere, the ground is softer, paler and less colourful.
    rng = np.random.default_rng([town.seed, look_seed, 5])
    image = cv2.GaussianBlur(image, (5, 5), rng.uniform(0.55, 0.9))
    saturation, haze = rng.uniform(0.75, 1), rng.uniform(0.02, 0.14)
    mixing = (1 - haze) * (saturation * np.eye(3) + (1 - saturation) / 3)
    return cv2.transform(image, np.column_stack([mixing, haze * np.array([140, 155, 170])]))


def write_map(town: Town, path: str | Path, resolution_m: float = 0.3) -> None:
    """Writes `map_image` as a tiled GeoTIFF in the town's UTM zone.

    The square lies askew on that grid; the slivers around it are masked as having no data.
    """
    image = map_image(town, resolution_m)
    zone = int((town.frame.lon + 180) // 6) + 1
    crs = f"EPSG:{(32600 if town.frame.lat >= 0 else 32700) + zone}"
    to_utm = pyproj.Transformer.from_crs(town.frame.crs, crs, always_xy=True)
    unit = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
    east, north = to_utm.transform(*((unit - 0.5) * (town.size_m, -town.size_m)).T)
    west, top = math.floor(east.min()), math.ceil(north.max())
    corners: Array = np.column_stack([east - west, top - north]) / resolution_m
    width, height = (math.ceil(side) for side in corners.max(axis=0))
    # Over a town, two conformal projections differ by a homography to well under a millimetre.
    matrix = cv2.getPerspectiveTransform(
        (unit * len(image) - 0.5).astype(np.float32), (corners - 0.5).astype(np.float32)
    )
    size = (width, height)
    warped = cv2.warpPerspective(image, matrix, size, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
    valid = np.full(image.shape[:2], 255, np.uint8)
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
        rasterio.open(
            path, "w", driver="GTiff", width=width, height=height, count=3, dtype="uint8",
            crs=crs, transform=from_origin(west, top, resolution_m, resolution_m),
            tiled=True, compress="deflate", predictor=2, zlevel=1, photometric="RGB",
        ) as raster,
    ):  # fmt: skip
        raster.write(warped.transpose(2, 0, 1))
        raster.write_mask(cv2.warpPerspective(valid, matrix, size, None, cv2.INTER_NEAREST))
