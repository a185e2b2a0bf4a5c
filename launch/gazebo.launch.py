"""Gazebo, ros_gz_bridge and the agent, on simulated time. `docs/gazebo.md` has the rest."""

from pathlib import Path

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    OpaqueFunction,
    Shutdown,
)
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from mopt_ros.nodes.launch_plan import dds_environment
from mopt_ros.ros import NAMESPACE
from mopt_ros.sim.gazebo.launching import ARGUMENTS, plan_gazebo

_SHARE = Path(__file__).parents[1]


def _actions(context: LaunchContext) -> list[Action]:
    command, arguments = plan_gazebo(context.launch_configurations)
    return [
        IncludeLaunchDescription(
            str(_SHARE / "launch" / "agent.launch.py"), launch_arguments=arguments.items()
        ),
        Node(
            package="ros_gz_bridge",
            executable="parameter_bridge",
            namespace=LaunchConfiguration("namespace", default=NAMESPACE),
            parameters=[{"config_file": str(_SHARE / "config" / "gazebo_bridge.yaml")}],
            additional_env=dds_environment(_SHARE / "config", context.environment),
            output="screen",
            on_exit=Shutdown(),
        ),
        ExecuteProcess(cmd=command, name="gazebo", output="screen", on_exit=Shutdown()),
    ]


def generate_launch_description() -> LaunchDescription:
    """Any argument of agent.launch.py may be given too."""
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=default, description=description)
                for name, (default, description) in ARGUMENTS.items()
            ),
            OpaqueFunction(function=_actions),
        ]
    )
