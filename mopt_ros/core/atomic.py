"""Atomic writes and temporary folders, which clear away what a killed process has left."""

from __future__ import annotations

import fcntl
import math
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mopt_ros.errors import InputError

if TYPE_CHECKING:
    from mopt_ros.core.arrays import Array

_PREFIX, _LOCK, _FILES = ".mopt-partial-", "lock", "files"


@contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    """An empty folder under `parent`, or the system's temporary folder, deleted after the block.

    Its owner holds a file lock, which the kernel frees if the owner is killed. Each call deletes
    the folders under `parent` whose lock is free.
    """
    parent = parent or Path(tempfile.gettempdir())
    for other in parent.glob(f"{_PREFIX}*"):
        _delete_if_abandoned(other)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    try:
        with (folder / _LOCK).open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (folder / _FILES).mkdir()
            yield folder / _FILES
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def is_temporary(path: Path) -> bool:
    """Whether this entry of a folder is one that `temporary_folder` has made there."""
    return path.name.startswith(_PREFIX)


def _delete_if_abandoned(folder: Path) -> None:
    with suppress(OSError):  # It is locked, or another user's.
        # Before this exists, the owner may be just about to take the lock.
        if (folder / _FILES).is_dir():
            with suppress(FileNotFoundError), (folder / _LOCK).open("r+") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write to, which atomically replaces `path` when the block ends without error."""
    try:
        target = path.resolve()
        if target.exists() and not target.is_file():
            raise InputError(f"cannot write {path}: it is not a plain file")
        target.parent.mkdir(parents=True, exist_ok=True)
        with temporary_folder(target.parent) as folder:
            partial = folder / target.name
            partial.touch()
            if target.exists():
                partial.chmod(target.stat().st_mode | stat.S_IWUSR)
            yield partial
            with partial.open("rb") as file:
                os.fsync(file.fileno())
            partial.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def write_npy(path: Path, shape: tuple[int, ...], dtype: Any, chunks: Iterable[Array]) -> None:
    """Atomically writes an array larger than memory, from consecutive chunks of its first axis.

    It is not memory-mapped, since a full disk then kills the process with SIGBUS.
    """
    import numpy as np  # Late, so that the rest of this module needs only the standard library.

    header = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    with replacing(path) as partial, partial.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        size = file.tell() + math.prod(shape) * dtype.itemsize
        # A disk that is too small is found now, and not after hours of computing the chunks.
        os.posix_fallocate(file.fileno(), 0, size)
        for chunk in chunks:
            file.write(np.asarray(chunk, dtype).tobytes())
        if file.tell() != size:
            raise ValueError(f"the chunks do not add up to the shape {shape}")


@contextmanager
def exclusive(target: Path) -> Iterator[None]:
    """An inter-process lock on `target`, so that a slow result is computed only once."""
    target.parent.mkdir(parents=True, exist_ok=True)
    path = target.with_name(f".{target.name}.lock")
    while True:
        with path.open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                if not os.path.samestat(os.fstat(lock.fileno()), path.stat()):
                    continue
            except FileNotFoundError:  # The last holder deleted the file that we waited on.
                continue
            try:
                yield
            finally:
                path.unlink(missing_ok=True)
            return
