"""The generated town's map, for nodes that are started with `simulated:=true`."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mopt_ros.core.atomic import temporary_folder
from mopt_ros.errors import MapError

TOWN_FRAME_ID = "simulated_town_camera"
"""Marks the town camera's messages, and every answer about them."""


@contextmanager
def town_map() -> Iterator[Path]:
    """The town's GeoTIFF. Drawing it takes a second, so no copy is kept that could go stale."""
    with temporary_folder() as folder:
        path = folder / "generated_town.tif"
        # In a child process, so that onboard processes never load the generator.
        command = [sys.executable, "-m", "mopt_ros.sim.town", str(path)]
        drawn = subprocess.run(command, capture_output=True, text=True, check=False)
        if drawn.returncode:
            cause = drawn.stderr.strip().rpartition("\n")[2]
            raise MapError(f"cannot draw the generated town's map: {cause}")
        yield path
