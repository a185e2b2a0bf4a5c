"""The agent's topics over real DDS, with a locator that reports what it was given."""

import math
import threading
import time
from contextlib import closing

import numpy as np
import pytest
import rclpy
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, PointStamped, Quaternion
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu, NavSatFix
from std_msgs.msg import Float64, Header, String

from mopt_ros import msg
from mopt_ros.errors import MapError
from mopt_ros.geometry.camera import Camera
from mopt_ros.locate.fix import Fix, Position, Status
from mopt_ros.locate.prompt import Prompt
from mopt_ros.nodes import agent, qos
from mopt_ros.nodes.camera_info import camera_message
from mopt_ros.nodes.demo_town import TOWN_FRAME_ID
from mopt_ros.nodes.images import decode_image, jpeg_message
from mopt_ros.nodes.settings import Settings
from mopt_ros.nodes.telemetry import attitude_message, navsat_message
from mopt_ros.nodes.worker import MAX_WAITING

CAMERA = Camera.from_hfov(96, 64, 70)
SENSORS = {
    "image": Image,
    "image/compressed": CompressedImage,
    "camera_info": CameraInfo,
    "position": NavSatFix,
    "attitude": Imu,
    "height": Float64,
}
PROMPTS = {
    "prompt": msg.Prompt,
    "prompt/text": String,
    "prompt/click": PointStamped,
    "prompt/rqt_click": Point,
}


class EchoLocator:
    map = None

    def __init__(self):
        self.calls, self.gate = [], threading.Event()
        self.gate.set()

    def locate(self, frame, prompt):
        self.calls.append((frame, prompt.checked(96, 64)))
        self.gate.wait(20)
        if failure := {"damage": MapError("the map is damaged"), "bug": KeyError()}.get(
            prompt.text
        ):
            raise failure
        here, drone = Position(48, 11, 3, (1, 0, 1)), Position(47, 10, 3, (1, 0, 1))
        return Fix(Status.TELEMETRY, "no match", here, camera=drone)


class Rig:
    """An agent, and a second node that plays aircraft and operator."""

    def __init__(self, namespace, settings):
        self.locator, self.fixes = EchoLocator(), []
        self.inside, self.node = (Node(name, namespace=namespace) for name in ("agent", "test"))
        self.agent = agent.Agent(self.inside, settings, self.locator)
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.inside)
        self.executor.add_node(self.node)
        self.publishers = {
            topic: self.node.create_publisher(kind, topic, profile)
            for topics, profile in ((SENSORS, qos_profile_sensor_data), (PROMPTS, qos.PROMPTS))
            for topic, kind in topics.items()
        }
        self.node.create_subscription(msg.ObjectFix, "object", self.fixes.append, qos.ANSWERS)
        self.wait(lambda: all(each.get_subscription_count() for each in self.publishers.values()))

    def close(self):
        self.locator.gate.set()
        self.agent.close()
        self.executor.shutdown()
        self.inside.destroy_node()
        self.node.destroy_node()

    def wait(self, arrived):
        deadline = time.monotonic() + 20
        while not arrived():
            assert time.monotonic() < deadline
            self.executor.spin_once(timeout_sec=0.01)

    def send(self, topic, message):
        self.publishers[topic].publish(message)
        self.executor.spin_once(timeout_sec=0.05)

    def frame(self, stamp_s, frame_id="eye", **replaced):
        """Every pixel of the picture has the stamp's value."""
        header = Header(stamp=Time(sec=stamp_s), frame_id=frame_id)
        messages = {
            "camera_info": camera_message(CAMERA, header),
            "position": navsat_message(header, 48, 11),
            "attitude": attitude_message(header, 30, -60, 0),
            "height": Float64(data=90.0),
            "image": Image(encoding="mono8", width=96, height=64, step=96, data=[stamp_s] * 6144),
        }
        for topic, message in {**messages, **replaced}.items():
            if message is not None:
                if hasattr(message, "header"):
                    message.header = header
                self.send(topic, message)
        for _ in range(len(messages)):
            self.executor.spin_once(timeout_sec=0.005)

    def ask(self, message=None, topic="prompt", **fields):
        before = len(self.fixes)
        self.send(topic, message or msg.Prompt(**fields))
        self.wait(lambda: len(self.fixes) > before)
        return self.fixes[-1]

    def latest(self, kind, topic):
        heard = []
        self.node.create_subscription(kind, topic, heard.append, qos.LATEST)
        self.wait(lambda: heard)
        return heard[-1]


@pytest.fixture(scope="module", autouse=True)
def ros():
    rclpy.init(args=[], signal_handler_options=rclpy.SignalHandlerOptions.NO)
    yield
    rclpy.shutdown()


@pytest.fixture
def rig(namespace):
    with closing(Rig(namespace, Settings(map="map.tif"))) as rig:
        yield rig


def test_every_prompt_topic_is_answered_from_one_decoded_frame(rig):
    rig.frame(10)
    rig.ask(id="mine", text="a pool", box=[1.0, 2.0, 30.0, 40.0], point=[5.0, 6.0])
    rig.ask(String(data="a car"), "prompt/text")
    rig.ask(PointStamped(point=Point(x=7.0, y=8.0)), "prompt/click")
    fix = rig.ask(Point(x=9.0, y=10.0), "prompt/rqt_click")
    frames, prompts = zip(*rig.locator.calls, strict=True)
    assert prompts == (
        Prompt((5, 6), (1, 2, 30, 40), "a pool"),
        Prompt(text="a car"),
        Prompt((7, 8)),
        Prompt((9, 10)),
    )
    assert [each.id for each in rig.fixes] == ["mine", "prompt-1", "prompt-2", "prompt-3"]
    assert (fix.header.stamp.sec, fix.header.frame_id, fix.simulated) == (10, "eye", False)
    (frame,) = set(frames)
    assert (frame.camera, frame.telemetry.lat, frame.telemetry.height_m) == (CAMERA, 48, 90)
    assert frame.telemetry.yaw_deg == pytest.approx(30)


