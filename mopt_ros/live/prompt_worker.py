"""Answers prompts in turn on one thread, and runs the thorough searches that they need on another.

Each prompt gets exactly one first answer, from the quick search if that can say anything. A
thorough search that matches afterwards corrects it.
"""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from mopt_ros.errors import InputError, MoptError
from mopt_ros.locate import Prompt, Status
from mopt_ros.sources.capture import Capture
from mopt_ros.track import Tracker, Update
from mopt_ros.track.tracker import NewTrack, TrackedFrame

MAX_PROMPTS_A_SECOND = 20
MAX_WAITING = 32

_OLD_FRAME_S = 2.0
_SEARCH_FOLLOWS = "a wider search follows, and will correct this if it matches"
_log = logging.getLogger(__name__)


class Stage(Enum):
    """What a pending prompt needs next."""

    QUICK_ANSWER = auto()
    THOROUGH_ANSWER = auto()
    CORRECTION = auto()


@dataclass(eq=False)
class PromptRequest:
    """A prompt, the frame that it is about, and the callback for its updates."""

    id: str
    prompt: Prompt
    capture: Capture
    on_update: Callable[[Update], None]
    shown_size: tuple[float, float] | None = None
    follow: bool = True
    """False for a caller that takes one answer only, which therefore waits for the search."""
    frame_age_s: float = 0.0
    is_stamped: bool = True
    """False if the prompt means the live picture, whichever frame that is."""
    stage: Stage = Stage.QUICK_ANSWER
    tracked: TrackedFrame | None = None
    is_cancelled: bool = False
    is_replaced: bool = False
    """Whether a later prompt with its id has been answered."""


