"""The types shared by the readers of a ROS 2 bag's MCAP and SQLite files."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

BAG_FILE = re.compile(r"(?!\.).*\.(mcap|db3)(\.zstd)?")

Record = tuple[str, int, bytes]
"""A message's topic, its arrival in nanoseconds, and its bytes."""


def is_bag(path: Path) -> bool:
    """Whether a path names a bag, and not a video."""
    return path.is_dir() or path.name == "metadata.yaml" or bool(BAG_FILE.fullmatch(path.name))


@dataclass(frozen=True)
class Topic:
    """A recorded topic."""

    name: str
    type: str
    definition: str
    """The .msg or IDL text of the type and those it uses; empty if the file has none."""
    count: int


class Storage(Protocol):
    """A recovering reader of one file. Opening raises InputError if nothing can be read."""

    topics: list[Topic]
    damaged: bool
    """Whether some of the file was lost. Reading may find that out later than opening."""

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """All that can be read of these topics, in the order of arrival."""

    def close(self) -> None:
        """Closes the file."""
