"""A thread that works on the newest item only, so that slow work skips items and never lags."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

Item = TypeVar("Item")

_log = logging.getLogger(__name__)


class LatestWorker(Generic[Item]):
    """A worker thread with a queue of depth one: a new item replaces the one that waits."""

    def __init__(self, name: str, work: Callable[[Item], None]) -> None:
        self.is_idle = True
        self.failure = ""
        """What went wrong with the last item, if anything."""
        self._work = work
        self._waiting: list[Item] = []
        self._closing = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def offer(self, item: Item) -> None:
        """Queues an item, without blocking."""
        with self._changed:
            self._waiting, self.is_idle = [item], False
            self._changed.notify()

    def close(self) -> None:
        """Finishes the current item, drops a waiting one, and joins the thread."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                self.is_idle = not self._waiting
                self._changed.wait_for(lambda: self._waiting or self._closing)
                if self._closing:
                    return
                item = self._waiting.pop()
            try:
                self._work(item)
                self.failure = ""
            except Exception as error:  # even a bug costs this one item only
                if repr(error) != self.failure:
                    _log.exception("The thread '%s' failed", self._thread.name)
                self.failure = repr(error)
