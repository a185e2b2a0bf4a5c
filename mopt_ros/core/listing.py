"""Lists the files under a folder."""

from __future__ import annotations

import os
from pathlib import Path

from mopt_ros.errors import InputError

MAX_FILES = 1_000_000


def file_names(folder: Path) -> list[str]:
    """The files at any depth, relative and in order, without hidden ones."""
    names: list[str] = []
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        status = Path(parent).stat()
        if (status.st_dev, status.st_ino) in seen:
            folders.clear()
            continue
        seen.add((status.st_dev, status.st_ino))
        folders[:] = [name for name in folders if not name.startswith(".")]
        prefix = f"{parent}/".removeprefix(str(folder)).lstrip("/")
        names += (prefix + name for name in files if not name.startswith("."))
        if len(names) > MAX_FILES:
            raise InputError(f"{folder} holds more than the limit of {MAX_FILES:,} files")
    return sorted(names)
