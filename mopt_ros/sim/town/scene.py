"""A town on one day: its lit ground, its shadows and the colour of any point on a face."""

from __future__ import annotations

import cv2
import numpy as np

from mopt_ros.core.arrays import Array, Image
from mopt_ros.sim.town import textures
from mopt_ros.sim.town.depth_buffer import rasterise
from mopt_ros.sim.town.generator import Town
from mopt_ros.sim.town.ground import paint_ground
from mopt_ros.sim.town.lighting import Lighting
from mopt_ros.sim.town.mesh import Mesh, Pattern
from mopt_ros.sim.town.textures import PATTERN_PX, PATTERN_PX_PER_M, STOREY_PX, UNIT_GAIN

_SHADOW_TEXEL_M = 0.3
# A point is tested this far off its face, so that no face shades itself.
_SHADOW_OFFSET_M = 0.4


class Scene:
    """A town's mesh under one lighting, with its shadow map: shared by camera and map."""

    def __init__(self, town: Town, mesh: Mesh, lighting: Lighting) -> None:
        self.town, self.mesh, self.lighting = town, mesh, lighting
        corners = mesh.corners_m
        normals = np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1])
        self.normals: Array = _unit(normals)
        self._shadow_px = round(town.size_m / _SHADOW_TEXEL_M)
        self._shadow_m = self.from_above(self._shadow_px, lighting.sun)[1]
        self._atlas = textures.pattern_atlas()
        self._colours = self._light()
        self._texture_axes = self._lay_textures()

    def from_above(self, size_px: int, towards: Array) -> tuple[Array, Array]:
        """The highest face and its height, looking back along `towards` at each ground pixel."""
        corners = self.mesh.corners_m
        ground = corners[..., :2] - corners[..., 2:] * (towards[:2] / towards[2])
        pixels = (ground * (1, -1) / self.town.size_m + 0.5) * size_px
        homogeneous = np.dstack([pixels, np.ones(pixels.shape[:2])])
        return rasterise(homogeneous, corners[..., 2], size_px, size_px)

    def ground(self, size_px: int) -> Image:
        """The town's square, north up, with the shadows that fall on it."""
        shadow = cv2.compare(self._shadow_m, np.zeros_like(self._shadow_m), cv2.CMP_GT)
        # The wide blur stands for the sky that walls and crowns hide from the ground near them.
        shadow = cv2.addWeighted(
            cv2.GaussianBlur(shadow, (3, 3), 0.7), 0.85, cv2.blur(shadow, (13, 13)), 0.15, 0
        )
        shadow = cv2.resize(shadow, (size_px, size_px))
        gains = [
            cv2.convertScaleAbs(shadow, alpha=float(shade) - 1, beta=255)
            for shade in self.lighting.shade
        ]
        lit = paint_ground(self.town, self.lighting, size_px)
        return cv2.multiply(lit, cv2.merge(gains), scale=1 / 255)

    def colours(self, faces: Array, points_m: Array, pixel_m: Array | float) -> Array:
        """(n, 3) uint8 colours of (3, n) float32 points on these faces.

        `pixel_m` is the size of a pixel there: detail finer than that would sparkle.
        """
        x, y, z = points_m
        ux, uy, u0, vx, vy, vz, v0, row, dx, dy, dz = (
            np.take(values, faces) for values in self._texture_axes
        )
        u, v = ux * x + uy * y + u0, vx * x + vy * y + vz * z + v0
        blur = np.rint(np.log2(np.float32(PATTERN_PX_PER_M) * pixel_m))
        column = np.clip(blur, 0, textures.BLUR_LEVELS - 1) * (PATTERN_PX + 1)
        u += column - np.floor(u / PATTERN_PX) * PATTERN_PX
        v += row - np.floor(v / PATTERN_PX) * PATTERN_PX
        gain = textures.sample(self._atlas, u, v)

        east, north = (float(part) for part in self.lighting.sun[:2] / self.lighting.sun[2])
        scale, middle = self._shadow_px / self.town.size_m, self._shadow_px / 2 - 0.5
        z = z + dz
        shadow_x = middle + (x + dx - east * z) * scale
        shadow_y = middle - (y + dy - north * z) * scale
        shaded = textures.sample(self._shadow_m, shadow_x, shadow_y) > z
        rgb = np.take(self._colours, 2 * faces + shaded, axis=0)
        gains = cv2.cvtColor(gain[None], cv2.COLOR_GRAY2RGB)
        return np.asarray(cv2.multiply(rgb[None], gains, scale=1 / UNIT_GAIN)[0])

    def _light(self) -> Array:
        """Two rows a face: its colour in the sun, then in shadow."""
        lighting, leaves = self.lighting, (self.mesh.pattern == Pattern.LEAVES)[:, None]
        rgb = self.mesh.rgb * lighting.cast * np.where(leaves, np.sqrt(lighting.season), 1)
        sunlit = np.clip(self.normals @ lighting.sun / lighting.sun[2], 0, 1.3)[:, None]
        # Leaves let light through, which softens both their shading and their shadows.
        sunlit = np.where(leaves, 0.4 + 0.7 * sunlit, sunlit)
        gains = [lighting.shade + (1 - lighting.shade) * sunlit, lighting.shade + 0.16 * leaves]
        colours = np.stack([rgb * gain for gain in gains], axis=1)
        return np.asarray(colours.clip(0, 255), np.uint8).reshape(-1, 3)

    def _lay_textures(self) -> Array:
        """(11, n): each face's texture axes, its row of the atlas and its shadow offset."""
        corners, pattern = self.mesh.corners_m, self.mesh.pattern
        along = _unit((corners[:, 1] - corners[:, 0]) * (1, 1, 0)) * PATTERN_PX_PER_M
        up = np.cross(self.normals, along)
        # Taken from the face's place, so that map and camera see the same stains. Whole storeys
        # keep windows in their rows.
        shift = STOREY_PX * (np.floor(corners[:, 0, :2] * 37) % 8)
        u0 = shift[:, 0] - np.einsum("ij,ij->i", along, corners[:, 0])
        v0 = shift[:, 1] - np.einsum("ij,ij->i", up, corners[:, 0])
        offset = self.normals * _SHADOW_OFFSET_M
        table = np.column_stack([along[:, :2], u0, up, v0, pattern * (PATTERN_PX + 1), offset])
        return np.ascontiguousarray(table.T, np.float32)


def _unit(vectors: Array) -> Array:
    unit: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return unit
