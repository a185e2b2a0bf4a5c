"""The drone's SDF: its sensors, and stock Gazebo systems that fly it along a route.

It hangs on three sliding joints and a turning one. It has no flight dynamics, and needs no
autopilot, plugin or process of ours.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from mopt_ros.errors import InputError
from mopt_ros.sim.gazebo.route import STEP_MS, Route, Stretch

START_S = 1
"""The simulated time at which the drone sets off."""

GRAVITY_M_S2 = 9.8

_MAX_SIDE_PX = 4096
_TELEMETRY_HZ = 1000 // STEP_MS
_JOINTS = {"east": "1 0 0", "north": "0 1 0", "up": "0 0 1", "yaw": "0 0 1"}
# Velocity control alone rounds the corners, and loses no distance. A joint's lag is its load over
# this gain: the carriages are light, so that all four lag alike, by half a second.
_GAIN = 2.0
_BODY_KG, _CARRIAGE_KG = 1.0, 0.01
_ROUTE_TOPIC = "/drone/route"


@dataclass(frozen=True)
class Drone:
    """The simulated drone's camera and compass settings.

    The camera is fixed to the level body and faces forward; a pitch of -90 looks down.

    `compass_error_deg` is added to the heading that the IMU reports.
    """

    pitch_deg: float = -60.0
    hfov_deg: float = 70.0
    width: int = 1280
    height: int = 720
    rate_hz: float = 10.0
    compass_error_deg: float = 0.0

    def __post_init__(self) -> None:
        for name, value, low, high in (
            ("camera's pitch", self.pitch_deg, -90, 0),
            ("field of view", self.hfov_deg, 10, 120),
            ("picture's width", self.width, 64, _MAX_SIDE_PX),
            ("picture's height", self.height, 64, _MAX_SIDE_PX),
            ("frame rate", self.rate_hz, 0.1, _TELEMETRY_HZ),
            ("compass error", self.compass_error_deg, -180, 180),
        ):
            if not low <= value <= high:
                raise InputError(f"the {name} must lie between {low} and {high}: {value:g}")

    def camera_sdf(self, name: str, kind: str = "camera", extra: str = "") -> str:
        """A sensor with the camera's pose and lens. In Gazebo a positive pitch looks down."""
        return f"""
        <sensor name="{name}" type="{kind}">
          <pose degrees="true">0 0 0 0 {-self.pitch_deg} 0</pose>
          <topic>/drone/{name}/image</topic>
          <update_rate>{self.rate_hz}</update_rate>
          <camera>
            <camera_info_topic>/drone/{name}/camera_info</camera_info_topic>
            <horizontal_fov>{math.radians(self.hfov_deg)}</horizontal_fov>
            <image><width>{self.width}</width><height>{self.height}</height></image>
            <clip><near>1</near><far>20000</far></clip>
            {extra}
          </camera>
        </sensor>"""

    def sdf(self, route: Route, sensors: str = "") -> str:
        """The model, at the route's first waypoint. `sensors` are added to its body."""
        east, north, up = route.waypoints[0].position_m
        chain = ["world", "east_carriage", "north_carriage", "up_carriage", "body"]
        carriages = "".join(
            f'\n      <link name="{name}">{_inertial(_CARRIAGE_KG)}</link>' for name in chain[1:-1]
        )
        joints = "".join(
            f"""
      <joint name="{name}" type="{"revolute" if name == "yaw" else "prismatic"}">
        <parent>{parent}</parent><child>{child}</child><axis><xyz>{axis}</xyz></axis>
      </joint>"""
            for (name, axis), parent, child in zip(_JOINTS.items(), chain, chain[1:], strict=False)
        )
        # Only the first bit of the mask: what carries other visibility flags stays out of view.
        camera = self.camera_sdf("camera", extra="<visibility_mask>1</visibility_mask>")
        return f"""
    <model name="drone" canonical_link="body">
      <pose>{east} {north} {up} 0 0 0</pose>{carriages}
      <link name="body">
        <pose degrees="true">0 0 0 0 0 {90 - route.headings_deg()[0]}</pose>
        {_inertial(_BODY_KG)}{_airframe()}{camera}
        <sensor name="navsat" type="navsat">
          <topic>/drone/navsat</topic>
          <update_rate>{_TELEMETRY_HZ}</update_rate>
        </sensor>
        <sensor name="imu" type="imu">
          <pose degrees="true">0 0 0 0 0 {-self.compass_error_deg}</pose>
          <topic>/drone/imu</topic>
          <update_rate>{_TELEMETRY_HZ}</update_rate>
          <!-- Without this, Gazebo measures attitude from the pose at the start. -->
          <imu><orientation_reference_frame>
            <localization>ENU</localization>
          </orientation_reference_frame></imu>
        </sensor>{sensors}
      </link>{joints}{_pilot(route)}
    </model>"""


