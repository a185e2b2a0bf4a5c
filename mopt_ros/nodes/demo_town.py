"""The one generated town that the agent, the town camera and the demo agree on."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from mopt_ros.sim import DEMO_SEED, Town, write_map

TOWN_FRAME_ID = "simulated_town_camera"
"""Marks the town camera's messages, and every answer about them."""


def demo_town() -> Town:
    """A town that training never sees."""
    return Town.generate(DEMO_SEED)


@contextmanager
def town_map() -> Iterator[Path]:
    """The town's GeoTIFF. Drawing it takes a second, so no copy is kept that could go stale."""
    with TemporaryDirectory(prefix="mopt-town-") as folder:
        path = Path(folder) / "generated_town.tif"
        write_map(demo_town(), path)
        yield path
