"""The agent on a map, or with no arguments on the generated town. `docs/ros.md` has the rest."""

from pathlib import Path

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from mopt_ros.nodes.launch_plan import ARGUMENTS, dds_environment, plan_launch
from mopt_ros.ros import REFUSED


def _on_exit(event: ProcessExited, _: LaunchContext) -> Shutdown | None:
    return Shutdown() if event.returncode == REFUSED else None


def _nodes(context: LaunchContext) -> list[Node]:
    plan = plan_launch(context.launch_configurations)
    return [
        Node(
            package="mopt_ros",
            executable=program,
            namespace=plan.namespace,
            parameters=[
                *plan.files,
                # As text, or YAML would turn a map named 2024 into a number.
                {name: ParameterValue(value, value_type=str) for name, value in values.items()}
                | plan.clock,
            ],
            additional_env=dds_environment(
                Path(__file__).parents[1] / "config", context.environment
            ),
            output="screen",
            respawn=True,
            respawn_delay=1.0,
            on_exit=_on_exit,
        )
        for program, values in plan.programs.items()
    ]


def generate_launch_description() -> LaunchDescription:
    """The nodes come before the defaults, so the plan sees only what the user gave."""
    return LaunchDescription(
        [
            OpaqueFunction(function=_nodes),
            *(
                DeclareLaunchArgument(name, default_value=str(default), description=description)
                for name, (default, description) in ARGUMENTS.items()
            ),
        ]
    )
