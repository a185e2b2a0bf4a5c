"""Faces as OBJ files, and the SDF that shows them."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from mopt_ros.core.arrays import Array, Image
from mopt_ros.files.images import write_image


def write_faces(path: Path, corners_m: Array, texture_uv: Array | None = None) -> str:
    """Writes (n, 4, 3) faces, anticlockwise from outside, and gives their SDF geometry.

    `texture_uv` is (n, 4, 2), from 0 to 1 and from the texture's top-left corner.
    """
    count = len(corners_m)
    uv = np.zeros((count, 4, 2)) if texture_uv is None else texture_uv * (1, -1) + (0, 1)
    triangles = 4 * np.arange(count)[:, None, None] + np.array([[1, 2, 3], [1, 3, 4]])
    with path.open("w") as file:
        file.write("v %.3f %.3f %.3f\n" * (4 * count) % tuple(corners_m.ravel().tolist()))
        file.write("vt %.6f %.6f\n" * (4 * count) % tuple(uv.ravel().tolist()))
        # The light is in the textures, so one normal serves every face.
        file.write("vn 0 0 1\n")
        indices = tuple(triangles.repeat(2).tolist())
        file.write("f %d/%d/1 %d/%d/1 %d/%d/1\n" * (2 * count) % indices)
    return f"<geometry><mesh><uri>{path.name}</uri></mesh></geometry>"


def write_visual(texture: Path, image: Image, corners_m: Array, pixels: Array) -> str:
    """Writes faces whose corners lie at (n, 4, 2) `pixels` of `image`; gives their SDF visual.

    The picture has its own light and shadows, so it glows: Gazebo shows its colours as they are.
    """
    write_image(texture, image)
    geometry = write_faces(texture.with_suffix(".obj"), corners_m, pixels / image.shape[1::-1])
    return f"""
        <visual name="{texture.stem}">
          {geometry}
          <cast_shadows>false</cast_shadows>
          <material>
            <diffuse>0 0 0 1</diffuse>
            <emissive>1 1 1 1</emissive>
            <pbr><metal><emissive_map>{texture.name}</emissive_map></metal></pbr>
          </material>
        </visual>"""
