"""The objects of one flight. The node, `mopt batch --track` and `mopt replay` all drive this."""

from __future__ import annotations

import math
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.pyramid import Pyramid
from mopt_ros.locate import (
    RECENT_CHECKS,
    Answer,
    Fix,
    Frame,
    Locator,
    Matched,
    Prior,
    Prompt,
    PropagatedPose,
    RegisteredFrame,
    TelemetryCheck,
    Unmatched,
    expected_prior,
)
from mopt_ros.track.freeze import FreezeDetector, Still
from mopt_ros.track.moment import Moment, Shot
from mopt_ros.track.odometry import MAX_GAP_S, Link, Odometry
from mopt_ros.track.pose_filter import PoseFilter
from mopt_ros.track.take_off import TakeOff
from mopt_ros.track.target import Target
from mopt_ros.track.update import FOLLOWED, State, Update
from mopt_ros.track.yaw_reading import YawReading

# An object prompted on an old frame is brought up to date through pictures this far apart.
_KEPT_S, _KEPT_STEP_S, _KEPT_WIDTH_PX = 8.0, 0.095, 960
_MAX_KEPT = 512
# A few repeated frames, as a video link makes up for lost ones, lose no object.
_FREEZE_PATIENCE_S = 0.5


@dataclass(eq=False)
class TrackedFrame:
    """One frame as the tracker took it. Pass the same one for all work on that frame."""

    frame: Frame
    moment: Moment
    registered: RegisteredFrame | None = None
    frozen_s: float | None = None
    """The picture's age, if the camera is frozen. `frame` then has the telemetry of that time."""

    @property
    def is_frozen(self) -> bool:
        """Whether it has been frozen for longer than a few repeated frames."""
        return (self.frozen_s or 0) > _FREEZE_PATIENCE_S

    @property
    def freeze_remark(self) -> str:
        """Says that the camera is frozen; empty if it is not."""
        if self.frozen_s is None:
            return ""
        return f"the camera is frozen: its picture is {self.frozen_s:.0f} s old or more"


@dataclass(frozen=True, eq=False)
class NewTrack:
    """A prompt's first answer, and its object if there is one to follow."""

    first: Update
    target: Target | None
    is_matched: bool = False
    """Whether its frame matched the map."""
    is_provisional: bool = False
    """Whether its frame did not, but a thorough search is still to be tried."""

    @classmethod
    def refused(cls, name: str, prompt: Prompt, reason: str) -> NewTrack:
        """No position, and why."""
        return cls(Update(name, State.FIRST, Fix.refused(reason), prompt.text), None)

    def remarked(self, remark: str) -> NewTrack:
        """With a remark, unless that is empty, added to the answer's reason."""
        return replace(self, first=replace(self.first, fix=self.first.fix.remarked(remark)))


