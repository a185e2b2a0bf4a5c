"""RefCOCOg: a grounding set of COCO's photos."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mopt_ros.core.arrays import Box
from mopt_ros.errors import InputError
from mopt_training.paper.pairs import Pair, Picture, Target, at, box_shares
from mopt_training.paper.readers.records import read_json, read_pickle

_IMAGE_FOLDERS = ("images/mscoco/images/train2014", "images/mscoco/train2014", "train2014")


@dataclass(frozen=True)
class _Photo:
    id: int
    file_name: str
    width: int
    height: int


@dataclass(frozen=True)
class _Annotation:
    id: int
    bbox: Box


@dataclass(frozen=True)
class _Instances:
    images: list[_Photo]
    annotations: list[_Annotation]


@dataclass(frozen=True)
class _Sentence:
    sent: str


@dataclass(frozen=True)
class _Ref:
    ref_id: int
    ann_id: int
    image_id: int
    split: Literal["train", "val", "test"]
    sentences: list[_Sentence]


def read_refcocog(folder: Path) -> list[Pair]:
    """From the folder that holds `refcocog/`. `val` is held out; `test` is unused."""
    instances = read_json(folder / "refcocog" / "instances.json", _Instances)
    photos = {photo.id: photo for photo in instances.images}
    boxes = {annotation.id: annotation.bbox for annotation in instances.annotations}
    path = folder / "refcocog" / "refs(umd).p"
    targets: dict[tuple[str, str], list[Target]] = defaultdict(list)
    for ref in read_pickle(path, list[_Ref]):
        with at(f"{path} ref {ref.ref_id}"):
            if ref.image_id not in photos or ref.ann_id not in boxes:
                raise InputError("instances.json lacks its image or its annotation")
            photo, (x, y, width, height) = photos[ref.image_id], boxes[ref.ann_id]
            box = box_shares((x, y, x + width, y + height), (photo.width, photo.height))
        texts = tuple(one.sent for one in ref.sentences if one.sent.strip())
        targets[photo.file_name, ref.split].append(Target.boxed(texts, box, box))
    places = [folder / place for place in _IMAGE_FOLDERS]
    images = next(filter(Path.is_dir, places), places[0])
    pairs = []
    for (name, split), listed in targets.items():
        picture = Picture(images / name)
        if split != "test":
            pairs.append(Pair(name, split == "val", picture, picture, tuple(listed)))
    return pairs
