"""Epipolar rectification of the frame and the map: log-polar strips about the camera's nadir.

The vertical plane through the camera and a spot is the middle column of both strips. Height moves
a level surface along it and leaves its size alone, so one pair of strips serves all heights, and
verticals run down the columns.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from mopt_ros.core.arrays import Array, Image
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.rectify import Rectifier
from mopt_ros.geometry.view import View
from mopt_ros.maps.satellite import SatelliteMap
from mopt_ros.registration.descriptors import STRIDE, TILE_PX

ROWS, COLUMNS = TILE_PX // STRIDE, TILE_PX // STRIDE // 2
"""In descriptor cells, so that both strips share one run of the network. Rows lead outwards."""
SPOT_ROW, SPOT_COLUMN = 56, COLUMNS // 2
DISPARITIES = np.arange(-8, 48)
"""How many rows nearer to the nadir the map may show what the frame shows."""
_RIM_COLUMNS = 7


@dataclass(frozen=True, eq=False)
class RadialStrips:
    """Where the strips through one spot lie."""

    view: View
    ground_m: Array
    """Where the spot's ray meets the terrain."""
    step: float
    """A cell's side as a share of its distance from the nadir."""

    @property
    def cell_m(self) -> float:
        """A cell's side at the spot."""
        return self.step * math.hypot(*(self.ground_m - self.view.pose.position_m)[:2])

    @property
    def drop_m(self) -> float:
        """The camera's height over `ground_m`."""
        return float(self.view.pose.position_m[2] - self.ground_m[2])

    @property
    def parallax(self) -> float:
        """How many metres along the ground the spot moves for each metre of height."""
        return self.cell_m / self.step / self.drop_m

    def heights_m(self, disparities: Array) -> Array:
        """How far over `ground_m` the spot is, at these disparities."""
        return -self.drop_m * np.expm1(-self.step * disparities)

    def places_m(self, rows: Array, columns: Array | float = SPOT_COLUMN) -> Array:
        """The (..., 2) metres of cells' centres."""
        nadir_m = self.view.pose.position_m[:2]
        turn = np.exp(self.step * (rows - SPOT_ROW - 1j * (columns - SPOT_COLUMN)))
        offsets_m = complex(*(self.ground_m[:2] - nadir_m)) * turn
        places_m: Array = nadir_m + np.stack([offsets_m.real, offsets_m.imag], axis=-1)
        return places_m

    def rows_of(self, places_m: Array) -> Array:
        """The fractional rows of (..., 2) places."""
        ranges_m = np.linalg.norm(places_m - self.view.pose.position_m[:2], axis=-1)
        rows: Array = SPOT_ROW + np.log(ranges_m * self.step / self.cell_m) / self.step
        return rows

    def pictures(self, rectifier: Rectifier, satellite_map: SatelliteMap) -> tuple[Image, Image]:
        """The frame, laid on the terrain, and the map. Pure black means no picture."""
        mesh_m = self.places_m(np.arange(-1, ROWS + 1)[:, None], np.arange(-1, COLUMNS + 1))
        # The strips' outer columns are only surroundings, and not worth a larger picture.
        needed_m = mesh_m[:, _RIM_COLUMNS:-_RIM_COLUMNS].reshape(-1, 2)
        grid = Grid.covering(self.view.frame, needed_m, self.cell_m / STRIDE, STRIDE)
        lookup: Array = (grid.world_to_pixel(mesh_m) - 0.5).astype(np.float32)
        lookup = cv2.resize(lookup, None, fx=STRIDE, fy=STRIDE)[STRIDE:-STRIDE, STRIDE:-STRIDE]
        frame = _resampled(rectifier.onto(self.view, grid, math.inf), lookup)
        return frame, _resampled(satellite_map.read(grid), lookup)


def _resampled(picture: Image, lookup: Array) -> Image:
    """Bilinearly, and black wherever that would blend black in."""
    strip, shown = (
        cv2.remap(layer, lookup, np.empty(0), cv2.INTER_LINEAR)
        for layer in (picture, cv2.compare(picture[..., 0], np.zeros(1), cv2.CMP_GT))
    )
    return cv2.bitwise_and(strip, strip, mask=(shown == 255).view(np.uint8))