def _inertial(mass_kg: float) -> str:
    moments = "".join(f"<{axis}>{mass_kg}</{axis}>" for axis in ("ixx", "iyy", "izz"))
    return f"<inertial><mass>{mass_kg}</mass><inertia>{moments}</inertia></inertial>"


def _airframe() -> str:
    """Two crossed arms, nearer than the camera sees."""
    return "".join(
        f"""
        <visual name="arm_{index}">
          <pose degrees="true">0 0 0.1 0 0 {angle_deg}</pose>
          <geometry><box><size>1.2 0.12 0.08</size></box></geometry>
          <material><diffuse>1 0.3 0 1</diffuse></material>
        </visual>"""
        for index, angle_deg in enumerate((45, -45))
    )


def _pilot(route: Route) -> str:
    weight_n = (_BODY_KG + _CARRIAGE_KG) * GRAVITY_M_S2
    gains = "".join(
        f"""
        <joint_name>{name}</joint_name>
        <velocity_p_gain>{_GAIN}</velocity_p_gain>
        <velocity_cmd_offset>{weight_n if name == "up" else 0}</velocity_cmd_offset>"""
        for name in _JOINTS
    )
    lap = _trajectory(route.stretches())
    # The clock starts the first lap, and the end of each lap starts the next.
    triggers = (
        ("Clock", "/clock", _match("sim.sec", START_S) + _match("sim.nsec", 0)),
        ("Float", f"{_ROUTE_TOPIC}_progress", _match("data", 1)),
    )
    return f"""
      <plugin filename="gz-sim-joint-trajectory-controller-system"
              name="gz::sim::systems::JointTrajectoryController">
        <topic>{_ROUTE_TOPIC}</topic>{gains}
      </plugin>""" + "".join(
        f"""
      <plugin filename="gz-sim-triggered-publisher-system"
              name="gz::sim::systems::TriggeredPublisher">
        <input type="gz.msgs.{kind}" topic="{topic}">{matches}</input>
        <output type="gz.msgs.JointTrajectory" topic="{_ROUTE_TOPIC}">{lap}
        </output>
      </plugin>"""
        for kind, topic, matches in triggers
    )


def _match(field: str, value: int) -> str:
    return f'<match field="{field}">{value}</match>'


def _trajectory(stretches: list[Stretch]) -> str:
    """As protobuf text. The controller holds each point's velocity until the point's time."""
    # It gives the first point one step too many, and holds the last for ever: both stand still.
    rest = Stretch(STEP_MS, (0.0,) * len(_JOINTS))
    lines, time_ms = [f"joint_names: {list(_JOINTS)}"], 0
    for stretch in (rest, *stretches, rest):
        time_ms += stretch.duration_ms
        time = f"sec: {time_ms // 1000} nsec: {time_ms % 1000 * 10**6}"
        lines.append(f"points {{velocities: {list(stretch.velocity)} time_from_start {{{time}}}}}")
    return "".join(f"\n          {line}" for line in lines)
