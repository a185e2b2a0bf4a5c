"""AirSim's ROS 2 wrapper and the agent. `docs/airsim.md` has the rest."""

from pathlib import Path

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from mopt_ros.nodes.launch_plan import dds_environment

_SHARE = Path(__file__).parents[1]


def _wrapper(context: LaunchContext) -> list[Node]:
    parameters = {
        "host_ip": ParameterValue(LaunchConfiguration("airsim_host"), value_type=str),
        "is_vulkan": False,
        "publish_clock": False,
        "update_airsim_img_response_every_n_sec": 0.05,
        "update_airsim_control_every_n_sec": 0.02,
        "update_lidar_every_n_sec": 0.1,
    }
    return [
        Node(
            package="airsim_ros_pkgs",
            executable="airsim_node",
            name="airsim_node",
            parameters=[parameters],
            additional_env=dds_environment(_SHARE / "config", context.environment),
            output="screen",
            on_exit=Shutdown(),
        )
    ]


def generate_launch_description() -> LaunchDescription:
    """Any argument of agent.launch.py may be given too."""
    return LaunchDescription(
        [
            DeclareLaunchArgument("map", description="The simulated world's, from mopt airsim-map"),
            DeclareLaunchArgument(
                "params",
                default_value=str(_SHARE / "config" / "airsim.yaml"),
                description="The agent's parameter file; other arguments win over it",
            ),
            DeclareLaunchArgument(
                "airsim_host", default_value="localhost", description="Where AirSim runs"
            ),
            IncludeLaunchDescription(str(_SHARE / "launch" / "agent.launch.py")),
            OpaqueFunction(function=_wrapper),
        ]
    )
