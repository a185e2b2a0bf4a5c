"""`mopt doctor`. It imports each library only to try it, so it runs whatever is missing."""

from __future__ import annotations

import argparse
import importlib
import os
import platform
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from mopt_ros.cli.options import add_model_options
from mopt_ros.errors import MoptError

if TYPE_CHECKING:
    from mopt_ros.engines import Engines

OK, NOTE, WRONG = "ok", "note", "WRONG"
LIBRARIES = {
    "numpy": "numpy", "cv2": "opencv-python-headless", "PIL": "pillow",
    "platformdirs": "platformdirs", "pyproj": "pyproj", "rasterio": "rasterio", "scipy": "scipy",
    "tokenizers": "tokenizers", "tqdm": "tqdm",
}  # fmt: skip
"""The modules that every fix needs, and their names for pip."""
_TEGRA_RELEASE, _BOARD = Path("/etc/nv_tegra_release"), Path("/proc/device-tree/model")
_ROOM_BYTES = 1e9  # for the engines and a map's index


class Diagnosis(NamedTuple):
    """One line of the report. Only WRONG sets the exit status."""

    level: str
    subject: str
    text: str


def add_commands(commands: Any) -> None:
    """Adds the subcommand to argparse's subparsers."""
    summary = "tell what is installed, what will be used and what is wrong"
    command = commands.add_parser("doctor", help=summary, description=summary)
    command.set_defaults(run=_doctor)
    add_model_options(command)


def _doctor(options: argparse.Namespace) -> int:
    checks: dict[str, Callable[[], Iterator[Diagnosis]]] = {
        "machine": _machine,
        "libraries": _libraries,
        "ROS": _ros,
        "geoid": _geoid,
        "cache": _cache,
        "TensorRT": partial(_tensorrt, options.backend),
        "models": partial(_models, options.bundle, options.backend),
    }
    wrong = 0
    for name, check in checks.items():
        for level, subject, text in _guarded(name, check()):
            print(f"{level:<6}{subject:<14}{' '.join(text.split())}", flush=True)
            wrong += level == WRONG
    print(f"\n{wrong} thing{'s' * (wrong > 1)} to mend." if wrong else "\nNothing is wrong.")
    return int(wrong > 0)


def _guarded(subject: str, findings: Iterator[Diagnosis]) -> Iterator[Diagnosis]:
    """A broken installation can raise anything, and the other checks must still run."""
    try:
        yield from findings
    except MoptError as error:
        yield Diagnosis(WRONG, subject, str(error))
    except Exception as error:
        yield Diagnosis(WRONG, subject, f"cannot be checked: {type(error).__name__}: {error}")


def _machine() -> Iterator[Diagnosis]:
    memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    parts = [
        platform.machine(),
        f"{len(os.sched_getaffinity(0))} CPUs",
        f"{memory_gb:.0f} GB",
        f"Python {platform.python_version()}",
    ]
    if _BOARD.is_file():
        parts.insert(0, _BOARD.read_text().rstrip("\0"))
    if _TEGRA_RELEASE.is_file():
        release = re.search(r"R(\d+) .*?REVISION: ([\d.]+)", _TEGRA_RELEASE.read_text())
        parts.append(f"Jetson Linux {'.'.join(release.groups()) if release else ''}")
    yield Diagnosis(OK, "machine", ", ".join(parts))


def _libraries() -> Iterator[Diagnosis]:
    working = []
    for module, name in LIBRARIES.items():
        try:
            working.append(f"{module} {importlib.import_module(module).__version__}")
        except Exception as error:  # one built for another NumPy raises all sorts
            remedy = f"install {name} with `pip install -r deploy/requirements.txt`"
            yield Diagnosis(WRONG, module, f"{error}: {remedy}")
    if working:
        yield Diagnosis(OK, "libraries", ", ".join(working))


