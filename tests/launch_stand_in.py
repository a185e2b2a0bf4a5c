"""A stand-in for `ros2 launch`, which PyPI lacks: prints what a launch file would start.

Usage: python -I -S launch_stand_in.py FILE ARGUMENTS_AS_JSON
"""

import json
import os
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

context = SimpleNamespace(launch_configurations=json.loads(sys.argv[2]), environment=os.environ)
started = []


def declare(name, default_value=None, description=""):
    return lambda: context.launch_configurations.setdefault(name, default_value)


def include(path, launch_arguments=()):
    def action():
        context.launch_configurations.update(launch_arguments)
        return runpy.run_path(path)["generate_launch_description"]()

    return action


def process(**options):
    return lambda: started.append(options)


def visit(action):
    children = action()
    for child in children if isinstance(children, list) else []:
        visit(child)


MODULES = {
    "launch": {"Action": object, "LaunchContext": object, "LaunchDescription": list},
    "launch.actions": {
        "DeclareLaunchArgument": declare,
        "ExecuteProcess": process,
        "IncludeLaunchDescription": include,
        "OpaqueFunction": lambda function: lambda: function(context),
        "Shutdown": object,
    },
    "launch.events.process": {"ProcessExited": object},
    "launch.substitutions": {
        "LaunchConfiguration": lambda name, default=None: context.launch_configurations.get(
            name, default
        )
    },
    "launch_ros.actions": {"Node": process},
    "launch_ros.parameter_descriptions": {"ParameterValue": lambda value, value_type: value},
    "launch_ros.substitutions": {
        "ExecutableInPackage": lambda name, package: SimpleNamespace(perform=lambda _: f"./{name}")
    },
}

assert not find_spec("numpy"), "this Python sees pip's packages"
sys.path.append(str(Path(__file__).parents[1]))
sys.modules |= {name: SimpleNamespace(**members) for name, members in MODULES.items()}
visit(include(sys.argv[1]))
print(json.dumps(started, default=repr))
