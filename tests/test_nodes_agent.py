"""The agent's topics over real DDS, with the real models over the generated town."""

import math
import threading
import time
from contextlib import closing
from dataclasses import replace
from functools import cache

import pytest
from agent_rig import Rig, stamp
from geometry_msgs.msg import Point, PointStamped
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, NavSatFix
from std_msgs.msg import String

from mopt_ros import msg, srv
from mopt_ros.engines import Engines
from mopt_ros.errors import MapError
from mopt_ros.files.flight_log import read_log
from mopt_ros.live import prompt_worker
from mopt_ros.locate.locator import Locator
from mopt_ros.nodes import agent
from mopt_ros.ros import qos
from mopt_ros.ros.messages import fix_from_message
from mopt_ros.ros.town_map import TOWN_FRAME_ID
from mopt_ros.sources.images import decode_image

PIXEL = [560.0, 170.0]


@pytest.fixture(scope="module")
def shot(flown):
    return cache(lambda time_s: flown.shot(time_s, -70))


@pytest.fixture(scope="module")
def locator(flown, bundle):
    return Locator.open(flown.map_path, map_accuracy_m=1)


@pytest.fixture
def rig_of(namespace, locator, monkeypatch, tmp_path):
    """One locator serves all, since loading the models is the slow part."""
    monkeypatch.setattr(agent, "_open_locator", lambda *_: locator)
    monkeypatch.setattr(Engines, "load_all", lambda _: None)
    return lambda *more: closing(Rig(namespace, f"log_dir:={tmp_path}", *more))


@pytest.fixture
def rig(rig_of):
    with rig_of("map:=map.tif", "max_objects:=40") as rig:
        yield rig


def error_m(shot, message, pixel=PIXEL):
    return shot.truth_at(pixel).error_m(fix_from_message(message))


def fly(rig, shot, times_s, name):
    """Shows frames one by one, and gives the object's fix for each."""
    fixes = []
    for time_s in times_s:
        rig.show(shot(time_s).frame, 100 + time_s)
        key = (name, stamp(100 + time_s))
        fixes += rig.wait(lambda key=key: [f for f in rig.fixes if (f.id, f.header.stamp) == key])
    return fixes


def test_every_prompt_topic_is_answered_once_and_a_late_viewer_hears_of_it(rig, shot):
    rig.show(shot(0).frame, 100)
    click = Point(x=PIXEL[0], y=PIXEL[1])
    answers = [
        rig.ask(id="mine", point=[280.0, 85.0], shown_size=[640.0, 360.0]),
        rig.ask(PointStamped(point=click), "prompt/click"),
        rig.ask(click, "prompt/rqt_click"),
        rig.ask(click, "image_mouse_left"),
    ]
    assert [one.id for one in rig.firsts()] == ["mine", "prompt-1", "prompt-2", "prompt-3"]
    assert {(one.status, one.header.frame_id, one.simulated) for one in answers} == {
        ("matched", "eye", False)
    }
    assert max(error_m(shot(0), one) for one in answers) < 2
    late = [rig.listen(NavSatFix, topic) for topic in ("object/navsat", "camera/navsat")]
    rig.wait(lambda: all(late))
    assert late[0][-1].latitude == answers[-1].position.latitude
    assert late[1][-1].latitude == pytest.approx(answers[-1].camera.latitude, abs=2e-5)
    assert "no words" in rig.ask(String(data="?"), "prompt/text").reason


def test_an_object_is_followed_logged_and_cancelled(rig, shot, tmp_path):
    rig.show(shot(0).frame, 100)
    box, truth = shot(0).largest("car")
    rig.ask(id="car", box=box)
    fixes = fly(rig, shot, (0.5, 1, 1.5), "car")
    assert [fix.state for fix in fixes] == ["tracked"] * 3
    assert max(truth.error_m(fix_from_message(fix)) for fix in fixes) < 2
    assert error_m(shot(1.5), fixes[-1], fixes[-1].frame_point) < 2
    state = rig.wait(lambda: [one for one in rig.states if one.objects and one.camera_matched])[0]
    assert (state.objects[0].id, len(state.footprint) >= 4) == ("car", True)

    rig.send("cancel", String(data="car"))
    rig.wait(lambda: rig.answers[-1].state == "cancelled")
    rig.wait(lambda: not rig.states[-1].objects)
    (log,) = tmp_path.glob("*.jsonl")
    states = [entry.update.state.value for entry in read_log(log)]
    assert (states[0], states[-1]) == ("first", "cancelled")


