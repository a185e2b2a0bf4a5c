"""The interface that bags and videos share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from mopt_ros.locate.frame import Frame


@dataclass(frozen=True)
class RecordedFrame:
    """One recorded frame."""

    time_s: float
    """Seconds since the first frame."""
    stamp_s: float
    """Seconds by the camera's own clock."""
    decode: Callable[[], Frame]
    """Raises InputError if the frame is unusable."""
    epoch: int = 0
    """Rises where the camera's clock jumps back."""
    ray_cast_problems: Callable[[], str] = str
    """After decoding: why values that a ray-cast needs were left out; empty if none were."""


class Recording(Protocol):
    """A recorded flight, as a sequence of timed frames."""

    frame_count: int
    """An estimate, for the progress bar."""

    def notes(self) -> list[str]:
        """Warnings for the user about the part that has been read."""

    def frames(self) -> Iterator[RecordedFrame]:
        """Every frame that can be read, in order."""
