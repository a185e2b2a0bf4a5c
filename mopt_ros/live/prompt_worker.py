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
    """A prompt, the frame that it is about, and the callback for its updates."""

    id: str
    prompt: Prompt
    capture: Capture
    on_update: Callable[[Update], None]
    shown_size: tuple[float, float] | None = None
    follow: bool = True
    is_cancelled: bool = False


class PromptWorker:
    """The prompt queue and its thread. At most `max_objects` are tracked, lost ones included."""

    def __init__(self, tracker: Tracker, max_objects: int) -> None:
        self._tracker, self._max_objects = tracker, max_objects
        # A frame's match is kept with it, so further prompts on that frame reuse it.
        self._tracked_frame = lru_cache(maxsize=2)(self._recall)
        self._arrivals: deque[float] = deque(maxlen=MAX_PROMPTS_A_SECOND)
        self._pending: list[PromptRequest] = []
        self._lock = threading.Lock()
        self._queue: queue.SimpleQueue[PromptRequest | None] = queue.SimpleQueue()
        self._closing = False
        self._thread = threading.Thread(target=self._work, name="answer", daemon=True)
        self._thread.start()

    def is_busy(self) -> bool:
        """Whether a prompt is waiting or being answered."""
        return bool(self._pending)

    def submit(self, request: PromptRequest) -> None:
        """Queues a prompt. Raises InputError if it exceeds one of the limits."""
        now = time.monotonic()
        with self._lock:
            if len(self._arrivals) == MAX_PROMPTS_A_SECOND and now - self._arrivals[0] < 1:
                raise InputError(f"the agent takes at most {MAX_PROMPTS_A_SECOND} prompts a second")
            if len(self._pending) >= MAX_WAITING:
                raise InputError(f"the agent is busy: {MAX_WAITING} prompts are waiting")
            ids = {one.id for one in self._pending if one.follow} | self._tracker.ids()
            if request.follow and request.id not in ids and len(ids) >= self._max_objects:
                raise InputError(
                    f"the agent follows at most {self._max_objects} objects: cancel one first"
                )
            self._arrivals.append(now)
            self._pending.append(request)
        self._queue.put(request)

    def cancel(self, name: str) -> list[Update]:
        """Stops tracking an object, or with `*` all. A waiting prompt is answered first."""
        with self._lock:
            waiting = [
                request for request in self._pending if request.follow and name in (request.id, "*")
            ]
            for request in waiting:
                request.is_cancelled = True
            ids = sorted(one for one in self._tracker.ids() if name in (one, "*"))
            if not (ids or waiting or name == "*"):
                raise InputError(f"no object has the id '{name}'")
            return [self._tracker.cancel(one) for one in ids]

    def close(self) -> None:
        """Finishes the current prompt, and refuses those that wait."""
        self._closing = True
        self._queue.put(None)
        self._thread.join()

    def _work(self) -> None:
        while (request := self._queue.get()) is not None:
            try:
                self._deliver(request, self._answer(request))
            except Exception:  # the thread must live on for the next prompt
                _log.exception("Cannot follow up prompt %s", request.id)
            finally:
                with self._lock:
                    self._pending.remove(request)

    def _deliver(self, request: PromptRequest, track: NewTrack) -> None:
        if request.follow:
            self._tracker.follow(track, request.on_update)
        else:
            request.on_update(track.first)
        with self._lock:
            if request.is_cancelled and request.id in self._tracker.ids():
                request.on_update(self._tracker.cancel(request.id))
            request.follow = False

    def _answer(self, request: PromptRequest) -> NewTrack:
        try:
            if self._closing:
                raise InputError("the agent is shutting down")
            tracked = self._tracked_frame(request.capture)
            prompt = request.prompt
            if request.shown_size:
                camera, (width, height) = tracked.frame.camera, request.shown_size
                prompt = prompt.scaled(camera.width / width, camera.height / height)
            track = self._tracker.start(
                request.id, tracked, prompt, thorough=self._tracker.is_astray(tracked)
            )
        except MoptError as error:
            return NewTrack.refused(request.id, request.prompt, str(error))
        except Exception as error:  # even a bug costs this one prompt only
            _log.exception("Cannot answer prompt %s", request.id)
            return NewTrack.refused(request.id, request.prompt, f"internal error: {error!r}")
        fix = track.first.fix
        if request.capture.stale and fix.status is not Status.MATCHED:
            stale = f"stale and so unknown: {', '.join(request.capture.stale)}"
            fix = replace(fix, reason="; ".join(filter(None, (fix.reason, stale))))
        return replace(track, first=replace(track.first, fix=fix))

    def _recall(self, capture: Capture) -> TrackedFrame:
        return self._tracker.recall(capture.time_s, capture.decode())
