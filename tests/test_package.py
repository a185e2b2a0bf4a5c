import subprocess
import sys
from importlib.metadata import entry_points, version
from pathlib import Path
from xml.etree import ElementTree

import mopt_ros
from mopt_ros.engines import shipped_models_dir

ROOT = Path(__file__).parents[1]

ONBOARD = """
import importlib, pkgutil, sys
import mopt_ros
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.locator import Locator
from mopt_ros.locate.prompt import Prompt
from mopt_ros.ros.town_map import town_map
from mopt_ros.sim.town import Flight, Renderer, demo_town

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


def test_the_public_names_come_from_their_homes_on_first_use():
    code = "import sys, mopt_ros; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
    assert {name: getattr(mopt_ros, name).__module__ for name in mopt_ros.__all__} == {
        "Fix": "mopt_ros.locate.fix",
        "Frame": "mopt_ros.locate.frame",
        "Locator": "mopt_ros.locate.locator",
        "MoptError": "mopt_ros.errors",
        "Prompt": "mopt_ros.locate.prompt",
        "Telemetry": "mopt_ros.geometry.telemetry",
        "read_photo": "mopt_ros.files.photo",
    }


def test_pip_and_colcon_install_the_same_version_and_command():
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == version("mopt_ros")
    (command,) = entry_points(group="console_scripts", name="mopt")
    assert f"install_program(mopt {command.module} bin)" in (ROOT / "CMakeLists.txt").read_text()
    assert callable(command.load())


def test_the_shipped_weights_are_small():
    sizes = [path.stat().st_size for path in shipped_models_dir().glob("*.safetensors")]
    assert 0 < sum(sizes) < 25e6