def test_a_stamp_means_the_frame_that_the_operator_saw(rig, shot):
    rig.show(shot(0).frame, 90)
    rig.send("hold", stamp(90))
    for time_s in (1, 6):
        rig.show(shot(time_s).frame, 100 + time_s)
    for time_s, stamp_s in ((1, 101), (0, 90)):
        answer = rig.ask(point=PIXEL, stamp=stamp(stamp_s))
        assert (answer.header.stamp.sec, error_m(shot(time_s), answer) < 2) == (stamp_s, True)
    assert "older than the kept frames" in rig.ask(point=PIXEL, stamp=stamp(95)).reason


def test_the_service_answers_without_following(rig, shot):
    rig.show(shot(0).frame, 100)
    client = rig.node.create_client(srv.Locate, "locate")
    rig.wait(client.service_is_ready)
    calls = [client.call_async(srv.Locate.Request(prompt=msg.Prompt(point=p))) for p in (PIXEL, [])]
    rig.wait(lambda: all(call.done() for call in calls))
    assert error_m(shot(0), calls[0].result().fix) < 2
    assert "empty" in calls[1].result().fix.reason
    rig.problem("camera: stale")
    assert not rig.states[-1].objects


def test_pictures_are_drawn_only_for_a_subscriber(rig, shot, monkeypatch):
    drawn = []
    monkeypatch.setattr("mopt_ros.nodes.overlay.draw_objects", lambda x, _: drawn.append(x) or x)
    rig.show(shot(0).frame, 100)
    rig.ask(id="spot", point=PIXEL)
    fly(rig, shot, [0.5], "spot")
    assert not drawn
    overlays = rig.listen(CompressedImage, "overlay/compressed")
    previews = rig.listen(msg.Preview, "preview", qos.PREVIEW)
    times_s = iter(range(1, 10_000))
    rig.wait(
        lambda: overlays and previews, lambda: rig.show(shot(1).frame, 101 + next(times_s) / 99)
    )
    assert decode_image(overlays[0]).shape == (720, 1280, 3)
    assert (previews[0].width, previews[0].objects[0].id) == (1280, "spot")


def test_missing_inputs_are_named_with_their_topics_and_publishers(rig, shot, namespace):
    assert "no frame has arrived" in rig.ask(point=PIXEL).reason
    rig.show(shot(0).frame, 100, camera_info=None, position=None)
    assert "no CameraInfo" in rig.ask(point=PIXEL).reason
    rig.problem(f"position: never heard ({namespace}/position is published by test)")
    status = rig.diagnosis("camera_info")
    assert (status.level, "never heard" in status.message) == (status.ERROR, True)
    assert "onnxruntime" in rig.diagnosis("engines").values[0].value
    rig.node.create_publisher(String, "prompt/text", qos_profile_sensor_data)
    rig.problem("prompt/text best-effort")


def test_a_camera_that_stops_loses_its_objects_and_one_that_returns_finds_them(rig, shot):
    rig.show(shot(0).frame, 100)
    rig.ask(id="car", box=shot(0).largest("car")[0])
    rig.wait(lambda: rig.answers[-1].reason == "lost: the camera has stopped")
    rig.show(shot(6).frame, 106)
    times_s = iter(range(1, 10_000))

    def hover():
        time.sleep(0.1)
        rig.show(shot(6).frame, 106 + next(times_s) / 10)

    rig.wait(lambda: rig.answers[-1].state == "tracked", hover)
    assert shot(0).largest("car")[1].error_m(fix_from_message(rig.answers[-1])) < 2


