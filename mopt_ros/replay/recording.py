"""What a bag and a video have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from mopt_ros.locate.frame import Frame


@dataclass(frozen=True)
class RecordedFrame:
    """One recorded frame."""

    time_s: float
    """From the first frame on."""
    stamp_s: float
    """By the camera's own clock."""
    decode: Callable[[], Frame]
    """Raises InputError if the frame is unusable."""
    epoch: int = 0
    """Rises where the camera's clock jumps back."""


class Recording(Protocol):
    """A flight on disk."""

    frame_count: int
    """Roughly, for progress."""

    def notes(self) -> list[str]:
        """What the user should know of it, from as much as has been read."""

    def shots(self) -> Iterator[RecordedFrame]:
        """Every frame that can be read, in order."""
