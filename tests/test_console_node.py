import json
import os
import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import rclpy
from rclpy.node import Node
from test_map_crs import wkt, write

from mopt_ros import msg
from mopt_ros.console.access import TOKEN_VARIABLE
from mopt_ros.core.polling import wait_until
from mopt_ros.ros import REFUSED, qos
from mopt_ros.ros.local_graph import node_process

ROOT = Path(__file__).parents[1]


def refusal(namespace, *parameters, first=""):
    """The one line with which the node stops."""
    code = f"import sys\n{first}\nfrom mopt_ros.nodes.console import main\nsys.exit(main())"
    command = [sys.executable, "-c", code, "--ros-args", "-r", f"__ns:={namespace}"]
    command += [part for each in parameters for part in ("-p", each)]
    environment = os.environ | {TOKEN_VARIABLE: ""}
    ended = subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=120, check=False
    )
    assert ended.returncode == REFUSED
    (line,) = ended.stderr.splitlines()
    return line


def test_without_nicegui_the_node_says_what_to_install(namespace):
    assert "pip install nicegui" in refusal(namespace, first="sys.modules['nicegui'] = None")


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [(["simulated:=true", "host:=0.0.0.0"], "needs a token"), ([], "map:=PATH")],
)
def test_the_node_does_not_start_unguarded_or_without_a_map(namespace, parameters, reason):
    assert reason in refusal(namespace, *parameters)


@pytest.mark.parametrize("has_map", [True, False])
def test_a_port_that_is_taken_is_named(namespace, tmp_path, has_map):
    """It gets that far with no map, and with one whose datum is the agent's to judge."""
    path = write(tmp_path, wkt(2435), 30, 114, form="tif") if has_map else "none"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        line = refusal(namespace, f"map:={path}", f"port:={port}")
    assert f"port {port}: Address already in use" in line


def test_the_node_ends_quietly_while_the_agent_is_still_publishing(namespace, flown, tmp_path):
    log, context = tmp_path / "log", rclpy.Context()
    with ExitStack() as stack:
        rclpy.init(args=[], context=context)
        stack.callback(context.shutdown)
        agent = Node("agent", namespace=namespace, context=context)
        stack.callback(agent.destroy_node)
        state = agent.create_publisher(msg.AgentState, "state", qos.LATEST)
        parameters, file = (f"map:={flown.map_path}", "port:=0"), stack.enter_context(log.open("w"))
        console = stack.enter_context(node_process("console", namespace, *parameters, stderr=file))

        def publish_and_poll():
            state.publish(msg.AgentState())
            return console.poll() is not None

        def is_up():
            return state.get_subscription_count() and log.read_text()

        wait_until("the console", is_up, 120, processes={"the console": console})
        console.terminate()
        wait_until("its end", publish_and_poll, 60)
    (line,) = log.read_text().splitlines()
    assert (console.returncode, "The console is at" in line) == (0, True)


def test_the_foxglove_layout_places_its_panels_and_names_only_the_agents_topics():
    text = (ROOT / "config/foxglove_layout.json").read_text()
    layout = json.loads(text)
    assert set(re.findall(r"\w+!\w+", str(layout["layout"]))) == set(layout["configById"])
    nodes = [path for path in ROOT.glob("mopt_ros/nodes/*.py") if "console" not in path.name]
    source = "".join(path.read_text() for path in nodes)
    topics = set(re.findall(r'"/mopt/(.*?)"', text))
    assert "prompt/click" in topics
    assert [topic for topic in topics if f'"{topic}"' not in source] == []
