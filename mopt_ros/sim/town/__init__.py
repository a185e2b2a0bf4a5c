"""A generated 3D town, its map and a camera: for the demo, tests and training."""

from mopt_ros.sim.town.flight import Flight
from mopt_ros.sim.town.generator import DEMO_SEED, Town, demo_town
from mopt_ros.sim.town.objects import TownObject
from mopt_ros.sim.town.renderer import Renderer, Rendering
from mopt_ros.sim.town.satellite import map_image, write_map

__all__ = [
    "DEMO_SEED",
    "Flight",
    "Renderer",
    "Rendering",
    "Town",
    "TownObject",
    "demo_town",
    "map_image",
    "write_map",
]
