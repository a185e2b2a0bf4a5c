"""Scenes from generated towns, whose heights and outlines are known exactly."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from mopt_ros.core.arrays import Array, Image
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.pose import Pose, rotation_from_angles
from mopt_ros.geometry.pyramid import Pyramid
from mopt_ros.geometry.rectify import Rectifier
from mopt_ros.geometry.terrain import Terrain
from mopt_ros.geometry.view import View
from mopt_ros.sim.town import Renderer, Town, TownObject, map_image
from mopt_training.data.scene import Scene, SceneObject, cut

FIRST_SEED = 1000
"""Lower seeds are left to the demo and the tests."""
_SIZE = 288
_MAP_RESOLUTION_M = 0.35


def town_scenes(seed: int, count: int) -> list[Scene]:
    """`count` views of one town, each around one of its objects."""
    rng = np.random.default_rng(seed)
    town = Town.generate(seed)
    renderer, satellite = Renderer(town), map_image(town, _MAP_RESOLUTION_M)
    return [_scene(rng, renderer, satellite, pick_object(rng, town)) for _ in range(count)]


def pick_object(rng: Generator, town: Town) -> TownObject:
    """An object away from the town's edge; rare kinds come up far more often than their share."""
    inner = [thing for thing in town.objects if np.abs(thing.centre_m).max() < town.size_m / 2 - 50]
    _, kinds, counts = np.unique(
        [thing.kind for thing in inner], return_inverse=True, return_counts=True
    )
    weights = counts[kinds] ** -0.8
    return inner[rng.choice(len(inner), p=weights / weights.sum())]


def looking_at(rng: Generator, place_m: Array, range_m: float) -> Pose:
    """A camera that faces a place on the ground from any side, steeply or at a slant."""
    pitch_deg = rng.uniform(-90, -60) if rng.random() < 0.45 else rng.uniform(-60, -33)
    rotation = rotation_from_angles(rng.uniform(0, 360), pitch_deg, 0)
    return Pose(np.append(place_m, 0) - range_m * rotation[:, 2], rotation)


def _scene(rng: Generator, renderer: Renderer, satellite: Image, target: TownObject) -> Scene:
    town = renderer.town
    extent_m = float(np.ptp(target.outline_m, axis=0).max())
    side_m = float(np.clip(max(3.5 * extent_m, 65) * rng.uniform(1, 1.7), 65, 220))
    centre_m = target.centre_m + rng.uniform(-0.08, 0.08, 2) * side_m
    grid = Grid.centred(town.frame, centre_m, side_m, _SIZE)
    pose = looking_at(rng, centre_m, side_m * rng.uniform(1.6, 2.5) + 30)
    camera = _camera_around(grid, pose)
    rendering = renderer.render(camera, pose)
    view = View(town.frame, camera, pose, Terrain())
    pixels = view.world_to_pixel(view.terrain.draped(grid.centres_m())).reshape(-1, 2)
    x, y = pixels.astype(int).clip(0, (camera.width - 1, camera.height - 1)).T
    ids = rendering.object_ids[y, x].reshape(_SIZE, _SIZE).astype(np.uint16)
    heights_m = np.nan_to_num(rendering.points_m(pixels)[:, 2]).reshape(_SIZE, _SIZE)
    things = (town.objects[number - 1] for number in np.unique(ids[ids > 0]))
    scale = len(satellite) / town.size_m
    zoom, half_m = grid.resolution_m * scale, town.size_m / 2
    map_from_scene = np.array(
        [[zoom, 0, (grid.west_m + half_m) * scale], [0, zoom, (half_m - grid.north_m) * scale]]
    )
    return Scene(
        Rectifier(Pyramid(rendering.image)).onto(view, grid),
        cut(satellite, map_from_scene, _SIZE),
        (heights_m / grid.resolution_m).astype(np.float16),
        np.append(grid.world_to_pixel(pose.position_m), pose.position_m[2] / grid.resolution_m),
        ids,
        tuple(
            SceneObject(
                one.id, one.kind, grid.world_to_pixel(one.outline_m).astype(np.float32), one.on_map
            )
            for one in things
        ),
        grid.resolution_m,
        complete=True,
        same_picture=True,
    )


def _camera_around(grid: Grid, pose: Pose) -> Camera:
    """The camera whose picture just holds the grid, in a little more detail than the grid has."""
    rays = pose.world_to_optical(Terrain().draped(grid.corners_m()))
    plane = (rays[:, :2] / rays[:, 2:]).astype(np.float32)
    focal = 1.2 * _SIZE / float(np.sqrt(cv2.contourArea(plane)))
    low, high = plane.min(axis=0) * focal - 2, plane.max(axis=0) * focal + 2
    width, height = np.ceil(high - low).astype(int).tolist()
    return Camera(width, height, focal, focal, -float(low[0]), -float(low[1]))
