"""The pip build: runs the same CMakeLists.txt as colcon, with the environment as its prefix."""

import os
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import distributions
from pathlib import Path

from setuptools import Command, Distribution, find_packages, setup

AMENT = next(iter(distributions(name="ros-ament-cmake-core")), None)
"""None where PyPI has no ROS wheels. pip then installs all but the messages, which need colcon."""


class RosDistribution(Distribution):
    """A distribution with compiled code, which arrives as data."""

    # Editable builds ask `has_data`, and others `has_data_files`.
    has_ext_modules = has_data_files = has_data = lambda _: True


class InstallRosFiles(Command):
    """Installs CMake's tree as wheel data: lib/ is on the loader's path, and share/ is indexed."""

    user_options = ()

    def initialize_options(self) -> None:
        """Declare the option that setuptools fills in."""
        self.install_dir = None

    def finalize_options(self) -> None:
        """Install where data goes."""
        self.set_undefined_options("install", ("install_data", "install_dir"))

    def run(self) -> None:
        """Build and install the messages, the launch file and the nodes' programs."""
        ros = Path(AMENT.locate_file("../../..")).resolve()
        prefix = Path(self.install_dir).resolve()
        environment = {**os.environ, "AMENT_PREFIX_PATH": str(ros)}
        settings = [
            "-DMOPT_ROS_WHEEL=ON",
            "-DBUILD_TESTING=OFF",
            f"-DCMAKE_PREFIX_PATH={ros}",
            f"-DCMAKE_INSTALL_PREFIX={prefix}",
            f"-DPython3_EXECUTABLE={sys.executable}",
        ]
        jobs = str(len(os.sched_getaffinity(0)))
        with tempfile.TemporaryDirectory() as build:
            for arguments in (
                ["-S", ".", "-B", build, *settings],
                ["--build", build, "--parallel", jobs, "--target", "install"],
            ):
                subprocess.run(["cmake", *arguments], env=environment, check=True)
        for leftover in [*prefix.rglob("*.egg-info"), *prefix.rglob("__pycache__")]:
            shutil.rmtree(leftover)
        site_packages = next(prefix.glob("lib/python*/site-packages"))
        (site_packages / "mopt_ros/__init__.py").unlink()  # rosidl's empty one would hide ours
        if self.get_finalized_command("build_py").editable_mode:
            (site_packages / "mopt_training.pth").write_text(f"{Path('training').resolve()}\n")


WITH_ROS = {
    "distclass": RosDistribution,
    "cmdclass": {"install_data": InstallRosFiles},
    # A plain .pth file: the generated `mopt_ros.msg` would shadow the default import hook.
    "options": {"editable_wheel": {"mode": "compat"}},
}

setup(
    packages=[
        *find_packages(include=["mopt_ros*"]),
        *find_packages("training"),
        "mopt_ros.models",
    ],
    package_dir={"mopt_training": "training/mopt_training", "mopt_ros.models": "models"},
    package_data={"mopt_ros.models": ["*"], "mopt_ros.console": ["web/*"]},
    **(WITH_ROS if AMENT else {}),
)
