"""A generated town's digital surface model."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import rasterio
from rasterio.transform import from_origin

from mopt_ros.sim.town import Town
from mopt_ros.sim.town.lighting import Lighting
from mopt_ros.sim.town.mesh import Visibility
from mopt_ros.sim.town.scene import Scene


def write_surface_model(town: Town, path: Path) -> None:
    """A DEM of 1 m pixels that has the roofs and trees in it."""
    scene = Scene(town, town.mesh.without(Visibility.BY_CAMERA), Lighting.of(town.seed, 0))
    size = round(town.size_m)
    heights_m = scene.from_above(size, np.array([0.0, 0, 1]))[1].clip(0).astype(np.float32)
    with rasterio.open(
        path, "w", driver="GTiff", width=size, height=size, count=1, dtype="float32",
        crs=town.frame.crs, transform=from_origin(-size / 2, size / 2, 1, 1),
    ) as raster:  # fmt: skip
        raster.write(heights_m, 1)
