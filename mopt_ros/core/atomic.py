"""Writes a file so that a crash or a full disk leaves the old one whole."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mopt_ros.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path beside `path` to write to, which takes its place when the block ends without error."""
    target = path.resolve()
    partial = target.with_name(f".{os.getpid()}.{target.name}")
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it is not a plain file")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        partial.touch()
        try:
            if target.exists():
                partial.chmod(target.stat().st_mode | stat.S_IWUSR)
            yield partial
            with partial.open("rb") as file:
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
