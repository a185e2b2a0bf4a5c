"""Takes prompts, and answers them in turn on a thread of its own. Each gets exactly one answer."""

from __future__ import annotations

import logging
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

from mopt_ros.errors import InputError, MoptError
from mopt_ros.locate import Prompt, Status
from mopt_ros.sources.capture import Capture
from mopt_ros.track import Tracker, Update
from mopt_ros.track.tracker import NewTrack, TrackedFrame

MAX_PROMPTS_A_SECOND = 20
MAX_WAITING = 32

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class PromptRequest:
    """A prompt, the frame that it is about, and who is told of its answer."""

    id: str
    prompt: Prompt
    capture: Capture
    tell: Callable[[Update], None]
    shown_size: tuple[float, float] | None = None
    follow: bool = True
    is_cancelled: bool = False


class PromptWorker:
    """At most `max_objects` are followed, lost ones included."""

    def __init__(self, tracker: Tracker, max_objects: int) -> None:
        self._tracker, self._max_objects = tracker, max_objects
        # A frame's match is kept with it, so further prompts on that frame reuse it.
        self._seen = lru_cache(maxsize=2)(self._recall)
        self._arrivals: deque[float] = deque(maxlen=MAX_PROMPTS_A_SECOND)
        self._open: list[PromptRequest] = []
        self._lock = threading.Lock()
        self._queue: queue.SimpleQueue[PromptRequest | None] = queue.SimpleQueue()
        self._closing = False
        self._thread = threading.Thread(target=self._work, name="answer", daemon=True)
        self._thread.start()

    def is_busy(self) -> bool:
        """Whether a prompt is waiting or in hand."""
        return bool(self._open)

    def submit(self, job: PromptRequest) -> None:
        """InputError, at once, for a prompt past one of the limits."""
        now = time.monotonic()
        with self._lock:
            if len(self._arrivals) == MAX_PROMPTS_A_SECOND and now - self._arrivals[0] < 1:
                raise InputError(f"the agent takes at most {MAX_PROMPTS_A_SECOND} prompts a second")
            if len(self._open) >= MAX_WAITING:
                raise InputError(f"the agent is busy: {MAX_WAITING} prompts are waiting")
            ids = {one.id for one in self._open if one.follow} | self._tracker.ids()
            if job.follow and job.id not in ids and len(ids) >= self._max_objects:
                raise InputError(
                    f"the agent follows at most {self._max_objects} objects: cancel one first"
                )
            self._arrivals.append(now)
            self._open.append(job)
        self._queue.put(job)

    def cancel(self, name: str) -> list[Update]:
        """Ends an object, or with `*` all. One that still waits is answered first."""
        with self._lock:
            waiting = [job for job in self._open if job.follow and name in (job.id, "*")]
            for job in waiting:
                job.is_cancelled = True
            ids = sorted(one for one in self._tracker.ids() if name in (one, "*"))
            if not (ids or waiting or name == "*"):
                raise InputError(f"no object has the id '{name}'")
            return [self._tracker.cancel(one) for one in ids]

    def close(self) -> None:
        """Finishes the prompt in hand, and refuses those that wait."""
        self._closing = True
        self._queue.put(None)
        self._thread.join()

    def _work(self) -> None:
        while (job := self._queue.get()) is not None:
            try:
                self._deliver(job, self._answer(job))
            except Exception:  # the thread must live on for the next prompt
                _log.exception("Cannot follow up prompt %s", job.id)
            finally:
                with self._lock:
                    self._open.remove(job)

    def _deliver(self, job: PromptRequest, started: NewTrack) -> None:
        if job.follow:
            self._tracker.follow(started, job.tell)
        else:
            job.tell(started.first)
        with self._lock:
            if job.is_cancelled and job.id in self._tracker.ids():
                job.tell(self._tracker.cancel(job.id))
            job.follow = False

    def _answer(self, job: PromptRequest) -> NewTrack:
        try:
            if self._closing:
                raise InputError("the agent is shutting down")
            seen = self._seen(job.capture)
            prompt = job.prompt
            if job.shown_size:
                prompt = prompt.scaled(seen.frame.camera.width / job.shown_size[0],
                                       seen.frame.camera.height / job.shown_size[1])  # fmt: skip
            started = self._tracker.start(
                job.id, seen, prompt, thorough=self._tracker.is_astray(seen)
            )
        except MoptError as error:
            return NewTrack.refused(job.id, job.prompt, str(error))
        except Exception as error:  # even a bug costs this one prompt only
            _log.exception("Cannot answer prompt %s", job.id)
            return NewTrack.refused(job.id, job.prompt, f"internal error: {error!r}")
        fix = started.first.fix
        if job.capture.stale and fix.status is not Status.MATCHED:
            stale = f"stale and so unknown: {', '.join(job.capture.stale)}"
            fix = replace(fix, reason="; ".join(filter(None, (fix.reason, stale))))
        return replace(started, first=replace(started.first, fix=fix))

    def _recall(self, capture: Capture) -> TrackedFrame:
        return self._tracker.recall(capture.time_s, capture.decode())
