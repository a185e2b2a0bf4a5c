"""What starts for which arguments, and how the real processes start and end."""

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
    config = Path(__file__).parents[1] / "config"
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
