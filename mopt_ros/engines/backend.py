"""The interfaces that each inference back end implements."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol

from mopt_ros.core.arrays import Array
from mopt_ros.engines.bundle import Bundle, GraphSpec


class Session(Protocol):
    """One loaded graph, which any thread may run."""

    remark: str
    """The fallback that it runs in, and why; empty if there is none."""

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Outputs that the caller owns, for inputs of the right types and shapes."""


class Backend(Protocol):
    """An inference back end, which loads the graphs of a bundle."""

    name: str
    summary: str
    """Its version, device and precision."""

    def is_built(self, bundle: Bundle, graph: GraphSpec, /) -> bool:
        """Whether the graph can be loaded without a build of minutes."""

    def load(self, bundle: Bundle, graph: GraphSpec) -> Session:
        """The graph, ready to run; EngineError if it cannot be trusted."""
