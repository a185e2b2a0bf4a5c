"""The town camera node: a drone's picture and faulty telemetry over the generated town."""

from __future__ import annotations

import itertools
import sys
from contextlib import nullcontext

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, CompressedImage, Imu, NavSatFix, TimeReference
from std_msgs.msg import Float64, Header

from mopt_ros.ros.process import run_node
from mopt_ros.ros.sensor_messages import (
    attitude_message,
    camera_message,
    jpeg_message,
    navsat_message,
)
from mopt_ros.ros.town_map import TOWN_FRAME_ID
from mopt_ros.sim.town import Flight, Renderer, demo_town

_RATE_HZ = 2.0  # leaves two cores almost free for the agent


class TownCamera:
    """Publishes rendered frames and noisy telemetry of a flight over the town.

    A slow machine flies the same frames, only later.
    """

    def __init__(self, node: Node) -> None:
        town = demo_town()
        self._flight, self._renderer = Flight(town), Renderer(town)
        rules = ParameterDescriptor(description="Frames a second", dynamic_typing=True)
        period_s = 1 / max(float(node.declare_parameter("rate_hz", _RATE_HZ, rules).value), 0.1)
        self._times_s = itertools.count(0, period_s)
        self._clock = node.get_clock()
        # Not raw: such a frame overruns Fast DDS's shared memory, and other messages with it.
        self._image = node.create_publisher(CompressedImage, "image/compressed", 2)
        self._info = node.create_publisher(CameraInfo, "camera_info", 2)
        self._position = node.create_publisher(NavSatFix, "position", 2)
        self._attitude = node.create_publisher(Imu, "attitude", 2)
        self._height = node.create_publisher(Float64, "height", 2)
        self._flight_time = node.create_publisher(TimeReference, "flight_time", 2)
        node.create_timer(period_s, self._publish_frame)

    def _publish_frame(self) -> None:
        if not self._image.get_subscription_count():
            return  # the flight waits for the agent, or for a viewer
        time_s, camera = next(self._times_s), self._flight.camera
        header = Header(stamp=self._clock.now().to_msg(), frame_id=TOWN_FRAME_ID)
        image = self._renderer.render(camera, self._flight.pose(time_s)).image
        telemetry = self._flight.telemetry(time_s)
        yaw, pitch, roll = telemetry.yaw_deg, telemetry.pitch_deg, telemetry.roll_deg
        # The picture goes last, so that whoever has it also has its telemetry.
        self._info.publish(camera_message(camera, header))
        self._position.publish(navsat_message(header, telemetry.lat, telemetry.lon))
        self._attitude.publish(attitude_message(header, yaw or 0, pitch or 0, roll or 0))
        self._height.publish(Float64(data=telemetry.height_m))
        self._flight_time.publish(
            TimeReference(header=header, time_ref=Time(seconds=time_s).to_msg())
        )
        self._image.publish(jpeg_message(image, header))


def main() -> int:
    """Fly until interrupted."""
    return run_node("town_camera", lambda node: nullcontext(TownCamera(node)))


if __name__ == "__main__":
    sys.exit(main())
