"""Pairs with the frozen features of their pictures and words, cached on disk."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.errors import InputError
from mopt_training.cache import cached_rows
from mopt_training.paper.frozen import FrozenEncoders
from mopt_training.paper.pairs import Pair, Picture

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Store:
    """One stage's pairs and their frozen features, as views of memory-mapped files."""

    splits: Mapping[bool, Sequence[Pair]]
    """By whether they are held out."""
    patches: Mapping[Picture, Array]
    meanings: Mapping[str, Array]
    digest: str
    """Changes with the objects and the split, but not when the files are moved."""

    @classmethod
    def load(cls, pairs: Sequence[Pair], encoders: FrozenEncoders, run_dir: Path) -> Store:
        """Encodes whatever the run's folder does not have yet."""
        pictures = list(dict.fromkeys(one for pair in pairs for one in (pair.view, pair.map)))
        sizes = encoders.architecture.image_px, encoders.architecture.dino_blocks
        patches = _encoded(
            run_dir,
            "patches",
            (sizes, [_stamp(picture.path) for picture in pictures]),
            pictures,
            lambda batch: encoders.patches([picture.read() for picture in batch]),
            batch_size=8,
        )
        texts = {text for pair in pairs for target in pair.targets for text in target.texts}
        # Texts of one length are encoded together.
        by_length = sorted(texts, key=lambda text: (len(text.split()), text))
        meanings = _encoded(run_dir, "meanings", (), by_length, encoders.meanings, batch_size=512)
        splits = {side: [pair for pair in pairs if pair.held_out == side] for side in (False, True)}
        labels = repr([(pair.held_out, pair.targets) for pair in pairs])
        return cls(splits, patches, meanings, hashlib.sha256(labels.encode()).hexdigest())

    def patches_of(self, pair: Pair) -> Array:
        """The view's patches and the map's, stacked."""
        return np.stack([self.patches[pair.view], self.patches[pair.map]])


def _stamp(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"cannot read the image {path}: {error.strerror}") from error
    return status.st_size, status.st_mtime_ns


def _encoded(
    run_dir: Path,
    name: str,
    key: object,
    items: Sequence[T],
    encode: Callable[[Sequence[T]], Array],
    batch_size: int,
) -> dict[T, Array]:
    if not items:
        return {}

    @lru_cache(maxsize=1)
    def batch(number: int) -> Array:
        return encode(items[number * batch_size : (number + 1) * batch_size])

    rows = cached_rows(
        run_dir, name, (key, items), len(items), lambda at: batch(at // batch_size)[at % batch_size]
    )
    return dict(zip(items, rows, strict=True))