def test_time_may_run_backwards(rig, shot):
    rig.show(shot(6).frame, 500)
    rig.ask(point=PIXEL)
    rig.show(shot(0).frame, 100)
    assert error_m(shot(0), rig.ask(point=PIXEL)) < 2
    rig.wait(lambda: any("jumped back" in one for state in rig.states for one in state.problems))


def test_bad_input_costs_one_prompt(rig, shot, locator, monkeypatch):
    frame = shot(0).frame
    short = Image(encoding="rgb8", width=1280, height=720, step=3840, data=b"x")
    cases = [
        ({}, {}, "empty"),
        ({}, {"point": [1.0]}, "two numbers"),
        ({}, {"box": [1.0, 2.0]}, "four numbers"),
        ({}, {"point": [math.nan, math.inf]}, "outside"),
        ({}, {"point": PIXEL, "shown_size": [0.0, 5.0]}, "shown_size"),
        ({}, {"text": "x" * 100_000}, "limit is 300"),
        ({}, {"id": "x" * 200, "point": PIXEL}, "at most 128"),
        ({"image": short, "image/compressed": None}, {"point": PIXEL}, "truncated"),
        (
            {"camera_info": CameraInfo(distortion_model="equidistant")},
            {"point": PIXEL},
            "plumb_bob",
        ),
    ]
    for number, (replaced, prompt, complaint) in enumerate(cases):
        rig.show(frame, 100 + number, **replaced)
        refusal = rig.ask(**prompt)
        assert (refusal.status, complaint in refusal.reason) == ("none", True), refusal.reason
        assert math.isnan(refusal.position.latitude)
    rig.show(frame, 120)
    for failure, complaint in ((MapError("it is damaged"), "damaged"), (KeyError(), "internal")):
        with monkeypatch.context() as patch:
            patch.setattr(locator, "answer", lambda *_, e=failure: (_ for _ in ()).throw(e))
            assert complaint in rig.ask(point=PIXEL).reason
    assert rig.ask(point=PIXEL).status == "matched"


def test_a_flood_and_a_shutdown_leave_no_prompt_unanswered(rig, shot, locator, monkeypatch):
    gate, answer = threading.Event(), locator.answer
    monkeypatch.setattr(locator, "answer", lambda *given: gate.wait(60) and answer(*given))
    rig.show(shot(0).frame, 100)
    for number in range(200):
        rig.publishers["prompt"].publish(msg.Prompt(id=str(number), point=PIXEL))
    rig.wait(lambda: any(one.id == "199" for one in rig.firsts()))
    assert len(rig.firsts()) >= 200 - prompt_worker.MAX_WAITING  # while the first is still in hand
    assert "20 prompts a second" in rig.firsts()[0].reason
    threading.Timer(0.2, gate.set).start()
    rig.agent.trigger_shutdown()
    rig.wait(lambda: len(rig.firsts()) >= 200)
    assert sorted(int(one.id) for one in rig.firsts()) == list(range(200))
    assert sum("shutting down" in one.reason for one in rig.firsts()) >= 19


def test_objects_are_limited_and_an_id_can_be_used_again(rig_of, shot):
    with rig_of("map:=map.tif", "max_objects:=1") as rig:
        rig.show(shot(0).frame, 100)
        rig.ask(id="a", point=[300.0, 300.0])
        assert "cancel one first" in rig.ask(id="b", point=PIXEL).reason
        rig.ask(id="a", point=PIXEL)
        assert error_m(shot(0), fly(rig, shot, [0.5], "a")[-1]) < 2
        rig.send("cancel", String(data="*"))
        rig.wait(lambda: rig.answers[-1].state == "cancelled")
        assert rig.ask(id="b", point=PIXEL).status == "matched"


def test_the_lifecycle_can_be_walked_and_an_inactive_agent_refuses(rig, shot):
    rig.agent.trigger_deactivate()
    assert "not active" in rig.ask(point=PIXEL).reason
    rig.agent.trigger_cleanup()
    rig.wait(lambda: not rig.publishers["prompt"].get_subscription_count())
    rig.agent.trigger_configure()
    rig.agent.trigger_activate()
    rig.wait(lambda: all(one.get_subscription_count() for one in rig.publishers.values()))
    rig.show(shot(0).frame, 100)
    assert rig.ask(point=PIXEL).status == "matched"


