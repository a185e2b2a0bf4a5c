"""What a match shows about a frame's telemetry, and its use for the flight's other frames."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mopt_ros.geometry.view import View
from mopt_ros.registration.hypotheses import is_steep, pitch_deg, pitched, varied
from mopt_ros.registration.prior import OTHER_YAW, Alternative, Prior, consumer_sigmas
from mopt_ros.registration.residuals import Residuals
from mopt_ros.registration.telemetry_model import MODEL, Value

RECENT_CHECKS = 6
"""How many matched frames speak for one that is not."""
# A match tells two readings of the yaw apart only when they differ by this much.
_DECISIVE_RAD = math.radians(45)


@dataclass(frozen=True, eq=False)
class TelemetryCheck:
    """A frame's reported view against its matched one, and the values that this shows false."""

    reported: Prior
    fitted: View
    faults: frozenset[Value]

    @classmethod
    def of(
        cls, reported: Prior, fitted: View, masses: Mapping[Value, tuple[float, float]]
    ) -> TelemetryCheck:
        """With `pose_masses`. A value is false if that is the likelier cause of what was fitted."""
        faults = {value for value, (sound, false) in masses.items() if false > sound}
        # A hill could explain such a height too, but as a height over the ground it is false.
        lower_m, higher_m = sorted((reported.view.height_m, fitted.height_m))
        if higher_m > max(MODEL.false_height_ratio * lower_m, lower_m + 2 * reported.sigmas[2]):
            faults.add(Value.HEIGHT)
        return cls(reported, fitted, frozenset(faults - set(reported.missing)))

    @property
    def remark(self) -> str:
        """Names each false value; empty if there is none."""
        if not self.faults:
            return ""
        found = Residuals.between(self.reported.view, self.fitted)
        heights = f"{found.reported_height_m:.0f} m, where the map gives {found.height_m:.0f} m"
        turn_deg = abs(math.degrees(found.turn_rad))
        texts = {
            Value.POSITION: f"the position is false by {np.linalg.norm(found.shift_m):.0f} m",
            Value.HEADING: f"the heading is false by {turn_deg:.0f} degrees",
            Value.HEIGHT: f"the height{' or the zoom' * is_steep(self.fitted)} is false: {heights}",
            Value.PITCH: f"the pitch is false by {math.degrees(found.tilt_rad):.0f} degrees",
            Value.ZOOM: f"the field of view is false: the zoom is {found.zoom:.1f} times",
        }
        return "; ".join(text for value, text in texts.items() if value in self.faults)

    def applied(self, prior: Prior) -> Prior:
        """Another frame's prior with the same values corrected, and the ground's level as found."""
        then, view, sigmas = self.reported.view, prior.view, prior.sigmas
        found, consumer = Residuals.between(then, self.fitted), consumer_sigmas()
        if Value.PITCH in self.faults:
            # An airframe's pitch says nothing of the camera's, and a false mount's moves with it.
            view = pitched(view, pitch_deg(self.fitted))
            change_rad = math.radians(pitch_deg(prior.view) - pitch_deg(then))
            sigmas[3:5] = math.hypot(2 * consumer[3], change_rad)
        # Once the right one of two readings is chosen, the wrong one's error is gone.
        is_resolved = _other_turn_rad(self.reported) and prior.telemetry.other_yaw_deg is None
        turn_rad = found.turn_rad * (Value.HEADING in self.faults and not is_resolved)
        if turn_rad:
            # A compass's error changes with the heading, and a gimbal's misread frame with it all.
            sigmas[5] = math.hypot(consumer[5], Residuals.between(then, prior.view).turn_rad / 2)
        height_m = prior.view.height_m
        if Value.HEIGHT not in {*self.reported.missing, *prior.missing}:
            height_m, sigmas[2] = self._height_m(prior, found)
        zoom = found.zoom if Value.ZOOM in self.faults else 1
        view = varied(view, turn_rad, height_m / prior.view.height_m, zoom)
        if Value.POSITION in self.faults:
            view = _carried_over(view, then, self.fitted)
            flown_m = np.linalg.norm(Residuals.between(then, prior.view).shift_m)
            sigmas[:2] = math.hypot(2 * consumer[0], flown_m / 10)
        undecided: tuple[Alternative, ...] = ()
        other_now = _other_turn_rad(prior)
        if other_now and abs(_other_turn_rad(self.reported)) < _DECISIVE_RAD:
            undecided = (Alternative(varied(view, other_now), MODEL.other_yaw, OTHER_YAW),)
        return replace(prior, view=view, covariance=np.diag(sigmas**2), alternatives=undecided)

    def _height_m(self, prior: Prior, found: Residuals) -> tuple[float, float]:
        """The corrected height over the ground, and its sigma."""
        now, then, view = prior.telemetry, self.reported.telemetry, prior.view
        height_m, sigma_m = view.height_m, float(prior.sigmas[2])
        is_surveyed = view.terrain.is_surveyed(view.pose.position_m)
        is_relative = now.altitude_m is None and then.altitude_m is None
        if is_relative and is_surveyed and self.fitted.terrain.relief is not None:
            take_off_m = self.fitted.pose.position_m[2] - (then.height_m or 0)
            height_m += take_off_m + (now.height_m or 0) - view.pose.position_m[2]
            sigma_m = min(sigma_m, math.hypot(consumer_sigmas()[2], MODEL.take_off_sigma_m))
        elif Value.HEIGHT in self.faults:
            height_m += found.height_m - found.reported_height_m
        if Value.HEIGHT not in self.faults:
            return max(height_m, 1), sigma_m
        # The fault may as well be a factor as an offset.
        scaled_m = view.height_m * found.height_m / found.reported_height_m
        return height_m if height_m > 1 else scaled_m, math.hypot(sigma_m, scaled_m - height_m)


