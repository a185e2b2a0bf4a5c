"""Whole flights over a town that training never saw, through the offline driver."""

import math
from collections import defaultdict
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from mopt_ros.geometry.boxes import box_corners
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.pose import Pose, rotation_from_angles
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.geometry.uncertainty import Estimate, isotropic_covariance
from mopt_ros.locate.fix import Status
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.locator import Locator
from mopt_ros.locate.prompt import Prompt
from mopt_ros.replay.scoring import Truth
from mopt_ros.sim.town import Flight, Renderer
from mopt_ros.track import State, Tracker
from mopt_ros.track.fusion import Fusion, Observation
from mopt_ros.track.motion import Motion
from mopt_ros.track.offline import track_flight

CAMERA = Camera.from_hfov(640, 360, 70)


class Orbit:
    def __init__(self, flown):
        self.town, self.flight = flown.town, Flight(flown.town, height_m=70, pitch_deg=-50)
        renderer = Renderer(flown.town)
        self.render = lambda pose: renderer.render(CAMERA, pose)
        self.view = cache(lambda time_s: self.render(self.flight.pose(time_s)))

    def frame(self, time_s, image=None, **told):
        image = self.view(time_s).image if image is None else image
        return Frame(image, CAMERA, replace(self.flight.telemetry(time_s), **told))

    def truth(self, place_m):
        return Truth(*self.town.frame.to_geodetic(np.asarray(place_m)).tolist())

    def central(self, kind):
        things = (
            one for one in self.town.objects if one.kind == kind and self.view(0).box_of(one.id)
        )
        thing = min(things, key=lambda one: np.hypot(*one.centre_m))
        return thing, Prompt(box=self.view(0).box_of(thing.id)), self.truth(thing.centre_m)

    def with_van(self, time_s, place_m, heading_rad=0.0):
        """The frame with a van that is on no map, and the van's box."""
        image, pose = self.view(time_s).image.copy(), self.flight.pose(time_s)
        turn = cv2.getRotationMatrix2D((0, 0), -math.degrees(heading_rad), 1)[:, :2]
        for part, colour in (
            ((0.6, -0.9, 1.5, 0.9), (20, 25, 40)),
            ((-2.5, -1, 2.5, 1), (250, 210, 30)),
        )[::-1]:
            corners_m = np.column_stack([box_corners(part) @ turn.T + place_m, np.ones(4)])
            pixels = CAMERA.ray_to_pixel(pose.world_to_optical(corners_m))
            cv2.fillPoly(image, [((pixels - 0.5) * 16).astype(np.int32)], colour, cv2.LINE_AA, 4)
            if colour[0] > 100:
                box = (*pixels.min(axis=0), *pixels.max(axis=0))
        return self.frame(time_s, image), box


@pytest.fixture(scope="module")
def orbit(flown):
    return Orbit(flown)


@pytest.fixture(scope="module")
def locator(flown, bundle):
    return Locator.open(flown.map_path, map_accuracy_m=1)


def fly(locator, frames, prompts):
    """`prompts` are by time; gives each id's times and updates, and its last fix."""
    heard = defaultdict(list)

    def hear(time_s, _, updates):
        for update in updates:
            heard[update.id].append((time_s, update))

    flight = ((time_s, frame, prompts.get(time_s, ())) for time_s, frame in frames)
    return heard, track_flight(locator, flight, hear)


def steps(start_s, stop_s, step_s=0.25):
    return np.arange(start_s, stop_s, step_s).tolist()


def assert_covered(truth, fix, within_m):
    assert truth.error_m(fix) < min(within_m, fix.position.radius95_m)