def test_parameters_have_descriptions_and_ranges(rig):
    described = rig.agent.describe_parameter("map_accuracy_m")
    assert (described.read_only, described.floating_point_range[0].to_value) == (True, 1000)
    assert "95%" in described.description
    assert rig.agent.get_parameter("max_objects").value == 40


def test_a_source_whose_messages_are_not_installed_still_starts_and_says_so(rig_of):
    with rig_of("map:=map.tif", "source:=px4", "mount:=[0,-90,0]") as rig:
        rig.problem("px4_msgs/msg/VehicleGlobalPosition is not installed")


def test_a_real_camera_is_never_answered_from_the_generated_map(rig_of, shot):
    with rig_of("simulated:=true") as rig:
        rig.show(shot(0).frame, 100, TOWN_FRAME_ID)
        assert rig.ask(point=PIXEL).simulated
        for time_s, frame_id in ((101, "eye"), (102, TOWN_FRAME_ID)):
            rig.show(shot(0).frame, time_s, frame_id)
            assert "another camera" in rig.ask(point=PIXEL).reason


@pytest.fixture
def searches(locator, monkeypatch):
    """Holds up each thorough search for a prompt until it is set. The loop makes none."""
    gate, register = threading.Event(), locator.register

    def gated(*given, thorough, **more):
        thorough &= threading.current_thread().name != "match"
        assert not thorough or gate.wait(60)
        return register(*given, thorough=thorough, **more)

    monkeypatch.setattr(locator, "register", gated)
    yield gate
    gate.set()


def turned(shot):
    return shot.with_telemetry(yaw_deg=shot.frame.telemetry.yaw_deg + 180)


def news(rig, name):
    return [
        (one.state, one.status) for one in rig.answers if one.id == name and one.state != "lost"
    ]


def test_a_false_value_is_answered_at_once_then_corrected_and_named(rig, searches, shot):
    rig.show(turned(shot(0)), 100)
    first = rig.ask(id="a", point=PIXEL)
    assert (first.status, error_m(shot(0), first) > 20) == ("telemetry", True)
    client = rig.node.create_client(srv.Locate, "locate")
    rig.wait(client.service_is_ready)
    call = client.call_async(srv.Locate.Request(prompt=msg.Prompt(point=PIXEL, stamp=stamp(100))))
    # Neither search holds up another prompt. One object is cancelled, and one replaced.
    for name, pixel in (("gone", PIXEL), ("twice", [300.0, 300.0]), ("twice", PIXEL)):
        assert rig.ask(id=name, point=pixel, stamp=stamp(100)).status == "telemetry"
    rig.send("cancel", String(data="gone"))
    rig.wait(lambda: len(news(rig, "gone")) == 2)
    assert not call.done()
    searches.set()
    rig.wait(lambda: call.done() and ("tracked", "matched") in news(rig, "twice"))
    assert error_m(shot(0), call.result().fix) < 2
    assert news(rig, "a") == [("first", "telemetry"), ("tracked", "matched")]
    assert news(rig, "gone") == [("first", "telemetry"), ("cancelled", "telemetry")]
    corrected = [one for one in rig.answers if one.state == "tracked"]
    assert [(one.id, error_m(shot(0), one) < 2) for one in corrected] == [
        ("a", True),
        ("twice", True),
    ]
    assert "the heading is false" in rig.problem("telemetry: ")
    assert "the heading is false" in rig.diagnosis("telemetry").message


