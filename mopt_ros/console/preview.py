"""The live picture. Viewers fetch it frame by frame, so a slow one skips frames."""

from __future__ import annotations

import asyncio
import math
import time
from collections import deque
from contextlib import suppress

from mopt_ros.console.link import PreviewFrame

_RECENT = 64  # six seconds at the agent's highest rate
_HELD = 16
_WATCHED_FOR_S = 10.0
_SAME_VIEW_NS = 100_000_000


class PreviewBuffer:
    """A ring buffer of recent previews, plus those held for prompts and answers."""

    def __init__(self) -> None:
        self._recent: deque[PreviewFrame] = deque(maxlen=_RECENT)
        self._held: deque[PreviewFrame] = deque(maxlen=_HELD)
        self._arrived_s = self._requested_s = -math.inf
        self._arrival = asyncio.Event()

    @property
    def watched(self) -> bool:
        """Whether a viewer has fetched a preview lately. If not, the agent need not make them."""
        return time.monotonic() - self._requested_s < _WATCHED_FOR_S

    @property
    def age_s(self) -> float:
        """Seconds since the newest preview arrived."""
        return time.monotonic() - self._arrived_s

    def add(self, preview: PreviewFrame) -> None:
        """Appends a preview, and wakes the viewers that wait for one."""
        self._recent.append(preview)
        self._arrived_s = time.monotonic()
        self._arrival.set()
        self._arrival = asyncio.Event()

    async def after(self, stamp_ns: int | None, wait_s: float = 2.0) -> PreviewFrame | None:
        """The newest picture unless it has this stamp; else the next, if that comes in time."""
        if not self.watched:
            self._recent.clear()  # they stopped coming when the last viewer left
        self._requested_s = time.monotonic()
        if self._recent and self._recent[-1].stamp_ns != stamp_ns:
            return self._recent[-1]
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self._arrival.wait(), wait_s)
            return self._recent[-1]
        return None

    def near(self, stamp_ns: int) -> PreviewFrame | None:
        """That frame's picture, or its neighbour's: the agent makes none for some frames."""
        kept = [*self._held, *self._recent]
        best = min(kept, key=lambda preview: abs(preview.stamp_ns - stamp_ns), default=None)
        return best if best and abs(best.stamp_ns - stamp_ns) <= _SAME_VIEW_NS else None

    def hold(self, stamp_ns: int) -> None:
        """Keep a picture beyond the recent ones."""
        if preview := self.near(stamp_ns):
            with suppress(ValueError):
                self._held.remove(preview)
            self._held.append(preview)