def test_standing_objects_get_a_fix_for_each_frame_and_a_smaller_radius(orbit, locator):
    objects = {kind: orbit.central(kind) for kind in ("car", "house")}
    times_s = steps(0, 10, 0.5)
    prompts = {0: [(kind, prompt) for kind, (_, prompt, _) in objects.items()]}
    heard, last = fly(locator, ((t, orbit.frame(t)) for t in times_s), prompts)
    for kind, (thing, _, truth) in objects.items():
        assert [time_s for time_s, _ in heard[kind]] == times_s
        assert [one.is_news for _, one in heard[kind]] == [True] + [False] * (len(times_s) - 1)
        assert math.dist(heard[kind][-1][1].fix.frame_box, orbit.view(9.5).box_of(thing.id)) < 20
        assert (last[kind].status, last[kind].velocity_m_s) == (Status.MATCHED, None)
        assert 1 < last[kind].position.radius95_m < heard[kind][0][1].fix.position.radius95_m
        assert_covered(truth, last[kind], 1.5)


@pytest.mark.parametrize("speed_m_s", [1.4, 8])
def test_a_van_is_followed_round_a_bend_and_stands_when_it_stops(orbit, locator, speed_m_s):
    def route(time_s):
        angle = speed_m_s * min(time_s, 4) / 25
        return 25 * np.array([math.sin(angle) - 0.5, 1 - math.cos(angle)]), angle

    frames = ((t, orbit.with_van(t, *route(t))[0]) for t in steps(0, 7.5, 0.125))
    heard, last = fly(locator, frames, {0: [("van", Prompt(box=orbit.with_van(0, *route(0))[1]))]})
    assert {one.state for _, one in heard["van"][1:]} == {State.TRACKED}
    for time_s, update in heard["van"]:
        assert_covered(orbit.truth(route(time_s)[0]), update.fix, 3)
    velocity_m_s = dict(heard["van"])[3].fix.velocity_m_s
    assert math.dist(velocity_m_s, (route(3)[0] - route(2.6)[0]) / 0.4) < 1
    assert last["van"].velocity_m_s is None


def test_an_old_prompt_catches_up_with_a_van_that_has_driven_on(orbit, locator):
    tracker, updates = Tracker(locator), []
    for time_s in steps(0, 4.1, 0.125):
        frame = orbit.with_van(time_s, (6 * time_s - 12, 0))[0]
        if time_s == 4:
            old, box = orbit.with_van(0, (-12, 0))
            tracker.follow(
                tracker.start("van", tracker.recall(0, old), Prompt(box=box)), updates.append
            )
        updates += tracker.see(tracker.take(time_s, frame))
    assert [one.state for one in updates] == [State.FIRST, State.TRACKED]
    assert_covered(orbit.truth((-12, 0)), updates[0].fix, 2)
    assert_covered(orbit.truth((12, 0)), updates[1].fix, 5)


def test_a_thing_that_has_gone_is_lost_and_its_twin_is_not_taken_for_it(orbit, locator):
    frames = [(t, orbit.with_van(t, (0, 0))[0]) for t in steps(0, 1)]
    frames += [(t, orbit.frame(t)) for t in steps(1, 3)]
    frames += [(t, orbit.with_van(t, (0, 5))[0]) for t in steps(3, 5)]
    heard, last = fly(locator, frames, {0: [("van", Prompt(box=orbit.with_van(0, (0, 0))[1]))]})
    assert [(t > 1, one.state) for t, one in heard["van"][4:]] == [(True, State.LOST)]
    assert last["van"].reason == "lost: hidden or changed"
    assert_covered(orbit.truth((0, 0)), last["van"], 2)


def test_a_standing_car_is_lost_when_the_camera_looks_away_and_found_again(orbit, locator):
    _, prompt, truth = orbit.central("car")

    def away(time_s):
        told = orbit.flight.telemetry(time_s)
        turn = rotation_from_angles(told.yaw_deg + 180, told.pitch_deg, 0)
        image = orbit.render(Pose(orbit.flight.pose(time_s).position_m, turn)).image
        return orbit.frame(time_s, image, yaw_deg=told.yaw_deg + 180)

    frames = ((t, away(t) if 1 < t < 4 else orbit.frame(t)) for t in steps(0, 7, 0.5))
    heard, last = fly(locator, frames, {0: [("car", prompt)]})
    news = [(one.state, one.fix.reason) for _, one in heard["car"] if one.is_news]
    assert news == [(State.FIRST, ""), (State.LOST, "lost: out of view"), (State.TRACKED, "")]
    assert_covered(truth, last["car"], 1.5)


