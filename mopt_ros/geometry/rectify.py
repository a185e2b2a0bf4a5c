"""Orthorectification: warps a frame onto the ground, north up, for comparison with the map."""

from __future__ import annotations

import cv2
import numpy as np

from mopt_ros.core.arrays import Array, Image
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.pyramid import Pyramid
from mopt_ros.geometry.view import View

# Beyond this parallax (15 degrees below the horizon) a picture shows walls, not ground.
MAX_MATCHED_PARALLAX = 3.7
_MESH_PX = 4


class Rectifier:
    """Orthorectifies one picture, for any view and grid."""

    def __init__(self, pyramid: Pyramid) -> None:
        self._pyramid = pyramid

    def onto(self, view: View, grid: Grid, max_parallax: float = MAX_MATCHED_PARALLAX) -> Image:
        """The picture on `grid`, whose sides are multiples of 4. Pure black means not in view."""
        mesh_m = view.terrain.draped(grid.coarsened(_MESH_PX).padded(1).centres_m())
        mesh = view.world_to_pixel(mesh_m)
        mesh[np.linalg.norm(view.parallax_per_m(mesh_m), axis=-1) > max_parallax] = np.nan
        spacing = np.linalg.norm(np.diff(mesh, axis=1), axis=-1)[view.camera.contains(mesh[:, 1:])]
        spacing = spacing[np.isfinite(spacing)] / _MESH_PX
        if not spacing.size:
            return np.zeros((grid.height, grid.width, 3), np.uint8)
        # Sampling twice as finely as the grid serves both ends of a slanted view.
        source = self._pyramid.at_least(1.2 * view.camera.width / np.median(spacing))
        scale = np.divide(source.shape[1::-1], (view.camera.width, view.camera.height))
        lookup = np.nan_to_num(mesh * scale - 0.5, nan=-1e6).clip(-1e6, 1e6).astype(np.float32)
        fine = 2 * _MESH_PX
        lookup = cv2.resize(lookup, None, fx=fine, fy=fine)[fine:-fine, fine:-fine]
        image = cv2.remap(source, lookup, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
        size = (grid.width, grid.height)
        last = (source.shape[1] - 0.5, source.shape[0] - 0.5)
        seen = cv2.inRange(cv2.resize(lookup, size), np.array([-0.5, -0.5]), np.array(last))
        image = np.maximum(cv2.resize(image, size, interpolation=cv2.INTER_AREA), 1)
        return cv2.bitwise_and(image, image, mask=seen)


def footprint(view: View) -> Array:
    """(n, 3) ground points spread over the part of the frame that can be matched; maybe none."""
    steps = np.meshgrid(
        np.linspace(0, view.camera.width, 9), np.linspace(0, view.camera.height, 13)
    )
    points_m = view.pixel_to_world(np.stack(steps, axis=-1).reshape(-1, 2))
    usable: Array = points_m[
        np.linalg.norm(view.parallax_per_m(points_m), axis=1) <= MAX_MATCHED_PARALLAX
    ]
    return usable
