"""Gazebo, ros_gz_bridge and the agent, on simulated time. `docs/gazebo.md` has the rest."""

import json
import subprocess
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
from launch_ros.substitutions import ExecutableInPackage

from mopt_ros.errors import InputError
from mopt_ros.nodes.launch_plan import dds_environment
from mopt_ros.ros import NAMESPACE

_SHARE = Path(__file__).parents[1]


def _actions(context: LaunchContext) -> list[Action]:
    # A child process, as planning needs libraries that `ros2`'s own Python lacks.
    planner = subprocess.run(
        [ExecutableInPackage("plan_gazebo", "mopt_ros").perform(context)],
        input=json.dumps(dict(context.launch_configurations), default=str),
        capture_output=True,
        text=True,
        check=False,
    )
    if planner.returncode:
        raise InputError(planner.stderr.strip())
    command, arguments = json.loads(planner.stdout)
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
            DeclareLaunchArgument(
                "world",
                default_value="",
                description="A folder from 'mopt world'; without it, the generated town",
            ),
            DeclareLaunchArgument(
                "gui", default_value="true", description="Whether Gazebo opens its window"
            ),
            OpaqueFunction(function=_actions),
        ]
    )