@pytest.mark.parametrize("told", [{}, {"lat": None}], ids=["by telemetry", "by the pictures"])
def test_a_match_is_carried_over_unmatched_ground_with_a_growing_radius(orbit, locator, told):
    """The map is taken away after two seconds."""
    tracker, pixel, fixes = Tracker(locator), (320, 200), []
    for time_s in steps(0, 10, 0.5):
        seen = tracker.take(time_s, orbit.frame(time_s, **(told if time_s > 2 else {})))
        if time_s <= 2:
            tracker.register(seen)
        elif time_s in (6, 9.5):
            blind = replace(seen.frame, image=np.zeros_like(seen.frame.image))
            fix = tracker.start("", replace(seen, frame=blind), Prompt(point=pixel), thorough=False)
            fixes.append(fix.first.fix)
            ground_m = orbit.view(time_s).points_m(np.array([pixel]))[0]
            assert_covered(orbit.truth(ground_m), fixes[-1], 7)
    assert {fix.status for fix in fixes} == {Status.TELEMETRY}
    assert fixes[0].reason.endswith("carried from a match 4 s away")
    raw = locator.prior(orbit.frame(9.5)).ray_cast(np.array(pixel))
    assert fixes[0].position.radius95_m < fixes[1].position.radius95_m < raw.radius95_m


def test_a_telemetry_fix_becomes_matched_when_a_later_frame_matches(orbit, locator, monkeypatch):
    _, prompt, truth = orbit.central("car")
    tracker, updates = Tracker(locator), []
    with monkeypatch.context() as patch:
        patch.setattr("mopt_ros.registration.registrar.Registrar.rounds", lambda *_: ())
        seen = tracker.take(0, orbit.frame(0))
        tracker.follow(tracker.start("car", seen, prompt), updates.append)
    for time_s in (0.5, 1):
        seen = tracker.take(time_s, orbit.frame(time_s))
        updates += tracker.see(seen)
        tracker.improve(tracker.register(seen), tracker.standing(seen))
    assert [(one.fix.status.value, one.is_news) for one in updates] == [
        ("telemetry", True),
        ("telemetry", False),
        ("matched", True),
    ]
    assert truth.error_m(updates[0].fix) > 4
    assert_covered(truth, updates[-1].fix, 2)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda grey: 255 - grey,
        lambda grey: cv2.GaussianBlur(cv2.equalizeHist(grey), (0, 0), 2),
        lambda grey: grey // 12 + np.random.default_rng(0).integers(0, 12, grey.shape, np.uint8),
        lambda grey: cv2.applyColorMap(grey, cv2.COLORMAP_INFERNO),
    ],
    ids=["black hot", "white hot", "night", "false colour"],
)
def test_pictures_like_thermal_and_night_ones_give_no_wrong_match(orbit, locator, spoil):
    image = spoil(cv2.cvtColor(orbit.view(0).image, cv2.COLOR_RGB2GRAY))
    image = image if image.ndim == 3 else np.dstack([image] * 3)
    _, prompt, truth = orbit.central("car")
    fix = locator.locate(orbit.frame(0, image), prompt)
    assert_covered(truth, fix, 5 if fix.status is Status.MATCHED else math.inf)


def glimpse(angle, place_m, by_match=True):
    from_m = 100 * np.array([math.cos(angle), math.sin(angle), 1])
    return Observation(
        from_m, Estimate(np.array(place_m, float), isotropic_covariance(2)), by_match
    )


def test_the_maps_error_and_shared_errors_never_average_out():
    fusion = Fusion(glimpse(0, (1, 0)))
    for angle in np.linspace(0, math.tau, 40, endpoint=False)[1:]:
        fusion.add(glimpse(angle, (math.cos(angle), math.sin(angle))))
    assert fusion.estimate.place_m == pytest.approx((0, 0), abs=1e-9)
    assert fusion.estimate.radius95_m == pytest.approx(2 * math.sqrt(0.75 + 0.25 / 40), rel=0.01)
    assert 10 < fusion.published(isotropic_covariance(10))[0].radius95_m < 10.2


