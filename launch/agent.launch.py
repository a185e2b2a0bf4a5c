"""The agent on a map, or with no arguments on the generated town. `docs/ros.md` has the rest."""

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from mopt_ros.nodes.launch_plan import ARGUMENTS, NAMESPACE, plan_launch


def _nodes(context: LaunchContext) -> list[Node]:
    return [
        Node(
            package="mopt_ros",
            executable=program,
            namespace=NAMESPACE,
            # As text, or YAML would turn a map named 2024 into a number.
            parameters=[
                {name: ParameterValue(value, value_type=str) for name, value in values.items()}
            ],
            output="screen",
            on_exit=Shutdown(),
        )
        for program, values in plan_launch(context.launch_configurations).items()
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