class PromptWorker:
    """The prompt queue and its threads. At most `max_objects` are tracked, lost ones included."""

    def __init__(self, tracker: Tracker, max_objects: int) -> None:
        self._tracker, self._max_objects = tracker, max_objects
        # A frame's match is kept with it, so further prompts on that frame reuse it.
        self._tracked_frame = lru_cache(maxsize=2)(self._recall)
        self._arrivals: deque[float] = deque(maxlen=MAX_PROMPTS_A_SECOND)
        self._pending: list[PromptRequest] = []
        self._changed = threading.Condition()
        # Held from the last look at a request's flags until its update is out.
        self._delivering = threading.Lock()
        self._closing = False
        self._answerer = self._start("answer", Stage.QUICK_ANSWER)
        self._searcher = self._start("search", Stage.THOROUGH_ANSWER, Stage.CORRECTION)

    def is_busy(self) -> bool:
        """Whether a prompt is waiting, being answered, or being searched for."""
        return bool(self._pending)

    def submit(self, request: PromptRequest) -> None:
        """Queues a prompt. Raises InputError if it exceeds one of the limits."""
        now = time.monotonic()
        with self._changed:
            if len(self._arrivals) == MAX_PROMPTS_A_SECOND and now - self._arrivals[0] < 1:
                raise InputError(f"the agent takes at most {MAX_PROMPTS_A_SECOND} prompts a second")
            if sum(one.stage is not Stage.CORRECTION for one in self._pending) >= MAX_WAITING:
                raise InputError(f"the agent is busy: {MAX_WAITING} prompts are waiting")
            ids = {one.id for one in self._pending if one.follow} | self._tracker.ids()
            if request.follow and request.id not in ids and len(ids) >= self._max_objects:
                raise InputError(
                    f"the agent follows at most {self._max_objects} objects: cancel one first"
                )
            self._arrivals.append(now)
            self._pending.append(request)
            self._changed.notify_all()

    def cancel(self, name: str) -> list[Update]:
        """Stops tracking an object, or with `*` all. A waiting prompt is answered first."""
        with self._changed:
            waiting = [one for one in self._pending if one.follow and name in (one.id, "*")]
            for request in waiting:
                request.is_cancelled = True
            self._drop_corrections(waiting)
            ids = sorted(one for one in self._tracker.ids() if name in (one, "*"))
            if not (ids or waiting or name == "*"):
                raise InputError(f"no object has the id '{name}'")
            return [self._tracker.cancel(one) for one in ids]

    def close(self) -> None:
        """Finishes the current prompt and search, and refuses the prompts that wait."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._answerer.join()
        self._searcher.join()
        self._work(*Stage)  # what the first thread left for the second, after that had ended

    def _start(self, name: str, *stages: Stage) -> threading.Thread:
        thread = threading.Thread(target=self._work, args=stages, name=name, daemon=True)
        thread.start()
        return thread

    def _work(self, *stages: Stage) -> None:
        while request := self._next(stages):
            next_stage = None
            try:
                next_stage = self._advance(request)
            except Exception:  # the thread must live on for the next prompt
                _log.exception("Cannot follow up prompt %s", request.id)
            with self._changed:
                if next_stage:
                    request.stage = next_stage
                    self._changed.notify_all()
                elif request in self._pending:
                    self._pending.remove(request)

    def _next(self, stages: tuple[Stage, ...]) -> PromptRequest | None:
        """The oldest request at the first of these stages that has one; None once closed."""
        with self._changed:
            while True:
                due = (one for stage in stages for one in self._pending if one.stage is stage)
                if (request := next(due, None)) or self._closing:
                    return request
                self._changed.wait()

    def _advance(self, request: PromptRequest) -> Stage | None:
        """Does one stage's work, and gives the next stage if there is one."""
        if request.stage is Stage.CORRECTION:
            self._correct(request)
            return None
        track = self._answer(request)
        may_improve = request.stage is Stage.QUICK_ANSWER and track.is_provisional
        if may_improve and self._must_wait(request, track):
            return Stage.THOROUGH_ANSWER
        with self._delivering:
            if request.is_replaced:
                track = NewTrack.refused(request.id, request.prompt, "a later prompt took its id")
            self._deliver(request, track.remarked(_SEARCH_FOLLOWS * may_improve))
        return Stage.CORRECTION if may_improve and not request.is_cancelled else None

    def _must_wait(self, request: PromptRequest, track: NewTrack) -> bool:
        """Whether the quick answer says nothing, or could not be corrected afterwards."""
        assert request.tracked
        if not request.follow:
            return True
        is_lacking = request.tracked.moment.prior.missing and track.first.fix.position is None
        # An answer without an object leaves its id to the object that has it now.
        return bool(is_lacking or (track.target is None and request.id in self._tracker.ids()))

    def _deliver(self, request: PromptRequest, track: NewTrack) -> None:
        if not request.follow:
            request.on_update(track.first)
            return
        if track.target or track.is_provisional:
            with self._changed:
                earlier = self._pending[: self._pending.index(request)]
                replaced = [one for one in earlier if one.follow and one.id == request.id]
                for one in replaced:
                    one.is_replaced = True
                self._drop_corrections(replaced)
        self._tracker.follow(track, request.on_update)
        self._end_if_cancelled(request)

    def _correct(self, request: PromptRequest) -> None:
        if self._closing or request.is_cancelled or request.is_replaced:
            return
        track = self._answer(request)
        with self._delivering:
            if track.is_matched and not (request.is_cancelled or request.is_replaced):
                self._tracker.correct(track, request.on_update)
                self._end_if_cancelled(request)

    def _end_if_cancelled(self, request: PromptRequest) -> None:
        with self._changed:
            is_ours = not request.is_replaced and request.id in self._tracker.ids()
            if request.is_cancelled and is_ours:
                request.on_update(self._tracker.cancel(request.id))

    def _drop_corrections(self, requests: list[PromptRequest]) -> None:
        for request in requests:
            if request.stage is Stage.CORRECTION:
                self._pending.remove(request)

    def _answer(self, request: PromptRequest) -> NewTrack:
        try:
            if self._closing:
                raise InputError("the agent is shutting down")
            tracked = request.tracked = request.tracked or self._tracked_frame(request.capture)
            if not request.is_stamped and (tracked.frozen_s or 0) > _OLD_FRAME_S:
                raise InputError(tracked.freeze_remark)
            prompt = request.prompt
            if request.shown_size:
                camera, (width, height) = tracked.frame.camera, request.shown_size
                prompt = prompt.scaled(camera.width / width, camera.height / height)
            thorough = request.stage is not Stage.QUICK_ANSWER
            track = self._tracker.start(request.id, tracked, prompt, thorough=thorough)
        except MoptError as error:
            return NewTrack.refused(request.id, request.prompt, str(error))
        except Exception as error:  # even a bug costs this one prompt only
            _log.exception("Cannot answer prompt %s", request.id)
            return NewTrack.refused(request.id, request.prompt, f"internal error: {error!r}")
        if track.first.fix.status is not Status.MATCHED:
            track = track.remarked(request.capture.ray_cast_problems())
        age_s = request.frame_age_s
        return track.remarked(f"the frame is {age_s:.0f} s old" * (age_s > _OLD_FRAME_S))

    def _recall(self, capture: Capture) -> TrackedFrame:
        return self._tracker.recall(capture.time_s, capture.decode())