def expected_prior(prior: Prior, checks: Sequence[tuple[float, TelemetryCheck]]) -> Prior:
    """A frame's prior in the light of other frames' checks, given with their distances in seconds.

    The nearest one corrects it. Values that several have borne out are less likely to be false
    now, and those on which they differ are more so.
    """
    checks = sorted(checks, key=lambda one: one[0])[:RECENT_CHECKS]
    if not checks:
        return prior
    gap_s, nearest = checks[0]
    corrected, faded = nearest.applied(prior), 1 - math.exp(-gap_s / MODEL.fault_memory_s)
    differing = [check for _, check in checks if check.faults != nearest.faults]
    # Squared, so that one odd match among steady ones counts for little.
    unsteady = (len(differing) / len(checks)) ** 2 / len(Value)
    seen_false = {value for _, check in checks for value in check.faults}
    alternatives = [
        Alternative(
            check.applied(prior).view, 1 / len(checks), "the telemetry's faults come and go"
        )
        for check in differing
    ]
    if nearest.faults:
        odds = MODEL.fault_ends + faded
        alternatives.append(Alternative(prior.view, odds, "the telemetry may be right again"))
    fault_odds = {}
    for value, odds in prior.fault_odds.items():
        # An operator zooms at any time, whatever earlier frames showed.
        is_unproven = value is Value.ZOOM or value in {*nearest.faults, *nearest.reported.missing}
        share = 1 if is_unproven else max(faded, MODEL.false_if_borne_out)
        fault_odds[value] = odds * share + unsteady * (value in seen_false)
    record = sum(math.exp(-gap / MODEL.fault_memory_s) for gap, _ in checks) / RECENT_CHECKS
    return replace(
        corrected,
        remark=nearest.remark and f"other frames show that {nearest.remark}",
        track_record=record,
        fault_odds=fault_odds,
        alternatives=(*corrected.alternatives, *alternatives),
    )


def _other_turn_rad(prior: Prior) -> float:
    """The turn, anticlockwise, from the reported yaw to its other reading; 0 if there is none."""
    yaw_deg, other_deg = prior.telemetry.yaw_deg, prior.telemetry.other_yaw_deg
    if yaw_deg is None or other_deg is None:
        return 0
    return math.radians(math.remainder(yaw_deg - other_deg, 360))


def _carried_over(view: View, reported: View, fitted: View) -> View:
    """`view`, as far from the fitted camera as it is from the reported one."""
    flown_m = Residuals.between(reported, view).shift_m
    place_m = fitted.pose.position_m[:2] + flown_m
    terrain = replace(view.terrain, relief=fitted.terrain.relief, pivot_m=tuple(place_m))
    position_m = np.append(place_m, terrain.height_m(place_m) + view.height_m)
    return View(fitted.frame, view.camera, replace(view.pose, position_m=position_m), terrain)
