"""An object's place on the Earth: fused from many views while it stands, fresh while it moves."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.local_frame import LocalFrame
from mopt_ros.geometry.rectify import MAX_MATCHED_PARALLAX
from mopt_ros.geometry.uncertainty import Estimate, height_covariance
from mopt_ros.geometry.view import View
from mopt_ros.locate import Answer, PropagatedPose, Status, position_of
from mopt_ros.track.body import Body
from mopt_ros.track.fusion import Fusion, Observation

# For a thing that moves: the error of its followed point, and of the height of the ground under
# it, which without a DEM grows with the range.
_FOLLOWED_SIGMA_M, _GROUND_SIGMA_M, _UNSURVEYED_RISE = 0.7, 2.0, 0.03
_AROUND_SIGMA_M = 2.5


class ObjectFilter:
    """Places are kept from the first one, since a flight may cross into another local frame."""

    def __init__(self, first: Answer, body: Body, map_covariance: Array) -> None:
        assert first.prediction
        assert first.placed
        self._body, self._map_covariance = body, map_covariance
        self._origins_m: dict[LocalFrame, Array] = {
            first.prediction.view.frame: first.placed.estimate.place_m
        }
        self._foot: tuple[View, Array] | None = None
        self.fix = first.fix
        self.restart(first)
        self.fix = replace(first.fix, camera=None, candidates=())

    @property
    def by_match(self) -> bool:
        """Whether the map has confirmed the place."""
        return self._fusion.by_match

    def foot_m(self, view: View) -> Array:
        """The ground under it, in that view's frame."""
        if self._foot is None or self._foot[0] is not view:
            place_m = self._origin_m(view) + self._fusion.estimate.place_m
            self._foot = view, view.terrain.draped(place_m)
        return self._foot[1]

    def turned(self, view: View) -> Array:
        """How much its lean has changed since the first view that counts."""
        first_m = self._fusion.first_from_m
        change: Array = view.parallax_per_m(self.foot_m(view)) + first_m[:2] / first_m[2]
        return change

    def gains_from(self, view: View, by_match: bool) -> bool:
        """Whether an answer in that view would improve the fix."""
        return self._fusion.gains_from(view.pose.position_m - self.foot_m(view), by_match)

    def restart(self, answer: Answer) -> None:
        """Forgets all earlier views."""
        self._fusion = Fusion(self._glimpse(answer))
        self._took(answer)

    def add(self, answer: Answer) -> None:
        """Takes another view of the standing object."""
        assert answer.prediction
        glimpse = self._glimpse(answer)
        if self._body.is_spot and answer.by_match == self.by_match:
            # A spot is followed by what lies around it, which may be higher or lower.
            slip = height_covariance(self.turned(answer.prediction.view), _AROUND_SIGMA_M)
            glimpse = replace(glimpse, estimate=glimpse.estimate.widened(slip))
        self._fusion.add(glimpse)
        if answer.by_match == self.by_match:
            self._took(answer)

    def moved(
        self, propagated: PropagatedPose, pixel: Array, height_m: float, velocity_m_s: Array | None
    ) -> None:
        """Puts it where one frame shows it. With no velocity it has come to rest there."""
        view = propagated.prior.view
        place_m = view.pixel_to_level(pixel[None], self.foot_m(view)[2] + height_m)
        foot_m, spread = view.terrain.draped(place_m)[0], view.jacobian(pixel[None], place_m)[0]
        from_m, parallax_per_m = view.pose.position_m - foot_m, view.parallax_per_m(foot_m)
        rise_m = _UNSURVEYED_RISE * np.linalg.norm(from_m) * (not view.terrain.is_surveyed(foot_m))
        covariance = (
            spread @ propagated.prior.covariance @ spread.T
            + np.eye(2) * _FOLLOWED_SIGMA_M**2
            + height_covariance(parallax_per_m, float(np.hypot(_GROUND_SIGMA_M, rise_m)))
        )
        by_match = bool(propagated.is_close and np.hypot(*parallax_per_m) <= MAX_MATCHED_PARALLAX)
        estimate = Estimate(
            foot_m[:2] - self._origin_m(view), covariance - by_match * self._map_covariance
        )
        self._fusion = Fusion(Observation(from_m, estimate, by_match))
        self._publish(view, "" if by_match else propagated.remark)
        east, north = (0, 0) if velocity_m_s is None else velocity_m_s.tolist()
        velocity = None if velocity_m_s is None else (east, north)
        self.fix = replace(self.fix, velocity_m_s=velocity, disagreement_m=None)

    def _glimpse(self, answer: Answer) -> Observation:
        assert answer.prediction
        assert answer.placed
        view, found = answer.prediction.view, answer.placed.estimate
        from_m = view.pose.position_m - view.terrain.draped(found.place_m)
        estimate = replace(found, place_m=found.place_m - self._origin_m(view))
        return Observation(from_m, estimate, answer.by_match)

    def _took(self, answer: Answer) -> None:
        assert answer.prediction
        view = answer.prediction.view
        if answer.ray:
            ray = replace(answer.ray, place_m=answer.ray.place_m - self._origin_m(view))
            self._fusion.add_ray(ray, answer.telemetry)
        self.fix = replace(self.fix, disagreement_m=answer.fix.disagreement_m, velocity_m_s=None)
        self._publish(view, "" if answer.by_match else answer.fix.reason)

    def _publish(self, view: View, reason: str) -> None:
        estimate, remark = self._fusion.published(self._map_covariance)
        estimate = replace(estimate, place_m=estimate.place_m + self._origin_m(view))
        self.own_radius_m = self._fusion.estimate.radius95_m
        """Without the map's own error, where the place is by match."""
        self._foot = None
        status = Status.MATCHED if self.by_match else Status.TELEMETRY
        fix = replace(
            self.fix, status=status, reason=reason or remark, position=position_of(view, estimate)
        )
        if self._body.outline_m is not None:
            fix = fix.outlined(view.frame.to_geodetic(self._body.outline_m + estimate.place_m))
        self.fix = fix

    def _origin_m(self, view: View) -> Array:
        if view.frame not in self._origins_m:
            first, origin_m = next(iter(self._origins_m.items()))
            self._origins_m[view.frame] = view.frame.adopted(origin_m, first)
        return self._origins_m[view.frame]
