"""Photographs an AirSim world from high above, tile by tile, into a GeoTIFF."""

from __future__ import annotations

import math
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.transform import from_origin
from rasterio.windows import Window
from scipy.spatial.transform import Rotation
from tqdm import tqdm

from mopt_ros.core.arrays import Image
from mopt_ros.errors import InputError
from mopt_ros.geometry.boxes import box_corners
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.local_frame import LocalFrame
from mopt_ros.geometry.pose import ENU_FROM_NED, FRD_FROM_OPTICAL, Pose
from mopt_ros.sim.airsim.client import AirSimCamera, NedPose

MAX_MAP_SIDE_PX = 40_000
_USED_SHARE = 0.8  # of a picture's shorter side, since Unreal darkens the edges
_DOWN = Rotation.from_euler("y", -90, degrees=True)


def write_airsim_map(
    camera: AirSimCamera, path: Path, side_m: float, resolution_m: float, height_m: float
) -> None:
    """Maps a square around the vehicle's start, true at that level; restores the camera."""
    if not all(0 < value < math.inf for value in (side_m, resolution_m, height_m)):
        raise InputError("the size, the resolution and the height must be above 0")
    if not 64 <= (size := round(side_m / resolution_m)) <= MAX_MAP_SIDE_PX:
        raise InputError(
            f"the map would be {size} pixels wide; it can have 64 to {MAX_MAP_SIDE_PX}"
        )
    grid = Grid.centred(LocalFrame(*camera.home()), np.zeros(2), side_m, size)
    rows, columns = camera.capture()[0].shape[:2]
    step = int(min(rows, columns) * _USED_SHARE)
    hfov_deg = math.degrees(2 * math.atan(columns * grid.resolution_m / 2 / height_m))
    lens = Camera.from_hfov(columns, rows, hfov_deg)

    usual, usual_hfov_deg = camera.state()
    # A camera is placed within its parent, whose pose is the camera's when it is not offset.
    camera.place(NedPose(np.zeros(3), Rotation.identity()), usual_hfov_deg)
    parent = camera.state()[0]
    try:
        with rasterio.open(
            path, "w", driver="GTiff", width=size, height=size, count=3, dtype="uint8",
            crs=grid.frame.crs, tiled=True, photometric="RGB", bigtiff="if_safer",
            transform=from_origin(grid.west_m, grid.north_m, grid.resolution_m, grid.resolution_m),
        ) as raster:  # fmt: skip
            for top, left in tqdm(list(product(range(0, size, step), repeat=2)), unit="tile"):
                window = Window(left, top, min(step, size - left), min(step, size - top))
                tile = grid.part(left, top, window.width, window.height)
                east_m, north_m = tile.corners_m().mean(axis=0)
                above = NedPose(np.array([north_m, east_m, -height_m]), _DOWN)
                camera.place(above.relative_to(parent), hfov_deg)
                camera.capture()  # the first after a move may be blurred or badly exposed
                image = _laid_on(tile, lens, *camera.capture())
                raster.write(image.transpose(2, 0, 1), window=window)
    finally:
        camera.place(usual.relative_to(parent), usual_hfov_deg)


def _laid_on(tile: Grid, lens: Camera, image: Image, seen_from: NedPose) -> Image:
    turn = ENU_FROM_NED @ seen_from.rotation.as_matrix() @ FRD_FROM_OPTICAL
    pose = Pose(ENU_FROM_NED @ seen_from.position_m, turn)
    pixels = lens.ray_to_pixel(pose.world_to_optical(np.pad(tile.corners_m(), ((0, 0), (0, 1)))))
    if not lens.contains(pixels).all():
        raise InputError(
            "the camera did not go where it was sent: the vehicle must stand still, and its "
            "camera must have no Gimbal in settings.json"
        )
    corners = box_corners((0, 0, tile.width, tile.height))
    matrix = cv2.getPerspectiveTransform(
        (pixels - 0.5).astype(np.float32), (corners - 0.5).astype(np.float32)
    )
    return cv2.warpPerspective(image, matrix, (tile.width, tile.height))
