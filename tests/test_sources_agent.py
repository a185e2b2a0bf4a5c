"""The real agent over real DDS, fed as AirSim's wrapper and MAVROS publish."""

from contextlib import closing
from importlib.util import find_spec

import agent_rig
import cv2
import numpy as np
import pytest
from agent_rig import Rig, stamp
from rclpy.qos import qos_profile_sensor_data
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo
from source_messages import airsim_gps, airsim_odometry, at, image, imu, info, navsat
from std_msgs.msg import Float64

from mopt_ros import msg
from mopt_ros.locate.locator import Locator
from mopt_ros.ros.messages import fix_from_message

STAMP_S = 1_700_000_000
SIZE = (640, 360)


def airsim(told, picture, focal, body):
    """Its publishers are reliable."""
    calibration = CameraInfo(
        header=at(STAMP_S, "camera_optical"), width=640, height=360,
        k=[focal, 0.0, 320.0, 0.0, focal, 180.0, 0.0, 0.0, 1.0],
        p=[focal, 0.0, 320.0, 0.0, 0.0, focal, 180.0, 0.0, 0.0, 0.0, 1.0, 0.0],
    )  # fmt: skip
    return 10, {
        "src/drone/global_gps": airsim_gps(STAMP_S, told.lat, told.lon, 122 + told.height_m),
        "src/drone/odom_local_ned": airsim_odometry(STAMP_S, -told.height_m, body.as_quat()),
        "src/drone/camera/Scene/camera_info": calibration,
        "src/drone/camera/Scene": image(STAMP_S, picture[..., ::-1], "bgr8", "camera_optical"),
    }


def mavros(told, picture, focal, body):
    """Its publishers are best-effort, and its covariances are too good."""
    yaw, pitch, roll = body.as_euler("ZYX")
    enu = Rotation.from_euler("ZYX", [np.pi / 2 - yaw, -pitch, roll])
    return qos_profile_sensor_data, {
        "src/global_position/global": navsat(STAMP_S, told.lat, told.lon, 650, sigmas=[0.3] * 3),
        "src/global_position/rel_alt": Float64(data=told.height_m),
        "src/imu/data": imu(STAMP_S, enu.as_quat(), [0.01] * 3),
        "camera_info": info(STAMP_S, focal, *SIZE),
        "image": image(STAMP_S, picture),
    }


@pytest.fixture(scope="module")
def shot(flown):
    return flown.shot(0, -70)


@pytest.fixture
def rig_of(flown, bundle, namespace, monkeypatch):
    monkeypatch.setattr(Locator, "warm_up", lambda _: None)
    # The source brings its own publishers, under other names.
    monkeypatch.setattr(agent_rig, "SENSORS", {})
    monkeypatch.setattr(agent_rig, "PROMPTS", {"prompt": msg.Prompt})
    common = f"map:={flown.map_path}", "map_accuracy_m:=1", f"prefix:={namespace}/src"
    return lambda *more: closing(Rig(namespace, *common, *more))


@pytest.mark.parametrize("source", [airsim, mavros])
def test_telemetry_alone_and_the_match_both_find_the_spot(rig_of, shot, source):
    told = shot.frame.telemetry
    camera, mount = Rotation.from_euler(
        "ZYX", [(told.yaw_deg, told.pitch_deg, told.roll_deg), (30, -60, 0)], degrees=True
    )
    picture = cv2.resize(shot.frame.image, SIZE, interpolation=cv2.INTER_AREA)
    profile, messages = source(told, picture, shot.frame.camera.fx / 2, camera * mount.inv())
    with rig_of(f"source:={source.__name__}", "mount:=30,-60,0") as rig:
        for topic, message in messages.items():
            publisher = rig.publishers[topic] = rig.node.create_publisher(
                type(message), topic, profile
            )
            rig.wait(publisher.get_subscription_count)

        def send_all():
            for topic, message in messages.items():
                rig.send(topic, message)

        # A best-effort subscriber may miss the first messages.
        rig.wait(lambda: rig.states and rig.states[-1].footprint, send_all)
        send_all()
        answer = rig.ask(point=[500.0, 100.0], stamp=stamp(STAMP_S))
    assert (answer.status, answer.reason, answer.simulated) == ("matched", "", source is airsim)
    assert shot.truth_at((1000, 200)).error_m(fix_from_message(answer)) < 3
    assert answer.disagreement_m < 20  # The flight's compass is 7 degrees off.


@pytest.mark.skipif(bool(find_spec("px4_msgs")), reason="px4_msgs is installed")
def test_the_agent_runs_without_px4s_messages_and_says_so(rig_of):
    with rig_of("source:=px4") as rig:
        assert "px4_msgs/msg/VehicleGlobalPosition is not installed" in rig.problem("position")
