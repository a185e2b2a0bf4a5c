"""The generated town as Gazebo visuals, with its light and shadows painted on."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.grid import Grid
from mopt_ros.sim.gazebo.ground import write_tile
from mopt_ros.sim.gazebo.surfaces import write_visual
from mopt_ros.sim.town.generator import Town
from mopt_ros.sim.town.lighting import Lighting
from mopt_ros.sim.town.mesh import Visibility
from mopt_ros.sim.town.scene import Scene

_GROUND_PX = 4096
_ATLAS_PX = 4096
_TEXEL_M = 0.2
_RIM_PX = 2
_BATCH_FACES = 2000


def write_town(folder: Path, town: Town) -> str:
    """Writes the town on another day than its map's, and gives its SDF visuals."""
    scene = Scene(town, town.mesh.without(Visibility.ON_MAP), Lighting.of(town.seed, 0))
    grid = Grid.centred(town.frame, np.zeros(2), town.size_m, _GROUND_PX)
    ground = write_tile(folder / "ground.jpg", scene.ground(_GROUND_PX), grid)
    return ground + _write_standing(folder / "town.png", scene)


def _write_standing(texture: Path, scene: Scene) -> str:
    """Gives each face a rectangle of one large texture."""
    corners_m = scene.mesh.corners_m
    along = corners_m[:, 1] - corners_m[:, 0]
    along /= np.maximum(np.linalg.norm(along, axis=1, keepdims=True), 1e-9)
    axes = np.stack([along, np.cross(scene.normals, along)], axis=1)
    flat_px = np.einsum("nij,nkj->nik", corners_m - corners_m[:, :1], axes) / _TEXEL_M
    flat_px -= flat_px.min(axis=1, keepdims=True) - _RIM_PX
    sizes = np.ceil(flat_px.max(axis=1)).astype(int) + _RIM_PX
    places = _shelve(sizes)

    atlas = np.full((int((places + sizes)[:, 1].max()), _ATLAS_PX, 3), 100, np.uint8)
    for batch in np.array_split(np.arange(len(sizes)), len(sizes) // _BATCH_FACES + 1):
        counts = sizes[batch].prod(axis=1)
        faces = batch.repeat(counts)
        index = np.arange(len(faces)) - (counts.cumsum() - counts).repeat(counts)
        row, column = np.divmod(index, sizes[faces, 0])
        # The rim repeats the edge: beyond it, a face's plane may lie in a neighbour's shadow.
        texels = np.clip(np.column_stack([column, row]) + 0.5, _RIM_PX, sizes[faces] - _RIM_PX)
        offsets_m = (texels - flat_px[faces, 0]) * _TEXEL_M
        points_m = corners_m[faces, 0] + np.einsum("nk,nkj->nj", offsets_m, axes[faces])
        colours = scene.colours(faces, points_m.T.astype(np.float32), _TEXEL_M)
        atlas[places[faces, 1] + row, places[faces, 0] + column] = colours
    return write_visual(texture, atlas, corners_m, flat_px + places[:, None])


def _shelve(sizes: Array) -> Array:
    """The top-left corners of (n, 2) rectangles, packed in rows from the tallest down."""
    places = np.empty_like(sizes)
    left = top = bottom = 0
    for index in np.argsort(-sizes[:, 1], kind="stable"):
        width, height = sizes[index].tolist()
        if left + width > _ATLAS_PX:
            left, top = 0, bottom
        places[index] = left, top
        left, bottom = left + width, max(bottom, top + height)
    return places
