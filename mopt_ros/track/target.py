"""One followed object: where frames show it, and its best fix."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from mopt_ros.core.arrays import Array, Box
from mopt_ros.geometry.pyramid import Pyramid
from mopt_ros.geometry.rectify import MAX_MATCHED_PARALLAX
from mopt_ros.geometry.uncertainty import Estimate
from mopt_ros.geometry.view import View
from mopt_ros.locate import Answer, Prompt, frame_box
from mopt_ros.track.body import Body, prism
from mopt_ros.track.moment import Moment, Shot
from mopt_ros.track.motion import Motion
from mopt_ros.track.object_filter import ObjectFilter
from mopt_ros.track.odometry import MAX_GAP_S, Link
from mopt_ros.track.patch_tracker import PatchTracker
from mopt_ros.track.template import Spot
from mopt_ros.track.update import State, Update

# A thing may be hidden this long before it is lost; one that moves is sought a while longer.
_PATIENCE_S, _COASTING_S, _LEAP_PATIENCE_S = 0.5, 2.5, 1.6
_FASTEST_M_S, _SWERVE_M_S = 30.0, 5.0
_AGAIN_REACH_M = (1.5, 20.0)
_DISPLACED_M, _SLACK_M = 1.5, 6.0


class Target:
    """Made from the first answer and the frame that it was about."""

    def __init__(
        self, first: Update, answer: Answer, moment: Moment, picture: Pyramid, map_covariance: Array
    ) -> None:
        assert answer.prediction
        view, pixel = answer.prediction.view, np.array(answer.fix.frame_point)
        self.latest = first
        self._body = Body.of(answer)
        self._where = ObjectFilter(answer, self._body, map_covariance)
        self._height_m = 0.0
        """Of the followed point."""
        self._seat(view, pixel)
        placed = view.world_to_pixel(self._point_m(view))
        pixel = placed if self._is_charted and view.camera.contains(placed) else pixel
        self._moment: Moment = moment
        self._pixel: Array = pixel
        """As of `_moment`, the last in which it was seen."""
        self._sure_s = moment.time_s
        self._follower: PatchTracker | None = None
        self._restart_motion(moment.time_s, view)
        if spot := Spot.at(picture, view, pixel, float(self._point_m(view)[2])):
            pixel_m = abs(np.linalg.det(spot.pixels_per_m)) ** -0.5
            self._follower = PatchTracker(
                spot, self._body.patch_m(pixel_m), may_grow=self._body.is_place
            )
            self._follower.remember(spot, self._parallax_per_m(view))

    @property
    def seen_s(self) -> float:
        """The time of the last frame that showed it."""
        return self._moment.time_s

    def see(self, moment: Moment, shot: Shot | None) -> Update | None:
        """What there is to say after the next frame, which lacks a shot when it has no view."""
        pixel = self._find(shot) if shot else None
        if shot is None or pixel is None:
            return self._missed(moment, shot)
        self._moment, self._pixel = moment, pixel
        if self._motion.has_leapt:
            return self._leapt(moment, shot)
        self._sure_s = moment.time_s
        if self._motion.is_moving:
            self._where.moved(shot.propagated, pixel, self._height_m, self._motion.velocity_m_s)
        elif self._where.fix.velocity_m_s or (
            self._motion.has_strayed and not shot.propagated.is_close
        ):
            self._where.moved(shot.propagated, pixel, self._height_m, None)
            self._motion.settle()
        elif shot.propagated.is_close:
            self._motion.settle()  # Matched views watch for a creep themselves.
        fix = replace(
            self._where.fix,
            frame_point=tuple(pixel.tolist()),
            frame_box=self._box(shot.view, pixel),
        )
        before = self.latest
        is_news = before.state is State.LOST or before.fix.status is not fix.status
        self.latest = Update(before.id, State.TRACKED, fix, before.text, is_news)
        return self.latest

    def ended(self, state: State, reason: str) -> Update:
        """Lost or cancelled, at its last known place."""
        fix = self._where.fix
        if fix.velocity_m_s and fix.position and state is State.LOST:
            speed_m_s = math.hypot(*fix.velocity_m_s)
            reason += f"; it was moving at {speed_m_s:.0f} m/s, and is no longer there"
            fix = replace(fix, position=fix.position.widened(speed_m_s * 2 * _PATIENCE_S))
        reasons = "; ".join(filter(None, (reason, fix.reason)))
        fix = replace(fix, reason=reasons, frame_point=None, frame_box=None, camera=None)
        self.latest = Update(self.latest.id, state, fix, self.latest.text)
        return self.latest

    def best(self) -> Update:
        """The latest update, with what has been learnt of its place since."""
        fix, where = self.latest.fix, self._where.fix
        if fix.position is where.position or self.latest.state is State.LOST:
            return self.latest
        where = replace(where, frame_point=fix.frame_point, frame_box=fix.frame_box)
        return replace(self.latest, fix=where)

    def confirmed_pixel(self, shot: Shot) -> Array | None:
        """Where the latest frame surely shows the standing object, for `question`."""
        if self._moment is not shot.moment or self._motion.is_moving or self._motion.has_leapt:
            return None
        if self._is_charted and shot.propagated.is_close:
            return self._pixel
        spot = self._spot(shot, self._pixel)
        found = spot and self._follower and self._follower.confirm(spot)
        self._pixel = found.pixel if found else self._pixel
        may_creep = found and not self._body.is_place
        if (
            not may_creep
            and shot.propagated.is_close
            and self._is_displaced(shot.view, self._pixel)
        ):
            self._cut_trail()
            return None
        return found.pixel if found else None

    def question(self, view: View, pixel: Array, by_match: bool) -> Prompt | None:
        """A prompt for it in a registered frame, if that view would add to its fix."""
        if self._motion.is_moving or np.hypot(*self._parallax_per_m(view)) > MAX_MATCHED_PARALLAX:
            return None
        if by_match and self._is_charted:
            pixel = view.world_to_pixel(self._point_m(view))
        displaced = by_match and self._is_displaced(view, pixel)
        if not (displaced or self._where.gains_from(view, by_match)):
            return None
        if self._body.is_spot:
            x, y = pixel.tolist()
            return Prompt(point=(x, y))
        box = self._box(view, pixel)
        size = (view.camera.width, view.camera.height)
        is_whole = box and min(box[:2]) > 0 and box[2] < size[0] and box[3] < size[1]
        return Prompt(box=box) if is_whole else None

    def improve(self, answer: Answer) -> None:
        """Takes the answer to `question`."""
        if answer.prediction is None or self._motion.is_moving:
            return
        view, pixel = answer.prediction.view, np.array(answer.fix.frame_point)
        if answer.by_match and self._is_displaced(view, pixel):
            self._where.restart(answer)  # It has crept there, too slowly to count as moving.
        else:
            self._where.add(answer)
        self._seat(view, pixel)

    @property
    def _is_charted(self) -> bool:
        """Whether a matched view says by itself where the frame shows it."""
        return self._body.is_fixture and not self._body.is_spot

    def _find(self, shot: Shot) -> Array | None:
        view, follower = shot.view, self._follower
        placed = view.world_to_pixel(self._point_m(view))
        certain = self._body.is_fixture and shot.propagated.is_close
        spot = self._spot(shot, placed) if view.camera.contains(placed) else None
        if follower is None:
            return placed if certain and spot else None
        if certain and self._is_charted:
            # A bus or a boat may be on the map, and leave all the same.
            if spot and shot.moment.time_s // 1 != self.seen_s // 1:
                parallax_per_m = self._parallax_per_m(view)
                if not (
                    follower.follow(spot, 2 * _DISPLACED_M, turning=False)
                    or follower.find_again(spot, parallax_per_m, 0)
                ):
                    return None
                follower.remember(spot, parallax_per_m)
            return placed if spot else None
        found = self._followed(shot, follower)
        if found is None and spot and not self._motion.is_moving:
            found = follower.find_again(
                spot, self._parallax_per_m(view), self._doubt_m(shot, placed)
            )
            if found:
                self._restart_motion(shot.moment.time_s, view)
        if found is None:
            return placed if certain and spot else None
        if self._motion.is_moving:
            follower.forget()
        elif not self._motion.has_leapt:
            follower.remember(found, self._parallax_per_m(view))
        return found.pixel

    def _followed(self, shot: Shot, follower: PatchTracker) -> Spot | None:
        """From the last frame that showed it, through the motion of the ground."""
        motion, gap_s = self._motion, shot.moment.time_s - self.seen_s
        if gap_s > (_COASTING_S if motion.is_moving else MAX_GAP_S):
            return None
        propagated = self._moment.pixel_in(shot.moment, self._pixel)
        ground = None if propagated is None else self._spot(shot, propagated)
        if ground is None:
            return None
        is_under_way = motion.is_moving or motion.has_leapt
        expected = ground.shifted(motion.velocity_m_s * gap_s * is_under_way)
        if not shot.view.camera.contains(expected.pixel):
            return None
        # At the picture's edge a thing looks changed, and anything else would look more like it.
        may_move = follower.is_whole(expected, shot.view.camera.height) and not (
            self._body.is_fixture or follower.has_grown
        )
        reach_m = gap_s * (_SWERVE_M_S if is_under_way else _FASTEST_M_S) * may_move
        found = follower.follow(expected, reach_m, turning=motion.is_moving)
        if found and may_move:
            slip_m = np.linalg.solve(ground.pixels_per_m, found.pixel - ground.pixel)
            motion.add(shot.moment.time_s, slip_m, self._parallax_per_m(shot.view), self._height_m)
        return found

    def _leapt(self, moment: Moment, shot: Shot) -> Update | None:
        """Nothing is claimed until it goes on moving."""
        if moment.time_s - self._sure_s <= _LEAP_PATIENCE_S:
            return None
        self._cut_trail()
        self._restart_motion(moment.time_s, shot.view)
        return self._missed(moment, shot)

    def _cut_trail(self) -> None:
        """Leaves the object to be found again at its own place."""
        self._moment = replace(self._moment, link=Link.alone())

    def _missed(self, moment: Moment, shot: Shot | None) -> Update | None:
        if self.latest.state is State.LOST or 0 <= moment.time_s - self._sure_s <= _PATIENCE_S:
            return None
        if shot is None:
            return self.ended(State.LOST, "lost: the camera's own place is unknown")
        point_m = self._point_m(shot.view)
        point_m[:2] += self._motion.velocity_m_s * self._motion.is_moving * 2 * _PATIENCE_S
        in_view = shot.view.camera.contains(shot.view.world_to_pixel(point_m))
        return self.ended(State.LOST, "lost: hidden or changed" if in_view else "lost: out of view")

    def _restart_motion(self, time_s: float, view: View) -> None:
        self._motion = Motion(
            time_s, self._parallax_per_m(view), _SLACK_M + self._body.top_m + self._body.doubt_m
        )

    def _seat(self, view: View, pixel: Array) -> None:
        """Sets the followed point's height so that this pixel's ray passes over the place."""
        foot_m = self._where.foot_m(view)
        parallax_per_m, gap_m = (
            view.parallax_per_m(foot_m),
            view.pixel_to_level(pixel[None], foot_m[2])[0] - foot_m[:2],
        )
        usual_m = self._height_m or self._body.top_m / (1 if self._body.is_spot else 2)
        height_m = (gap_m @ parallax_per_m + 0.03 * usual_m) / (
            parallax_per_m @ parallax_per_m + 0.03
        )
        self._height_m = float(np.clip(height_m, 0, self._body.tallest_m))

    def _is_displaced(self, view: View, pixel: Array) -> bool:
        """Whether a matched view shows it farther from its place than height can account for."""
        if self._body.is_fixture or not self._where.by_match:
            return False
        point_m = self._point_m(view)
        gap_m: Array = view.pixel_to_level(pixel[None], point_m[2])[0] - point_m[:2]
        turned = float(np.hypot(*self._where.turned(view)))
        allowed_m = max(_DISPLACED_M, self._where.own_radius_m) + _SLACK_M * turned
        return bool(np.hypot(*gap_m) > allowed_m)

    def _doubt_m(self, shot: Shot, pixel: Array) -> float:
        """How far from `pixel` the frame may show it."""
        if shot.propagated.is_close and self._where.by_match:
            return max(_AGAIN_REACH_M[0], min(self._where.own_radius_m, 4))
        spread = shot.view.jacobian(pixel[None], self._point_m(shot.view)[None])[0]
        radius_m = Estimate(pixel, spread @ shot.propagated.prior.covariance @ spread.T).radius95_m
        return float(np.clip(math.hypot(radius_m, self._where.own_radius_m), *_AGAIN_REACH_M))

    def _point_m(self, view: View) -> Array:
        point_m: Array = self._where.foot_m(view) + np.array([0, 0, self._height_m])
        return point_m

    def _parallax_per_m(self, view: View) -> Array:
        return view.parallax_per_m(self._where.foot_m(view))

    def _spot(self, shot: Shot, pixel: Array) -> Spot | None:
        return Spot.at(shot.picture, shot.view, pixel, float(self._point_m(shot.view)[2]))

    def _box(self, view: View, pixel: Array) -> Box | None:
        if self._body.outline_m is None:
            return None
        foot_m = self._where.foot_m(view).copy()
        foot_m[:2] = view.pixel_to_level(pixel[None], foot_m[2] + self._height_m)[0]
        return frame_box(view, prism(self._body.outline_m, self._body.top_m) + foot_m)