def test_a_hover_adds_nothing_and_an_outlier_is_left_out():
    fusion = Fusion(glimpse(0, (0, 0)))
    assert not fusion.gains_from(glimpse(0.01, (0, 0)).from_m, by_match=True)
    assert not fusion.gains_from(glimpse(2, (0, 0)).from_m, by_match=False)
    for angle, place_m in ((0.2, (30, 0)), (0.4, (1, 0))):
        fusion.add(glimpse(angle, place_m))
    assert fusion.estimate.place_m == pytest.approx((0.5, 0))


def test_telemetry_is_averaged_with_no_claim_to_be_surer_and_rtk_is_kept():
    fusion = Fusion(glimpse(0, (1, 0), by_match=False))
    fusion.add(glimpse(3, (-1, 0), by_match=False))
    assert (*fusion.estimate.place_m, fusion.estimate.radius95_m) == pytest.approx(
        (0, 0, 2), abs=0.01
    )
    fusion.add(glimpse(1, (7, 0)))
    fusion.add_ray(
        Estimate(np.zeros(2), isotropic_covariance(0.3)), Telemetry(position_accuracy_m=0.05)
    )
    assert np.hypot(*fusion.published(isotropic_covariance(10))[0].place_m) < 0.05


def test_a_frame_from_before_a_jump_in_time_does_not_steer_later_ones(orbit, locator):
    tracker = Tracker(locator)
    old = tracker.take(1000, orbit.frame(9.5))
    tracker.take(0, orbit.frame(0))
    tracker.register(old)
    tracker.register(tracker.take(0.5, orbit.frame(0.5)))
    assert tracker.carry(tracker.take(1, orbit.frame(1, lat=None))).is_close


def test_a_frame_that_was_skipped_is_linked_to_its_neighbours(orbit, locator):
    tracker = Tracker(locator)
    tracker.take(0, orbit.frame(0))
    tracker.register(tracker.recall(0.25, orbit.frame(0.25)))
    propagated = tracker.carry(tracker.take(0.5, orbit.frame(0.5, lat=None)))
    pixel = np.array([[320.0, 200]])
    view, ground_m = propagated.prior.view, orbit.view(0.5).points_m(pixel)[0]
    seen_m = orbit.town.frame.adopted(view.pixel_to_level(pixel, ground_m[2])[0], view.frame)
    assert (propagated.is_close, math.dist(seen_m, ground_m[:2]) < 3) == (True, True)


def test_a_spot_on_a_high_roof_does_not_pass_for_moving(flown, locator):
    shots = {time_s: flown.shot(time_s, -70) for time_s in steps(0, 3, 0.5)}
    frames = ((time_s, shot.frame) for time_s, shot in shots.items())
    heard, _ = fly(locator, frames, {0: [("roof", Prompt(point=(700, 420)))]})
    assert len(heard["roof"]) == len(shots)
    for _, update in heard["roof"]:
        assert update.fix.velocity_m_s is None
        assert_covered(shots[0].truth_at((700, 420)), update.fix, 3)


def test_a_creep_is_noticed_without_any_match():
    motion = Motion(0, np.zeros(2), slack_m=6)
    for time_s in steps(0.25, 8):
        motion.add(time_s, np.array([0.1, 0]), np.zeros(2), 0)
    assert (motion.is_moving, motion.has_strayed) == (False, True)


def test_one_leap_onto_a_like_thing_is_not_motion():
    motion = Motion(0, np.zeros(2), slack_m=6)
    for time_s, slip_m in ((0.5, 15), (1, 0), (1.5, 0.1)):
        motion.add(time_s, np.array([slip_m, 0]), np.zeros(2), 0)
    assert (motion.is_moving, motion.has_leapt) == (False, True)