def _ros() -> Iterator[Diagnosis]:
    if find_spec("rclpy") is None:
        yield Diagnosis(NOTE, "ROS", "no rclpy, so only `mopt` works: source ROS's setup.bash")
        return
    distro, domain = os.environ.get("ROS_DISTRO", "2"), os.environ.get("ROS_DOMAIN_ID", "0")
    importlib.import_module("rclpy")
    yield Diagnosis(OK, "ROS", f"ROS {distro}, domain {domain}")
    try:
        # Messages import even when their compiled half is missing or was built for another Python.
        importlib.import_module("mopt_ros.msg").ObjectFix.__class__.__import_type_support__()
    except Exception as error:
        remedy = "run `colcon build`, and source its install/setup.bash"
        yield Diagnosis(WRONG, "messages", f"{error}: {remedy}")
    for module, loss in (
        ("launch_ros", "no `ros2 launch`"),
        ("mavros_msgs", "source:=mavros cannot read a gimbal"),
        ("px4_msgs", "no source:=px4"),
    ):
        if find_spec(module) is None:
            yield Diagnosis(NOTE, module, f"not installed, so {loss}")


def _geoid() -> Iterator[Diagnosis]:
    from mopt_ros.sources.geoid import geoid_height_m

    if geoid_height_m(0, 0) is None:
        remedy = "apt install proj-data"
        yield Diagnosis(NOTE, "geoid", f"no EGM96 grid, so GNSS heights go unused: {remedy}")
    else:
        yield Diagnosis(OK, "geoid", "EGM96")


def _cache() -> Iterator[Diagnosis]:
    from mopt_ros.core.cache import cache_dir

    folder = cache_dir()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        remedy = "set XDG_CACHE_HOME to a folder of yours"
        yield Diagnosis(WRONG, "cache", f"cannot write to {folder} ({error.strerror}): {remedy}")
        return
    free = shutil.disk_usage(existing).free
    yield Diagnosis(
        OK if free > _ROOM_BYTES else NOTE, "cache", f"{folder}, {free / 1e9:.1f} GB free"
    )


def _tensorrt(backend: str) -> Iterator[Diagnosis]:
    """A GPU that goes unused is a fault on a Jetson, or where TensorRT has been installed."""
    from mopt_ros.engines.tensorrt_backend import TensorRtBackend

    installed = find_spec("tensorrt") is not None
    if backend == "onnxruntime" or not (installed or _TEGRA_RELEASE.is_file()):
        return
    if not installed:
        raise MoptError(
            "this Python has none, so the GPU goes unused: apt install nvidia-jetpack, and make "
            "any virtual environment with --system-site-packages"
        )
    yield Diagnosis(OK, "TensorRT", TensorRtBackend().summary)


def _models(named: Path | None, backend: str) -> Iterator[Diagnosis]:
    from mopt_ros.engines import Bundle, Engines, default_bundle_dir

    directory = named or default_bundle_dir()
    if named is None and not directory.exists():
        raise MoptError(
            f"there is no bundle at {directory}: run `mopt export`, here or on a workstation with "
            "the same version of this package, and copy the folder that it makes"
        )
    bundle = Bundle.open(directory)
    for name in bundle.files:
        bundle.file(name)
    yield Diagnosis(OK, "bundle", f"{directory}, all files whole")
    if "tokenizer.json" in bundle.files:
        yield from _tokenizer(bundle.directory / "tokenizer.json")
    engines = Engines(bundle, backend)
    yield Diagnosis(OK, "back end", engines.report)
    for name in bundle.graphs:
        yield from _guarded(name, _graph(engines, name))


def _tokenizer(path: Path) -> Iterator[Diagnosis]:
    try:
        importlib.import_module("tokenizers").Tokenizer.from_file(str(path)).encode("a house")
    except Exception as error:
        remedy = "pip install 'tokenizers>=0.15,<1'"
        yield Diagnosis(WRONG, "tokenizers", f"text prompts will fail ({error}): {remedy}")


def _graph(engines: Engines, name: str) -> Iterator[Diagnosis]:
    from mopt_ros.engines.reference import TOLERANCES, find_mismatch

    if not engines.is_built(name):
        raise MoptError("no engine yet, so the agent would start late: run `mopt build-engines`")
    inputs, expected = engines.bundle.reference(engines.bundle.graph(name))
    # A TensorRT engine has passed a stricter check by the time it runs.
    if mismatch := find_mismatch(engines.run(name, **inputs), expected, TOLERANCES["int8"]):
        raise MoptError(f"gives wrong results on this machine: {mismatch}")
    remark = engines.remarks.get(name)
    yield Diagnosis(NOTE if remark else OK, name, remark or "agrees with PyTorch")
