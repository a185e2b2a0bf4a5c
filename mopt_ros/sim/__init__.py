"""A generated 3D town, its map and a camera: for the demo, tests and training."""

from mopt_ros.sim.flight import Flight
from mopt_ros.sim.objects import TownObject
from mopt_ros.sim.renderer import Renderer, Rendering
from mopt_ros.sim.satellite import map_image, write_map
from mopt_ros.sim.town import DEMO_SEED, Town

__all__ = [
    "DEMO_SEED",
    "Flight",
    "Renderer",
    "Rendering",
    "Town",
    "TownObject",
    "map_image",
    "write_map",
]
