"""A software renderer of a town, with per-pixel ground truth."""

from __future__ import annotations

from dataclasses import dataclass, field

import cv2
import numpy as np

from mopt_ros.core.arrays import Array, Box, Image
from mopt_ros.errors import InputError
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.pose import Pose
from mopt_ros.sim.town.backdrop import Backdrop
from mopt_ros.sim.town.depth_buffer import rasterise
from mopt_ros.sim.town.generator import Town
from mopt_ros.sim.town.lens import lens_of
from mopt_ros.sim.town.lighting import Lighting
from mopt_ros.sim.town.mesh import Visibility
from mopt_ros.sim.town.scene import Scene

# Faces are culled in runs of neighbours, as they were built.
_RUN_FACES = 32
_BATCH_PX = 1 << 15
_LENS_BLUR_PX = 0.6


@dataclass(frozen=True, eq=False)
class Rendering:
    """One rendered frame with its ground truth.

    `image` is (h, w, 3) RGB; `object_ids` is (h, w) int32, the visible object or 0.
    """

    image: Image
    object_ids: Array
    camera: Camera
    pose: Pose
    _faces: Array = field(repr=False)
    _scene: Scene = field(repr=False)

    def points_m(self, pixels: Array) -> Array:
        """The (n, 3) points seen at (n, 2) pixels; NaN for the sky and outside the picture."""
        pixels = np.asarray(pixels, np.float64)
        inside = self.camera.contains(pixels)
        pixels = np.where(inside[..., None], pixels, 0)
        last = (self.camera.width - 1, self.camera.height - 1)
        cells = np.minimum(pixels.astype(np.intp), last)
        faces = self._faces[cells[..., 1], cells[..., 0]]
        rays = self.camera.pixel_to_ray(pixels) @ self.pose.enu_from_optical.T
        corners = self._scene.mesh.corners_m[faces] - self.pose.position_m
        normals = self._scene.normals[faces]
        with np.errstate(divide="ignore", invalid="ignore"):
            to_face = (corners[..., 0, :] * normals).sum(-1) / (rays * normals).sum(-1)
            to_ground = np.where(rays[..., 2] < 0, -self.pose.position_m[2] / rays[..., 2], np.nan)
        # Off the pixel's centre, a ray may miss a face seen edge-on and meet its plane far away.
        depths = corners @ self.pose.enu_from_optical[:, 2]
        to_face = np.clip(to_face, depths.min(-1), depths.max(-1))
        depth = np.where(inside, np.where(faces >= 0, to_face, to_ground), np.nan)
        points: Array = self.pose.position_m + rays * depth[..., None]
        return points

    def box_of(self, object_id: int) -> Box | None:
        """The frame box of what is visible of an object; None if nothing is."""
        x, y, width, height = cv2.boundingRect((self.object_ids == object_id).view(np.uint8))
        return (float(x), float(y), float(x + width), float(y + height)) if width else None


class Renderer:
    """Renders a town with a depth buffer, in the light and season of `look_seed`."""

    def __init__(self, town: Town, look_seed: int = 0) -> None:
        self.town = town
        self._scene = Scene(
            town, town.mesh.without(Visibility.ON_MAP), Lighting.of(town.seed, look_seed)
        )
        self._backdrop = Backdrop(self._scene)
        corners = self._scene.mesh.corners_m.reshape(-1, 3)
        starts = np.arange(0, len(corners), 4 * _RUN_FACES)
        low, high = np.minimum.reduceat(corners, starts), np.maximum.reduceat(corners, starts)
        self._run_centres_m = (low + high) / 2
        self._run_radii_m = np.linalg.norm(high - low, axis=1) / 2

    def render(self, camera: Camera, pose: Pose) -> Rendering:
        """The view from anywhere above the ground."""
        if not (np.isfinite(pose.position_m).all() and pose.position_m[2] > 0):
            raise InputError("the simulated camera must be above the ground")
        if any(camera.distortion):
            lens = lens_of(camera)
            image, ids, faces = self._draw(lens.pinhole, pose)
            image = lens.distort(image, cv2.INTER_LINEAR)
            ids, faces = (
                lens.distort(labels.astype(np.float32), cv2.INTER_NEAREST).astype(np.int32)
                for labels in (ids, faces)
            )
        else:
            image, ids, faces = self._draw(camera, pose)
        image = cv2.GaussianBlur(image, (3, 3), _LENS_BLUR_PX)
        return Rendering(image, ids, camera, pose, faces, self._scene)

    def _draw(self, camera: Camera, pose: Pose) -> tuple[Image, Array, Array]:
        """Picture, object ids and face indices for a pinhole."""
        scene = self._scene
        matrix = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
        pixel_from_enu = matrix @ pose.enu_from_optical.T
        enu_from_pixel = np.linalg.inv(pixel_from_enu)
        image, ids = self._backdrop.draw(camera, pose.position_m, enu_from_pixel)

        in_view = self._faces_in_view(camera, pose, pixel_from_enu)
        corners = (scene.mesh.corners_m[in_view] - pose.position_m).reshape(-1, 3)
        corners = np.einsum("ij,kj->ik", corners, pixel_from_enu).reshape(-1, 4, 3)
        faces, nearness = rasterise(
            corners, np.ones((len(in_view), 4)), camera.width, camera.height
        )

        covered = np.flatnonzero(faces >= 0)
        # Three bytes moved as one item are several times faster than rows of an array.
        pixels = image.reshape(-1).view("V3")
        axes, origin = enu_from_pixel.astype(np.float32), pose.position_m.astype(np.float32)
        for start in range(0, len(covered), _BATCH_PX):
            index = covered[start : start + _BATCH_PX]
            face = in_view[faces.ravel()[index]]
            row = index // camera.width
            x, y = (index - row * camera.width).astype(np.float32), row.astype(np.float32)
            depth = 1 / np.maximum(nearness.ravel()[index], 1e-6)
            rays = axes[:, :1] * (x + 0.5) + axes[:, 1:2] * (y + 0.5) + axes[:, 2:]
            rgb = scene.colours(face, origin[:, None] + rays * depth, depth * (1.2 / camera.fx))
            pixels[index] = rgb.reshape(-1).view("V3")
            ids.ravel()[index] = scene.mesh.object_id[face]
            faces.ravel()[index] = face
        return image, ids, faces

    def _faces_in_view(self, camera: Camera, pose: Pose, pixel_from_enu: Array) -> Array:
        x, y, w = pixel_from_enu
        sides = np.array([x, y, camera.width * w - x, camera.height * w - y])
        sides /= np.linalg.norm(sides, axis=1, keepdims=True)
        clearance_m = (sides @ (self._run_centres_m - pose.position_m).T).min(axis=0)
        runs = np.repeat(clearance_m > -self._run_radii_m, _RUN_FACES)
        faces = np.flatnonzero(runs[: len(self._scene.normals)])
        towards = pose.position_m - self._scene.mesh.corners_m[faces, 0]
        facing: Array = faces[np.einsum("ij,ij->i", towards, self._scene.normals[faces]) > 0]
        return facing
