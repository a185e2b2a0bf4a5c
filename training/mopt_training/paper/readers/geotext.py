"""GeoText-1652. Nothing in it links an object to the map, so it serves as a grounding set."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from mopt_ros.core.arrays import Box
from mopt_ros.errors import InputError
from mopt_training.paper.pairs import Pair, Picture, Target, at, box_shares, is_held_out
from mopt_training.paper.readers.records import read_json


@dataclass(frozen=True)
class _Record:
    image: Path
    sentences: list[str | None] | None
    bboxes: list[Box | None] | None


def read_geotext(folder: Path) -> list[Pair]:
    """From the folder that holds `train.json`, with `train/` beside it or in `images/`."""
    path = folder / "train.json"
    root = folder / "images" if (folder / "images").is_dir() else folder
    pairs = []
    for number, record in enumerate(read_json(path, list[_Record])):
        with at(f"{path} record {number}"):
            targets = _targets(record)
        if targets:
            place, picture = record.image.parent.name, Picture(root / record.image)
            pairs.append(Pair(place, is_held_out(place), picture, picture, targets))
    return pairs


def _targets(record: _Record) -> tuple[Target, ...]:
    if not record.bboxes:
        return ()
    sentences = record.sentences or [None] * len(record.bboxes)
    if len(sentences) != len(record.bboxes):
        raise InputError(f"it has {len(sentences)} sentences for {len(record.bboxes)} boxes")
    targets = []
    for sentence, centred in zip(sentences, record.bboxes, strict=True):
        if centred is not None:
            x, y, width, height = centred
            box = box_shares((x - width / 2, y - height / 2, x + width / 2, y + height / 2), (1, 1))
            targets.append(Target.boxed((sentence,) if sentence else (), box, box))
    return tuple(targets)
