"""Answers prompts one after another on a thread of its own, so that callbacks never wait."""

from __future__ import annotations

import logging
import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

from mopt_ros.errors import InputError, MoptError
from mopt_ros.locate.fix import Fix, Status
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.prompt import Prompt
from mopt_ros.nodes.recorder import Capture

MAX_WAITING = 32

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """A prompt and the frame that it is about."""

    id: str
    prompt: Prompt
    capture: Capture


class Worker:
    """Calls `deliver` exactly once for each accepted job, with the frame if it was decoded."""

    def __init__(
        self,
        locate: Callable[[Frame, Prompt], Fix],
        deliver: Callable[[Job, Fix, Frame | None], None],
    ) -> None:
        self._locate, self._deliver = locate, deliver
        # The locator's work on a frame is kept with the Frame object, so further prompts reuse it.
        self._decode = lru_cache(maxsize=2)(Capture.decode)
        self._jobs: queue.Queue[Job | None] = queue.Queue(MAX_WAITING)
        self._closing = False
        self._thread = threading.Thread(target=self._work, name="locate", daemon=True)
        self._thread.start()

    def submit(self, job: Job) -> None:
        """InputError if too many are waiting."""
        try:
            self._jobs.put_nowait(job)
        except queue.Full:
            raise InputError(f"the agent is busy: {MAX_WAITING} prompts are waiting") from None

    def close(self) -> None:
        """Finish the job in hand, and refuse those that wait."""
        self._closing = True
        self._jobs.put(None)
        self._thread.join()

    def _work(self) -> None:
        while (job := self._jobs.get()) is not None:
            try:
                self._deliver(job, *self._answer(job))
            except Exception:  # the thread must live on for the next prompt
                _log.exception("Cannot publish everything about prompt %s", job.id)

    def _answer(self, job: Job) -> tuple[Fix, Frame | None]:
        if self._closing:
            return Fix.refused("the agent is shutting down"), None
        try:
            frame = self._decode(job.capture)
            fix = self._locate(frame, job.prompt)
        except MoptError as error:
            return Fix.refused(str(error)), None
        except Exception as error:  # even a bug costs this one prompt only
            _log.exception("Cannot answer prompt %s", job.id)
            return Fix.refused(f"internal error: {error!r}"), None
        if job.capture.stale and fix.status is not Status.MATCHED:
            stale = f"stale and so unknown: {', '.join(job.capture.stale)}"
            fix = replace(fix, reason="; ".join(filter(None, (fix.reason, stale))))
        return fix, frame
