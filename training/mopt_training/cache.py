"""Keeps slow results of a run in its folder, so that a restart does not make them again."""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
from torch import nn
from tqdm import trange

from mopt_ros.core.arrays import Array
from mopt_ros.core.atomic import replacing, write_npy
from mopt_training.processes import first_rank_first

T = TypeVar("T")


def cached(run_dir: Path, name: str, key: object, make: Callable[[], T]) -> T:
    """`make()`, or what it gave before under the same `key`."""
    path = cache_path(run_dir, name, key, "pickle")
    with first_rank_first():
        if not path.exists():
            value = make()
            with replacing(path) as partial, partial.open("wb") as file:
                pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
    with path.open("rb") as kept:
        result: T = pickle.load(kept)
    return result


def cached_rows(
    run_dir: Path, name: str, key: object, count: int, make: Callable[[int], Array]
) -> Array:
    """`make(i)` for each i below `count`, as one read-only array that stays on disk."""
    path = cache_path(run_dir, name, key, "npy")
    with first_rank_first():
        if not path.exists():
            first = make(0)
            with trange(count, desc=f"caching {name}", mininterval=2) as indexes:
                write_npy(path, (count, *first.shape), first.dtype, map(make, indexes))
    mapped: Array = np.load(path, mmap_mode="r")
    return mapped


def fingerprint(network: nn.Module) -> str:
    """A key that changes with a network's weights."""
    weights = (tensor.cpu().numpy().tobytes() for tensor in network.state_dict().values())
    return hashlib.sha256(b"".join(weights)).hexdigest()


def cache_path(run_dir: Path, name: str, key: object, suffix: str) -> Path:
    """Where the result with this `key` is kept."""
    return (
        run_dir / "cache" / f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:12]}.{suffix}"
    )
