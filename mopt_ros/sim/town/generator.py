"""Generates a town procedurally from one seed."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from mopt_ros.errors import InputError
from mopt_ros.geometry.local_frame import LocalFrame
from mopt_ros.sim.town.blocks import fill_blocks
from mopt_ros.sim.town.mesh import Mesh
from mopt_ros.sim.town.objects import Patch, TownObject
from mopt_ros.sim.town.palette import Climate
from mopt_ros.sim.town.plan import TownPlan
from mopt_ros.sim.town.streets import lay_streets

DEMO_SEED = 0
"""The demo's town. Training keeps to seeds from 1000 up, so it never sees this one."""

# Far from the middle of its UTM zone, so that confusing grid north with true north shows.
_ORIGIN = LocalFrame(48.3, 11.4)
# A smaller square may hold no block; the ground texture of a larger one takes gigabytes.
_SIZE_RANGE_M = (100, 2000)


@dataclass(frozen=True, eq=False)
class Town:
    """A generated town: its ground paint, its 3D mesh and its objects.

    A square of flat ground at z = 0, centred on the origin of `frame`.

    `objects[i]` has the id i + 1.
    """

    seed: int
    size_m: float
    frame: LocalFrame
    climate: Climate
    objects: tuple[TownObject, ...] = field(repr=False)
    patches: tuple[Patch, ...] = field(repr=False)
    mesh: Mesh = field(repr=False)

    @classmethod
    def generate(cls, seed: int, size_m: float = 480) -> Town:
        """The same seed and size always give the same town."""
        low, high = _SIZE_RANGE_M
        if not low <= size_m <= high:
            raise InputError(f"a town is between {low} and {high} m wide, not {size_m:g}")
        if seed < 0:
            raise InputError(f"a town's seed cannot be negative: {seed}")
        plan = TownPlan(np.random.default_rng(seed), size_m)
        fill_blocks(plan, lay_streets(plan))
        return cls(
            seed, size_m, _ORIGIN, plan.climate,
            tuple(plan.objects), plan.patches(), plan.mesh.build(),
        )  # fmt: skip


def demo_town() -> Town:
    """The town of the demo and of `simulated:=true`, which training never sees."""
    return Town.generate(DEMO_SEED)
