"""What every data set is read into: a drone's picture, a map, and the objects in both.

Points and boxes are shares of their picture's width and height, from its top-left corner.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mopt_ros.core.arrays import Box, Image
from mopt_ros.errors import InputError
from mopt_ros.files.images import read_image
from mopt_ros.locate.prompt import Prompt

Size = tuple[int, int]
"""Width and height in pixels."""


@dataclass(frozen=True)
class Picture:
    """A `window` of a file, perhaps mirrored. Equal pictures share their cached features."""

    path: Path
    window: Box = (0, 0, 1, 1)
    mirrored: bool = False

    def read(self) -> Image:
        """The pixels, at the file's own resolution."""
        image = read_image(self.path)
        x0, x1 = (round(x * image.shape[1]) for x in self.window[::2])
        y0, y1 = (round(y * image.shape[0]) for y in self.window[1::2])
        return image[y0:y1, x0:x1][:, :: -1 if self.mirrored else 1]


@dataclass(frozen=True)
class Target:
    """One object: the prompts that it has in the drone's view, and its box on the map."""

    texts: tuple[str, ...]
    box: Box | None
    point: tuple[float, float] | None
    map_box: Box

    @classmethod
    def boxed(cls, texts: tuple[str, ...], box: Box, map_box: Box) -> Target:
        """With the point at the box's centre, as the paper has it."""
        return cls(texts, box, ((box[0] + box[2]) / 2, (box[1] + box[3]) / 2), map_box)


@dataclass(frozen=True)
class Pair:
    """Two pictures of one `scene`. In a grounding set they are the same picture."""

    scene: str
    held_out: bool
    view: Picture
    map: Picture
    targets: tuple[Target, ...]


@contextmanager
def at(where: str) -> Iterator[None]:
    """Puts a record's place in front of any InputError about it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error


def is_held_out(scene: str) -> bool:
    """For sets with no split of their own: one scene in seven, like the paper's 100 of 698."""
    return zlib.crc32(scene.encode()) % 7 == 0


def picture_size(path: Path) -> Size:
    """The size of a picture; InputError if it cannot be read."""
    height, width = read_image(path).shape[:2]
    return width, height


def box_shares(box: Box, size: Size) -> Box:
    """A box in pixels, cut to its picture; InputError if nothing is left."""
    x0, y0, x1, y1 = Prompt(box=box).checked(*size).box or box
    return x0 / size[0], y0 / size[1], x1 / size[0], y1 / size[1]


def prompt_shares(prompt: Prompt, size: Size) -> Prompt:
    """A prompt in pixels, checked against its picture. Its text may have any length."""
    point, text = prompt.point, " ".join(prompt.text.split())
    if point is not None:
        Prompt(point).checked(*size)
        point = point[0] / size[0], point[1] / size[1]
    elif prompt.box is None and not text:
        raise InputError("the prompt is empty: give a point, a box or words")
    return Prompt(point, None if prompt.box is None else box_shares(prompt.box, size), text)
