import re
import subprocess
import sys
from importlib.metadata import entry_points, version
from pathlib import Path
from xml.etree import ElementTree

from mopt_ros.engines import shipped_models_dir

ROOT = Path(__file__).parents[1]

ONBOARD = """
import importlib, pkgutil, sys
import mopt_ros
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.locator import Locator
from mopt_ros.locate.prompt import Prompt
from mopt_ros.nodes.demo_town import demo_town, town_map
from mopt_ros.sim import Flight, Renderer

for module in pkgutil.walk_packages(mopt_ros.__path__, "mopt_ros."):
    if "rosidl" not in module.name and not module.name.endswith("__main__"):
        importlib.import_module(module.name)
flight = Flight(demo_town())
image = Renderer(flight.town).render(flight.camera, flight.pose(0)).image
frame = Frame(image, flight.camera, flight.telemetry(0))
with town_map() as path:
    locator = Locator.open(path)
    for prompt in Prompt(point=(640, 360)), Prompt(text="the tennis court"):
        fix = locator.locate(frame, prompt)
        assert fix.position is not None, fix
print(*sys.modules)
"""


def test_onboard_code_imports_neither_torch_nor_transformers(bundle):
    printed = subprocess.check_output([sys.executable, "-c", ONBOARD], text=True)
    modules = set(printed.split())
    assert {"mopt_ros.cli", "mopt_ros.nodes.agent", "mopt_ros.engines.gpu"} <= modules
    assert not modules & {"torch", "transformers", "mopt_training", "huggingface_hub"}


def test_only_the_nodes_import_ros():
    ros = re.compile(r"^\s*(from|import) (rclpy|\w+_msgs|mopt_ros\.nodes)\b", re.MULTILINE)
    sources = [*ROOT.glob("mopt_ros/**/*.py"), *ROOT.glob("training/**/*.py")]
    assert {path.parent.name for path in sources if ros.search(path.read_text())} == {"nodes"}


def test_pip_and_colcon_install_the_same_version_and_command():
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == version("mopt_ros")
    (command,) = entry_points(group="console_scripts", name="mopt")
    assert f"install_program(mopt {command.module} bin)" in (ROOT / "CMakeLists.txt").read_text()
    assert callable(command.load())


def test_the_shipped_weights_are_small():
    sizes = [path.stat().st_size for path in shipped_models_dir().glob("*.safetensors")]
    assert 0 < sum(sizes) < 25e6
