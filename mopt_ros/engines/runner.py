"""Runs a bundle's graphs by name, on whichever back end is chosen."""

from __future__ import annotations

import logging
import threading
from importlib.util import find_spec
from pathlib import Path

from mopt_ros.arrays import Array
from mopt_ros.engines.backend import Backend, Session
from mopt_ros.engines.bundle import Bundle, GraphSpec, TensorSpec
from mopt_ros.engines.tensorrt_backend import TensorRtBackend
from mopt_ros.errors import EngineError, InputError

BACKENDS = ("auto", "tensorrt", "onnxruntime")

_log = logging.getLogger(__name__)


class Engines:
    """The graphs of one bundle. Each loads on first use, and any thread may run it.

    `auto` means TensorRT where it is installed and has a GPU, and ONNX Runtime elsewhere.
    """

    def __init__(self, bundle: Bundle, backend: str = "auto") -> None:
        self.bundle = bundle
        self._backend = _open_backend(backend)
        self._sessions: dict[str, Session] = {}
        # One lock a graph, so that a slow one does not hold up the others.
        self._locks = {name: threading.Lock() for name in bundle.graphs}

    @property
    def backend(self) -> str:
        """The back end in use: `tensorrt` or `onnxruntime`."""
        return self._backend.name

    def run(self, graph_name: str, /, **inputs: Array) -> dict[str, Array]:
        """A graph's outputs by name. Inputs must have exactly the exported types and shapes."""
        graph = self.bundle.graph(graph_name)
        given = {name: TensorSpec.of(values) for name, values in inputs.items()}
        if given != graph.inputs:
            wanted, got = (
                ", ".join(f"{name}: {spec}" for name, spec in specs.items())
                for specs in (graph.inputs, given)
            )
            raise EngineError(f"the graph '{graph_name}' takes ({wanted}), not ({got})")
        with self._locks[graph_name]:
            return self._session(graph).run(inputs)

    def load_all(self) -> None:
        """Load every graph now, so that no prompt has to wait for one."""
        for name, graph in self.bundle.graphs.items():
            with self._locks[name]:
                self._session(graph)

    def _session(self, graph: GraphSpec) -> Session:
        if graph.name not in self._sessions:
            self._sessions[graph.name] = self._backend.load(self.bundle, graph)
        return self._sessions[graph.name]


def build_engines(bundle: Bundle) -> list[Path]:
    """Build and check whichever TensorRT engines are not cached yet; the paths of all of them."""
    backend = TensorRtBackend()
    for graph in bundle.graphs.values():
        backend.load(bundle, graph)
    return [backend.engine_path(bundle, graph) for graph in bundle.graphs.values()]


def _open_backend(name: str) -> Backend:
    if name not in BACKENDS:
        raise InputError(f"there is no back end '{name}': choose from {', '.join(BACKENDS)}")
    if name == "tensorrt":
        return TensorRtBackend()
    if name == "auto" and find_spec("tensorrt") is not None:
        try:
            return TensorRtBackend()
        except EngineError as error:
            _log.warning("Running on the CPU, although TensorRT is installed: %s", error)
    if find_spec("onnxruntime") is None:
        raise EngineError("running on the CPU needs ONNX Runtime: pip install onnxruntime")
    # Imported late: an aircraft that has TensorRT need not have ONNX Runtime.
    from mopt_ros.engines.onnx_backend import OnnxBackend

    return OnnxBackend()
