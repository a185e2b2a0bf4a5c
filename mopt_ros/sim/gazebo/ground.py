"""The world's ground: a picture on a north-up grid, laid flat."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from mopt_ros.core.arrays import Image
from mopt_ros.errors import InputError
from mopt_ros.geometry.boxes import box_corners
from mopt_ros.geometry.grid import Grid
from mopt_ros.maps.satellite import SatelliteMap
from mopt_ros.sim.gazebo.route import Route
from mopt_ros.sim.gazebo.surfaces import write_visual

# Textures repeat in Gazebo. Without a rim, each tile's edge would blend with its opposite edge.
_RIM_PX = 16
_TILE_PX = 2048 - 2 * _RIM_PX
_MAX_TILES_A_SIDE = 4
_COARSEST_M = 1.0  # so that a coarse map's tile, with its rim, still covers little of the Earth
# Around the route: the top of a picture at 45 degrees reaches about three heights out.
_MARGIN_HEIGHTS, _MARGINS_M = 4, (200, 1500)
_NO_DATA_RGB = (110, 116, 96)


def write_map_ground(folder: Path, satellite: SatelliteMap, route: Route) -> str:
    """Writes the part of the map around the route, and gives its SDF visuals."""
    frame, positions_m = route.frame, route.positions_m
    margin_m = np.clip(_MARGIN_HEIGHTS * positions_m[:, 2].max(), *_MARGINS_M)
    low_m, high_m = positions_m.min(axis=0) - margin_m, positions_m.max(axis=0) + margin_m
    side_m = float((high_m - low_m)[:2].max())
    finest_m = side_m / (_MAX_TILES_A_SIDE * _TILE_PX - 2)
    resolution_m = max(min(satellite.raster.resolution_m, _COARSEST_M), finest_m)
    grid = Grid.covering(frame, np.array([low_m, high_m]), resolution_m, 1)
    visuals = ""
    for top in range(0, grid.height, _TILE_PX):
        for left in range(0, grid.width, _TILE_PX):
            size = min(_TILE_PX, grid.width - left), min(_TILE_PX, grid.height - top)
            tile = grid.part(left, top, *size)
            image = satellite.read(tile.padded(_RIM_PX))
            if image.any():
                image[image[..., 0] == 0] = _NO_DATA_RGB
                name = f"ground_{top // _TILE_PX}_{left // _TILE_PX}.jpg"
                visuals += write_tile(folder / name, image, tile)
    if not visuals:
        lat, lon = satellite.raster.centre
        raise InputError(
            f"the map shows nothing within {margin_m:.0f} m of the path at {frame.lat:.5f}, "
            f"{frame.lon:.5f}: its middle is at {lat:.5f}, {lon:.5f}. Give a path over the map"
        )
    return visuals


def write_tile(texture: Path, image: Image, grid: Grid) -> str:
    """Writes a picture of `grid`, with any even rim around it, and gives its SDF visual."""
    pixels = box_corners((0, 0, grid.width, grid.height))[::-1]
    corners_m = np.column_stack([grid.pixel_to_world(pixels), np.zeros(4)])
    rim_px = (len(image) - grid.height) / 2
    return write_visual(texture, image, corners_m[None], pixels[None] + rim_px)
