"""The table for one's own pairs, with one row an object. `docs/paper.md` defines it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path

from mopt_ros.errors import InputError
from mopt_ros.files.flight import prompt_of
from mopt_ros.files.table import Row, read_table
from mopt_training.paper.pairs import (
    Pair,
    Picture,
    Size,
    Target,
    at,
    box_shares,
    is_held_out,
    picture_size,
    prompt_shares,
)

MAP_BOX = ("map_x0", "map_y0", "map_x1", "map_y1")


def read_pair_table(path: Path) -> list[Pair]:
    """The table's pairs. A bad row is an error, since leaving it out would bend the score."""
    size_of = cache(picture_size)
    targets: dict[tuple[str, bool, Path, Path], list[Target]] = defaultdict(list)
    sides: dict[str | Path, bool] = {}
    for row in read_table(path, ["scene", "file", "map", *MAP_BOX]):
        if empty := [name for name in ("scene", "file", "map") if not row.text(name)]:
            raise InputError(f"{row.where}: {empty[0]} is empty")
        scene, held_out = row.text("scene"), _held_out(row)
        view, satellite = (
            path.parent / row.text(name).replace("\\", "/") for name in ("file", "map")
        )
        for part in (scene, view, satellite):
            if sides.setdefault(part, held_out) != held_out:
                raise InputError(f"{row.where}: '{part}' is in both the train and the test split")
        targets[scene, held_out, view, satellite].append(_target(row, view, satellite, size_of))
    return [
        Pair(scene, held_out, Picture(view), Picture(satellite), tuple(listed))
        for (scene, held_out, view, satellite), listed in targets.items()
    ]


def _held_out(row: Row) -> bool:
    if "split" not in row.cells:
        return is_held_out(row.text("scene"))
    if row.text("split").lower() not in ("train", "test"):
        raise InputError(f"{row.where}: split is '{row.text('split')}', not train or test")
    return row.text("split").lower() == "test"


def _target(row: Row, view: Path, satellite: Path, size_of: Callable[[Path], Size]) -> Target:
    prompt, corners = prompt_of(row), row.numbers(*MAP_BOX)
    with at(row.where):
        if corners is None:
            raise InputError(f"{','.join(MAP_BOX)} are empty")
        prompt = prompt_shares(prompt, size_of(view))
        map_box = box_shares((corners[0], corners[1], corners[2], corners[3]), size_of(satellite))
    texts = (prompt.text,) if prompt.text else ()
    if prompt.box is not None and prompt.point is None:
        return Target.boxed(texts, prompt.box, map_box)
    return Target(texts, prompt.box, prompt.point, map_box)
