"""CVOGL's drone half: clicks in a drone's picture, and boxes on the map."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

from mopt_ros.core.arrays import Box
from mopt_ros.locate.prompt import Prompt
from mopt_training.paper.pairs import (
    Pair,
    Picture,
    Target,
    at,
    box_shares,
    picture_size,
    prompt_shares,
)
from mopt_training.paper.readers.records import read_torch_pickle

_Record = tuple[Any, str, str, Any, tuple[float, float], Box, Any, Any]


def read_cvogl(folder: Path) -> list[Pair]:
    """From `CVOGL_DroneAerial/`. Its own `test` split is held out, as for published figures."""
    size_of = cache(picture_size)
    pairs = []
    for split in ("train", "test"):
        path = folder / f"CVOGL_DroneAerial_{split}.pth"
        for number, record in enumerate(read_torch_pickle(path, list[_Record])):
            _, query, satellite, _, click, box, _, _ = record
            view, map_path = folder / "query" / query, folder / "satellite" / satellite
            with at(f"{path} record {number}"):
                point = prompt_shares(Prompt(click), size_of(view)).point
                target = Target((), None, point, box_shares(box, size_of(map_path)))
            pairs.append(
                Pair(satellite, split == "test", Picture(view), Picture(map_path), (target,))
            )
    return pairs