def test_a_late_viewer_gets_object_and_camera(rig):
    rig.frame(10)
    rig.ask(text="a pool")
    assert rig.latest(NavSatFix, "object/navsat").latitude == 48
    assert rig.latest(NavSatFix, "camera/navsat").latitude == 47


def test_the_overlay_is_published_and_its_failure_costs_no_answer(rig, monkeypatch):
    overlays = []
    rig.node.create_subscription(CompressedImage, "overlay/compressed", overlays.append, 1)
    monkeypatch.setattr(
        agent, "draw_overlay", lambda frame, prompt, *_: frame.image[: int(prompt.text)]
    )
    rig.frame(10)
    rig.ask(text="no number")
    rig.ask(text="16")
    rig.wait(lambda: overlays)
    assert decode_image(overlays[0]).shape == (16, 96, 3)
    assert [fix.status for fix in rig.fixes] == ["telemetry"] * 2


def test_a_stamp_means_that_frame(rig):
    rig.frame(10)
    compressed = jpeg_message(np.full((64, 96, 3), 11, np.uint8), Header())
    rig.frame(11, **{"image": None, "image/compressed": compressed})
    rig.ask(PointStamped(header=Header(stamp=Time(sec=10))), "prompt/click")
    rig.ask(text="a pool")
    assert [frame.image[0, 0, 0] for frame, _ in rig.locator.calls] == [10, 11]
    assert "older than the kept frames" in rig.ask(text="a pool", stamp=Time(sec=3)).reason


def test_missing_inputs_are_named_and_telemetry_is_optional(rig):
    assert "no frame has arrived" in rig.ask(text="a pool").reason
    bare = {"position": None, "attitude": None, "height": None}
    rig.frame(10, camera_info=None, **bare)
    assert "no CameraInfo" in rig.ask(text="a pool").reason
    rig.frame(11, **bare)
    assert rig.ask(text="a pool").reason == "no match"


def test_stale_telemetry_is_unknown(rig):
    rig.frame(10)
    rig.frame(13, position=None)
    assert rig.ask(text="a pool").reason == "no match; stale and so unknown: position"
    assert rig.locator.calls[0][0].telemetry.lat is None


@pytest.mark.parametrize(
    ("replaced", "prompt", "complaint"),
    [
        ({}, {}, "empty"),
        ({}, {"point": [1.0]}, "two numbers"),
        ({}, {"box": [1.0, 2.0]}, "four numbers"),
        ({}, {"point": [500.0, 2.0]}, "outside"),
        ({}, {"point": [math.nan, math.inf]}, "outside"),
        ({}, {"text": "damage"}, "the map is damaged"),
        ({}, {"text": "bug"}, "internal error"),
        ({"image": Image(encoding="rgb8", width=96, height=64, data=b"x")}, None, "truncated"),
        ({"camera_info": CameraInfo()}, None, "not calibrated"),
        ({"camera_info": camera_message(Camera.from_hfov(64, 64, 70), Header())}, None, "aspect"),
        ({"position": navsat_message(Header(), 91, 0)}, None, "lat must lie"),
        ({"attitude": Imu(orientation=Quaternion(w=0.0))}, None, "no rotation"),
    ],
)
def test_bad_input_costs_one_prompt(rig, replaced, prompt, complaint):
    rig.frame(10, **replaced)
    refusal = rig.ask(**({"text": "a pool"} if prompt is None else prompt))
    assert refusal.status == "none"
    assert complaint in refusal.reason
    assert math.isnan(refusal.position.latitude)
    rig.frame(11)
    rig.ask(text="a pool")
    assert [fix.status for fix in rig.fixes] == ["none", "telemetry"]


def test_a_click_that_is_not_a_number_is_refused(rig):
    rig.frame(10)
    assert "outside" in rig.ask(Point(x=math.nan, y=math.inf), "prompt/rqt_click").reason


def test_a_flood_and_a_shutdown_leave_no_prompt_unanswered(rig):
    rig.frame(10)
    rig.locator.gate.clear()
    rig.send("prompt", msg.Prompt(id="0", text="a pool"))
    rig.wait(lambda: rig.locator.calls)
    for number in range(1, 100):
        rig.publishers["prompt"].publish(msg.Prompt(id=str(number), text="a pool"))
    rig.wait(lambda: len(rig.fixes) == 99 - MAX_WAITING)  # while the locator is still at work
    assert all("busy" in fix.reason for fix in rig.fixes)
    threading.Timer(0.2, rig.locator.gate.set).start()
    rig.agent.close()
    rig.wait(lambda: len(rig.fixes) >= 100)
    assert sorted(int(fix.id) for fix in rig.fixes) == list(range(100))
    assert sum("shutting down" in fix.reason for fix in rig.fixes) == MAX_WAITING


def test_a_real_camera_is_never_answered_from_the_generated_map(namespace):
    with closing(Rig(namespace, Settings(simulated=True))) as rig:
        rig.frame(10, TOWN_FRAME_ID)
        assert rig.ask(text="a pool").simulated
        for stamp_s, frame_id in ((11, "eye"), (12, TOWN_FRAME_ID)):
            rig.frame(stamp_s, frame_id)
            assert "another camera" in rig.ask(text="a pool").reason
        assert len(rig.locator.calls) == 1


def test_the_town_camera_is_marked_simulated_on_any_map(rig):
    rig.frame(10, TOWN_FRAME_ID)
    assert rig.ask(text="a pool").simulated