def test_a_click_that_a_false_pitch_puts_in_the_sky_is_corrected(rig, searches, shot, tmp_path):
    rig.show(shot(0).with_telemetry(pitch_deg=0), 100)
    for name in "ab":
        assert "sky" in rig.ask(id=name, point=PIXEL, stamp=stamp(100)).reason
    searches.set()
    rig.wait(lambda: len(news(rig, "b")) == 2)
    assert news(rig, "a") == [("first", "none"), ("tracked", "matched")]
    assert error_m(shot(0), next(one for one in rig.answers if one.state == "tracked")) < 2
    (log,) = tmp_path.glob("*.jsonl")
    assert {(entry.update.id, entry.prompt) for entry in read_log(log)} == {("a", 1), ("b", 2)}


def test_an_implausible_calibration_waits_for_the_search_to_find_the_lens(rig, searches, shot):
    info = CameraInfo(width=1280, height=720, k=[*map(float, (277, 0, 160, 0, 277, 120, 0, 0, 1))])
    rig.show(shot(0).frame, 100, camera_info=info)
    rig.send("prompt", msg.Prompt(id="a", point=PIXEL))
    assert "outside" in rig.ask(point=[5000.0, 0.0], stamp=stamp(100)).reason
    assert "principal point" in rig.diagnosis("camera_info").message
    assert not news(rig, "a")
    searches.set()
    rig.wait(lambda: news(rig, "a"))
    assert news(rig, "a") == [("first", "matched")]
    assert error_m(shot(0), rig.firsts()[-1]) < 3


def test_a_dead_camera_answers_only_a_prompt_that_names_its_frame(rig_of, shot):
    with rig_of("map:=map.tif", "use_sim_time:=true") as rig:
        clock = rig.node.create_publisher(Clock, "/clock", 10)

        def set_clock(time_s):
            rig.wait(
                lambda: rig.agent.get_clock().now().to_msg() == stamp(time_s),
                lambda: clock.publish(Clock(clock=stamp(time_s))),
            )

        set_clock(100)
        rig.show(shot(0).frame, 100)
        assert rig.ask(point=PIXEL).reason == ""  # however long the simulation is paused
        set_clock(700)
        refusal = rig.ask(point=PIXEL)
        assert (refusal.status, "600 s old" in refusal.reason) == ("none", True)
        answer = rig.ask(point=PIXEL, stamp=stamp(100))
        assert (answer.status, answer.reason) == ("matched", "the frame is 600 s old")


def test_a_frozen_camera_is_named_and_answers_with_its_pictures_own_pose(rig, shot):
    rig.show(shot(0).frame, 100)
    rig.ask(id="a", point=PIXEL)
    fly(rig, shot, [0.5], "a")
    times_s = iter(range(1, 10_000))
    frozen = replace(shot(6).frame, image=shot(0.5).frame.image)
    rig.wait(
        lambda: any(
            "camera: the camera is frozen" in one for s in rig.states for one in s.problems
        ),
        lambda: rig.show(frozen, 106 + next(times_s) / 1000),
    )
    assert rig.answers[-1].state == "lost"
    refusal = rig.ask(point=PIXEL)
    assert (refusal.status, "frozen" in refusal.reason) == ("none", True)
    answer = rig.ask(point=PIXEL, stamp=refusal.header.stamp)
    assert (error_m(shot(0.5), answer) < 2, "frozen" in answer.reason) == (True, True)
    assert rig.diagnosis("telemetry").message == "well"


def test_map_none_gives_ray_casts_and_says_so(namespace, bundle, shot, monkeypatch, tmp_path):
    monkeypatch.setattr(Engines, "load_all", lambda _: None)
    with closing(Rig(namespace, "map:=none", f"log_dir:={tmp_path}")) as rig:
        rig.show(shot(0).frame, 100)
        answer = rig.ask(id="a", point=PIXEL)
        assert (answer.status, answer.reason.startswith("there is no map")) == ("telemetry", True)
        assert error_m(shot(0), answer) < answer.position.radius95_m
        assert fly(rig, shot, [0.5], "a")[0].state == "tracked"
        rig.problem("map: none")
        rig.show(shot(6).frame, 106, camera_info=CameraInfo())
        refusal = rig.ask(point=PIXEL)
        assert (refusal.status, "not calibrated" in refusal.reason) == ("none", True)
