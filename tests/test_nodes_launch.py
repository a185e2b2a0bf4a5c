"""What starts for which arguments, and how the real processes start and end."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from std_msgs.msg import Header

from mopt_ros.errors import InputError
from mopt_ros.locate.fix import Fix, Position, Status
from mopt_ros.locate.prompt import Prompt
from mopt_ros.nodes.launch_plan import dds_environment, plan_launch
from mopt_ros.ros import REFUSED
from mopt_ros.ros.local_graph import node_process
from mopt_ros.ros.messages import fix_message
from mopt_ros.sim.town import demo
from mopt_ros.sim.town.demo_prompts import DemoPrompt
from mopt_ros.track import State, Update

ROOT = Path(__file__).parents[1]


def program(folder, name, module):
    """One of the programs that CMake installs."""
    text = (ROOT / "cmake/program.py.in").read_text()
    (folder / name).write_text(text.replace("@name@", name).replace("@module@", module))
    (folder / name).chmod(0o755)
    return folder / name


def launch(tmp_path, name, arguments, **environment):
    """Runs a launch file as apt's `ros2` does: in a Python without pip's packages."""
    program(tmp_path, "plan_gazebo", "mopt_ros.sim.gazebo.launching")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    inherited = {name: value for name, value in os.environ.items() if name != "ROS_LOCALHOST_ONLY"}
    script = ROOT / "tests/launch_stand_in.py"
    return subprocess.run(
        [sys.executable, "-I", "-S", script, ROOT / "launch" / name, json.dumps(arguments)],
        env=inherited | {"PATH": path, "XDG_CACHE_HOME": str(tmp_path)} | environment,
        cwd=tmp_path, capture_output=True, text=True, check=False,
    )  # fmt: skip


@pytest.mark.parametrize("localhost_only", ["0", "1"])
@pytest.mark.parametrize(
    ("name", "arguments", "programs"),
    [
        ("agent.launch.py", {}, ["agent", "town_camera"]),
        ("agent.launch.py", {"map": "a.tif", "console": "true"}, ["agent", "console"]),
        ("airsim.launch.py", {"map": "a.tif"}, ["agent", "airsim_node"]),
    ],
)
def test_launch_files_need_no_pip_package(tmp_path, name, arguments, programs, localhost_only):
    result = launch(tmp_path, name, arguments, ROS_LOCALHOST_ONLY=localhost_only)
    assert result.returncode == 0, result.stderr
    nodes = json.loads(result.stdout)
    assert [node["executable"] for node in nodes] == programs
    assert all(bool(node["additional_env"]) == (localhost_only == "0") for node in nodes)


def test_the_gazebo_launch_has_a_child_process_write_the_world(tmp_path):
    result = launch(tmp_path, "gazebo.launch.py", {"gui": "false"})
    assert result.returncode == 0, result.stderr
    agent, bridge, gazebo = json.loads(result.stdout)
    assert Path(agent["parameters"][0]["map"]).is_file()
    assert bridge["executable"] == "parameter_bridge"
    assert "-s" in gazebo["cmd"]
    assert Path(gazebo["cmd"][-1]).is_relative_to(tmp_path)
    refusal = launch(tmp_path, "gazebo.launch.py", {"gui": "no"}).stderr.splitlines()[-1]
    assert refusal.endswith("InputError: gui:= is true or false, not 'no'")


def test_a_program_in_a_python_without_the_libraries_says_so_in_one_line(tmp_path):
    command = [sys.executable, "-S", program(tmp_path, "agent", "mopt_ros.nodes.agent")]
    result = subprocess.run(
        command, env={"PYTHONPATH": str(ROOT)}, capture_output=True, text=True, check=False
    )
    (line,) = result.stderr.splitlines()
    assert result.returncode == REFUSED
    assert "activate the environment" in line


@pytest.mark.parametrize("package", ["mopt_ros.nodes", "mopt_ros.sim"])
def test_nodes_limit_blas_before_numpy_loads(package):
    code = f"import os, sys, {package}; print(os.environ['OPENBLAS_NUM_THREADS'], *sys.modules)"
    threads, *modules = subprocess.check_output([sys.executable, "-c", code], env={}).split()
    assert threads == b"1"
    assert b"numpy" not in modules


def test_messages_check_their_fields_as_on_humble():
    with pytest.raises(AssertionError, match="frame_id"):
        Header(frame_id=1)


def test_no_arguments_start_the_town():
    assert plan_launch({}).programs == {"agent": {"simulated": "true"}, "town_camera": {}}
    assert plan_launch({"bundle": "b"}).programs["agent"] == {"bundle": "b", "simulated": "true"}


def test_a_map_starts_the_agent_alone():
    given = {"map": "a.tif", "dem": "b.tif", "map_accuracy_m": "3", "source": "px4"}
    plan = plan_launch({**given, "of_an_including_file": "x", "use_sim_time": "True"})
    assert (plan.programs, plan.clock) == ({"agent": given}, {"use_sim_time": True})


def test_the_console_gets_the_agents_map():
    given = {"map": "a.tif", "console": "true", "console_port": "9000", "namespace": "/two"}
    plan = plan_launch(given)
    assert (plan.programs["console"], plan.namespace) == ({"map": "a.tif", "port": "9000"}, "/two")
    assert plan_launch({"console": "true"}).programs["console"] == {"simulated": "true"}


def test_a_parameter_file_may_name_the_map(tmp_path):
    (tmp_path / "drone.yaml").touch()
    plan = plan_launch({"params": str(tmp_path / "drone.yaml")})
    assert (plan.programs, plan.files) == ({"agent": {}}, [str(tmp_path / "drone.yaml")])


def test_the_dds_profile_yields_to_the_users_own_and_to_confinement():
    config = ROOT / "config"
    assert Path(dds_environment(config, {})["FASTRTPS_DEFAULT_PROFILES_FILE"]).is_file()
    assert not dds_environment(config, {"FASTRTPS_DEFAULT_PROFILES_FILE": "mine.xml"})
    assert not dds_environment(config, {"ROS_LOCALHOST_ONLY": "1"})


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"dem": "b.tif"}, "dem:= is given but no map"),
        ({"source": "mavros"}, "source:= is given but no map"),
        ({"source": "ros"}, "no map"),
        ({"mpa": "a.tif"}, "mpa:= is given but no map"),
        ({"map": ""}, "no map"),
        ({"map": "a.tif", "source": "dji"}, "no telemetry source 'dji'"),
        ({"map": "a.tif", "map_accuracy": "3"}, "Did you mean map_accuracy_m"),
        ({"map": "a.tif", "max_objects": "0"}, "between 1 and 1000"),
        ({"params": "absent.yaml"}, "absent.yaml does not exist"),
        ({"map": "a.tif", "map_accuracy_m": "good"}, "map_accuracy_m must be a number"),
    ],
)
def test_the_town_never_stands_in_for_a_map(given, complaint):
    with pytest.raises(InputError, match=complaint):
        plan_launch(given)


@pytest.mark.parametrize(
    ("parameters", "complaint"),
    [
        ((), "no map"),
        (("map:=absent.tif", "map_accuracy_m:=3"), "absent.tif"),
        (("map:=absent.tif", "simulated:=true"), "its own map"),
    ],
)
def test_an_agent_that_cannot_start_says_why_in_one_line(
    tmp_path, namespace, parameters, complaint
):
    log = tmp_path / "log"
    with log.open("w") as file, node_process("agent", namespace, *parameters, stderr=file) as agent:
        assert agent.wait(60) == REFUSED
    (line,) = log.read_text().splitlines()
    assert complaint in line


@pytest.mark.parametrize(
    ("module", "arguments", "environment", "complaint"),
    [
        ("nodes.agent", "--params-file no_value.yaml", {}, "No value at line 3"),
        ("nodes.agent", "--params-file empty_list.yaml", {}, "log_dir has no value"),
        ("nodes.agent", "--params-file absent.yaml", {}, "absent.yaml"),
        ("nodes.agent", "-p use_sim_time:=3", {}, "use_sim_time"),
        ("nodes.agent", "", {"ROS_LOG_DIR": "/dev/null/log"}, "/dev/null/log"),
        ("nodes.agent", "", {"ROS_DOMAIN_ID": "233"}, "at most 232"),
        ("nodes.console", "--no-such-flag", {}, "--no-such-flag"),
        ("sim.town.camera_node", "-r __ns:=1", {}, "__ns:=1"),
        ("sim.town.camera_node", "-p rate_hz:=fast", {}, "fast"),
    ],
)
def test_what_ros_refuses_is_one_line_too(tmp_path, module, arguments, environment, complaint):
    for name, value in ("no_value", ""), ("empty_list", "[]"):
        (tmp_path / f"{name}.yaml").write_text(f"/**:\n  ros__parameters:\n    log_dir: {value}\n")
    result = subprocess.run(
        [sys.executable, "-m", f"mopt_ros.{module}", "--ros-args", *arguments.split()],
        env=os.environ | environment, cwd=tmp_path, capture_output=True, text=True, check=False,
        timeout=120,
    )  # fmt: skip
    (line,) = result.stderr.splitlines()
    assert result.returncode == REFUSED
    assert complaint in line


def test_a_double_ctrl_c_ends_the_agent_quietly(tmp_path, namespace, bundle):
    log = tmp_path / "log"
    with (
        log.open("w") as file,
        node_process("agent", namespace, "simulated:=true", stderr=file) as agent,
    ):
        while agent.poll() is None and not log.read_text():
            time.sleep(0.1)
        for _ in range(2):
            agent.send_signal(signal.SIGINT)
            time.sleep(0.02)
        assert agent.wait(10) == 0
    (line,) = log.read_text().splitlines()
    assert "Ready" in line


@pytest.mark.parametrize(
    ("status", "north_m", "radius_m", "right"),
    [
        (Status.MATCHED, 2, 10, True),
        (Status.MATCHED, 6, 10, False),
        (Status.MATCHED, 2, 1, False),
        (Status.TELEMETRY, 2, 10, False),
    ],
)
def test_the_demo_accepts_only_a_close_match(status, north_m, radius_m, right):
    fix = Fix(status, position=Position(48 + north_m / 111_200, 11, radius_m, (1, 0, 1)))
    question = DemoPrompt("click", "a car", Prompt(), 48, 11)
    verdict, row = demo.judge(
        question, fix_message(Update("click", State.FIRST, fix), Header(), simulated=True)
    )
    assert verdict == right
    assert f"error  {north_m}.0 m" in row


def test_the_demo_gets_every_fix_right(tmp_path, bundle):
    command = [sys.executable, "-m", "mopt_ros.sim.town.demo", tmp_path / "demo.jpg"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count(" ok") == 3
    assert "Traceback" not in result.stderr
    assert (tmp_path / "demo.jpg").stat().st_size > 10_000