class Tracker:
    """`take` and `see` are quick, and are for one thread. Others may do the slow work beside it."""

    def __init__(self, locator: Locator) -> None:
        self._locator = locator
        self._lock = threading.RLock()
        self._targets: dict[str, Target] = {}
        self._checks: tuple[tuple[float, TelemetryCheck], ...] = ()
        self._take_off, self._yaw_reading = TakeOff(locator.dem), YawReading()
        self._forget_frames()

    def take(self, time_s: float, frame: Frame) -> TrackedFrame:
        """Links the next frame to those before it, which are dropped if time has run backwards."""
        if self._moments and time_s < self._moments[-1].time_s:
            self._forget_frames()
        self._take_off.observe(time_s, frame.telemetry)
        with self._lock:
            if still := self._freeze_detector.take(time_s, frame):
                self._unlearn(still)
                return self._frozen(time_s, frame, still)
        frame = self._completed(frame)
        picture = frame.pyramid
        link = self._odometry.link(time_s, picture, frame.camera)
        moment = Moment(time_s, link, frame.camera, self._prior(time_s, frame))
        with self._lock:
            self._moments.append(moment)
            if not self._pictures or time_s - self._pictures[-1][0].time_s >= _KEPT_STEP_S:
                self._pictures.append((moment, Pyramid(picture.at_least(_KEPT_WIDTH_PX))))
            while time_s - self._pictures[0][0].time_s > _KEPT_S:
                self._pictures.popleft()
        return TrackedFrame(frame, moment)

    def recall(self, time_s: float, frame: Frame) -> TrackedFrame:
        """An earlier frame, whether or not it was taken."""
        with self._lock:
            if still := self._freeze_detector.recall(time_s, frame):
                return self._frozen(time_s, frame, still)
        frame = self._completed(frame)
        picture = frame.pyramid
        with self._lock:
            link = next((one.link for one in self._moments if one.time_s == time_s), None)
            nearest = min(self._pictures, key=lambda one: abs(one[0].time_s - time_s), default=None)
        if link is None and nearest and abs(nearest[0].time_s - time_s) <= MAX_GAP_S:
            odometry = Odometry()
            odometry.link(0, nearest[1], nearest[0].camera, start=nearest[0].link)
            link = odometry.link(0, picture, frame.camera)
        moment = Moment(time_s, link or Link.alone(), frame.camera, self._prior(time_s, frame))
        return TrackedFrame(frame, moment)

    def see(self, seen: TrackedFrame) -> list[Update]:
        """Looks for every object in the frame that was taken last."""
        if seen.frozen_s is not None:
            return self.lose_all("the camera is frozen") if seen.is_frozen else []
        with self._lock:
            self._seen_s = seen.moment.time_s
            shot = self._shot(seen.moment, seen.frame.pyramid) if self._targets else None
            targets = (one for one in self._targets.values() if one.seen_s != seen.moment.time_s)
            return [update for one in targets if (update := one.see(seen.moment, shot))]

    def carry(self, seen: TrackedFrame) -> PropagatedPose | None:
        """The best view of a frame that is known without matching it."""
        with self._lock:
            return self._pose_filter_for(seen.moment).carry(seen.moment)

    def is_astray(self, seen: TrackedFrame) -> bool:
        """Whether the pictures lead here from no recent match, so that it is worth seeking far.

        Telemetry that a match has just borne out does not count: it may have failed since.
        """
        propagated = self.carry(seen)
        return propagated is None or not propagated.is_close

    def register(self, seen: TrackedFrame, *, thorough: bool = True) -> RegisteredFrame:
        """Matches a frame to the map, once quickly and once thoroughly at most. Slow."""
        registered = seen.registered
        if registered is None or (thorough and self._is_provisional(registered)):
            propagated = self.carry(seen)
            if propagated and propagated.age_s is None and not seen.moment.prior.missing:
                propagated = None  # It is this frame's own telemetry.
            checks = self._checks_for(seen.moment.time_s)
            registered = seen.registered = self._locator.register(
                seen.frame, propagated, thorough=thorough, checks=checks
            )
            if isinstance(registered.match, Matched):
                with self._lock:
                    self._take_match(seen, registered.match)
        return registered

    def standing(self, seen: TrackedFrame) -> list[tuple[Target, Array]]:
        """The standing objects that the last frame showed, with their pixels, for `improve`."""
        with self._lock:
            shot = self._shot(seen.moment, seen.frame.pyramid)
            pixels = ((one, one.confirmed_pixel(shot)) for one in self._targets.values() if shot)
            return [(target, pixel) for target, pixel in pixels if pixel is not None]

    def improve(self, registered: RegisteredFrame, standing: list[tuple[Target, Array]]) -> None:
        """Places those objects anew in a registered frame, where that adds a view. Slow."""
        by_match = isinstance(registered.match, Matched)
        view = registered.view
        for target, pixel in standing if view else ():
            with self._lock:
                prompt = view and target.question(view, pixel, by_match)
            if prompt:
                answer = registered.place(prompt, None)
                with self._lock:
                    target.improve(answer)

    def start(
        self, name: str, seen: TrackedFrame, prompt: Prompt, *, thorough: bool = True
    ) -> NewTrack:
        """Answers a prompt; InputError if it is unusable. Slow."""
        # Words that fit nothing need none, and another thread may replace `seen.registered`.
        used: list[RegisteredFrame] = []

        def register(_: Frame) -> RegisteredFrame:
            used.append(self.register(seen, thorough=thorough))
            return used[-1]

        answer = self._locator.answer(seen.frame, prompt, register)
        first = Update(name, State.FIRST, answer.fix, prompt.text)
        return NewTrack(
            first,
            self._target(first, answer, seen),
            is_matched=any(isinstance(one.match, Matched) for one in used),
            is_provisional=any(map(self._is_provisional, used)),
        ).remarked(seen.freeze_remark)

    def follow(self, started: NewTrack, announce: Callable[[Update], None]) -> None:
        """Follows an answer's object from now on, in place of any other with its id.

        No frame is looked at between the first answer's announcement and that.
        """
        first, target = started.first, started.target
        with self._lock:
            if target:
                self._targets.pop(first.id, None)
            announce(first)
            if target is None:
                return
            for moment, picture in self._pictures:
                # A frame that is taken but not yet looked at is left to `see`, which publishes it.
                if target.seen_s < moment.time_s <= self._seen_s:
                    target.see(moment, self._shot(moment, picture))
            target.latest = first
            self._targets[first.id] = target

    def correct(self, better: NewTrack, announce: Callable[[Update], None]) -> None:
        """As `follow`, for a second answer to the same prompt, which is announced as tracked.

        A moving object is left as it is if its trail from that frame is gone. The match corrects
        its next fixes anyway.
        """
        with self._lock:
            old, new = self._targets.get(better.first.id), better.target
            has_trail = new and self._pictures and self._pictures[0][0].time_s <= new.seen_s
            if old and (new is None or (old.latest.fix.velocity_m_s and not has_trail)):
                return
            if better.first.fix.position:
                update = replace(better.first, state=State.TRACKED)
                self.follow(replace(better, first=update), announce)

    def cancel(self, name: str) -> Update:
        """Stops following an object, which must be among `ids`."""
        with self._lock:
            return self._targets.pop(name).ended(State.CANCELLED, "")

    def lose_all(self, reason: str) -> list[Update]:
        """Reports as lost the objects that are not yet."""
        with self._lock:
            followed = (one for one in self._targets.values() if one.latest.state is not State.LOST)
            return [target.ended(State.LOST, f"lost: {reason}") for target in followed]

    def ids(self) -> set[str]:
        """Of the objects that are followed or lost. It never waits."""
        return set(self._targets)

    def is_latest(self, update: Update) -> bool:
        """Whether nothing has happened to its object since. It never waits."""
        target = self._targets.get(update.id)
        return target is not None and target.latest is update

    def objects(self) -> list[Update]:
        """Each object's latest update, with its best position so far, oldest first."""
        with self._lock:
            return [target.best() for target in self._targets.values()]

    @property
    def telemetry_faults(self) -> str:
        """The telemetry's false values by the latest match, in words. It never waits."""
        checks = self._checks
        gimbal = "the gimbal's yaw is false as reported, so its other reading is used"
        remarks = checks[-1][1].remark if checks else "", gimbal * bool(self._yaw_reading.is_other)
        return "; ".join(filter(None, remarks))

    def _take_match(self, seen: TrackedFrame, match: Matched) -> None:
        time_s, pose_filter = seen.moment.time_s, self._pose_filter_for(seen.moment)
        if seen.frozen_s is not None or self._freeze_detector.was_frozen(time_s):
            return
        self._yaw_reading.observe(match.check)
        if self._yaw_reading.is_other and match.check.reported.telemetry.other_yaw_deg is None:
            # The wrong reading's checks would pass for a fault that comes and goes.
            self._checks = tuple(
                one for one in self._checks if one[1].reported.telemetry.other_yaw_deg is None
            )
        # A search may end after later frames have matched, and the clock may have jumped back.
        now_s = self._moments[-1].time_s if self._moments else time_s
        checks = sorted(
            (*self._checks, (time_s, match.check)), key=lambda one: -abs(now_s - one[0])
        )
        if self._checks and self._checks[-1][1].faults != checks[-1][1].faults:
            pose_filter.forget_corrections()
        self._checks = tuple(checks[-RECENT_CHECKS:])
        # The filter learns only what is left after the false values have been corrected.
        moment = replace(seen.moment, prior=self._prior(time_s, seen.frame))
        pose_filter.matched(moment, match.alignment)

    def _is_provisional(self, registered: RegisteredFrame) -> bool:
        match = registered.match
        return isinstance(match, Unmatched) and not match.was_thorough and bool(self._locator.map)

    def _completed(self, frame: Frame) -> Frame:
        """The frame with what the flight has taught about its altitude and its gimbal."""
        return self._yaw_reading.resolved(self._take_off.with_altitude(frame))

    def _frozen(self, time_s: float, frame: Frame, still: Still) -> TrackedFrame:
        """A frozen frame with its picture's own telemetry. It is linked to no other."""
        frame = self._completed(replace(frame, telemetry=still.telemetry))
        moment = Moment(time_s, Link.alone(), frame.camera, self._prior(still.start_s, frame))
        return TrackedFrame(frame, moment, frozen_s=time_s - still.start_s)

    def _unlearn(self, still: Still) -> None:
        """Forgets what a frozen picture's matches have taught, before it was found to be frozen."""
        kept = tuple(one for one in self._checks if not still.start_s <= one[0] <= still.end_s)
        if len(kept) < len(self._checks):
            self._checks, self._pose_filter = kept, PoseFilter(self._locator.map_covariance)
            self._yaw_reading = YawReading()

    def _checks_for(self, time_s: float) -> list[tuple[float, TelemetryCheck]]:
        return [(abs(time_s - checked_s), check) for checked_s, check in reversed(self._checks)]

    def _prior(self, time_s: float, frame: Frame) -> Prior:
        return expected_prior(self._locator.prior(frame), self._checks_for(time_s))

    def _forget_frames(self) -> None:
        with self._lock:
            self._odometry, self._pose_filter = Odometry(), PoseFilter(self._locator.map_covariance)
            self._freeze_detector = FreezeDetector()
            self._seen_s = -math.inf
            self._moments: deque[Moment] = deque(maxlen=_MAX_KEPT)
            self._pictures: deque[tuple[Moment, Pyramid]] = deque()

    def _pose_filter_for(self, moment: Moment) -> PoseFilter:
        """A frame that is linked to no recent one, as before a jump in time, steers nothing."""
        if any(one.link.chain == moment.link.chain for one in reversed(self._moments)):
            return self._pose_filter
        return self._pose_filter.copy()

    def _shot(self, moment: Moment, picture: Pyramid) -> Shot | None:
        propagated = self._pose_filter.carry(moment)
        return Shot(moment, picture, propagated) if propagated else None

    def _target(self, first: Update, answer: Answer, seen: TrackedFrame) -> Target | None:
        if answer.fix.status not in FOLLOWED:
            return None
        return Target(first, answer, seen.moment, seen.frame.pyramid, self._locator.map_covariance)
