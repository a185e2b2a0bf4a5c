"""Runs a bundle's graphs by name, on whichever back end is chosen."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator
from importlib.util import find_spec

from mopt_ros.core.arrays import Array
from mopt_ros.engines.backend import Backend, Session
from mopt_ros.engines.bundle import Bundle, GraphSpec, TensorSpec
from mopt_ros.engines.tensorrt_backend import TensorRtBackend
from mopt_ros.errors import EngineError, InputError

BACKENDS = ("auto", "tensorrt", "onnxruntime")

_log = logging.getLogger(__name__)


class Engines:
    """Runs the graphs of one bundle by name. Each loads on first use, for any thread.

    `auto` means TensorRT where it is installed and has a GPU, and ONNX Runtime elsewhere and for
    any graph that TensorRT gets wrong. `threads` is how many ONNX Runtime gives to each run.
    """

    def __init__(self, bundle: Bundle, backend: str = "auto", threads: int | None = None) -> None:
        if backend not in BACKENDS:
            raise InputError(f"there is no back end '{backend}': choose from {', '.join(BACKENDS)}")
        if threads is not None and threads < 1:
            raise InputError(f"a graph needs at least 1 thread, not {threads}")
        self.bundle, self._asked, self._threads = bundle, backend, threads
        self._backend, self._why = _open_backend(backend, threads)
        self._sessions: dict[str, Session] = {}
        # One lock a graph, so that loading a slow one does not hold up the others.
        self._loading = {name: threading.Lock() for name in bundle.graphs}

    @property
    def backend(self) -> str:
        """The back end in use: `tensorrt` or `onnxruntime`."""
        return self._backend.name

    @property
    def remarks(self) -> dict[str, str]:
        """For each loaded graph that runs in a safer or slower variant, how and why."""
        return {name: one.remark for name, one in self._sessions.copy().items() if one.remark}

    @property
    def report(self) -> str:
        """One line: the back end in use, why, and the `remarks`."""
        remarks = (f"'{name}' {remark}" for name, remark in self.remarks.items())
        return "; ".join([f"{self._backend.summary}, because {self._why}", *remarks])

    def is_built(self, graph_name: str) -> bool:
        """Whether the graph can be loaded without a build of minutes."""
        return self._backend.is_built(self.bundle, self.bundle.graph(graph_name))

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
        return self._session(graph).run(inputs)

    def load_all(self) -> None:
        """Load every graph now, so that no prompt has to wait for one."""
        for graph in self.bundle.graphs.values():
            self._session(graph)

    def _session(self, graph: GraphSpec) -> Session:
        with self._loading[graph.name]:
            if graph.name not in self._sessions:
                self._sessions[graph.name] = self._load(graph)
            return self._sessions[graph.name]

    def _load(self, graph: GraphSpec) -> Session:
        try:
            return self._backend.load(self.bundle, graph)
        except EngineError as error:
            if (self._asked, self.backend) != ("auto", "tensorrt") or not find_spec("onnxruntime"):
                raise
            session = _cpu_backend(self._threads).load(self.bundle, graph)
            session.remark = f"runs on the CPU: {error}"
            _log.warning("The graph '%s' %s", graph.name, session.remark)
            return session


def build_engines(bundle: Bundle) -> Iterator[str]:
    """Build and check each TensorRT engine whose fastest variant is not cached; yield a line."""
    backend, faults = TensorRtBackend(), []
    for graph in bundle.graphs.values():
        try:
            remark = backend.load(bundle, graph, retry=True).remark
        except EngineError as error:
            faults.append(str(error))
        else:
            yield f"{backend.engine_path(bundle, graph)} {remark or 'runs in fp16'}"
    if faults:
        raise EngineError("; ".join(faults))


def _open_backend(name: str, threads: int | None) -> tuple[Backend, str]:
    """The back end, and why it is that one."""
    if name != "auto":
        backend = TensorRtBackend() if name == "tensorrt" else _cpu_backend(threads)
        return backend, "it was asked for"
    if find_spec("tensorrt") is None:
        return _cpu_backend(threads), "TensorRT is not installed"
    try:
        return TensorRtBackend(), "TensorRT and a GPU are there"
    except EngineError as error:
        _log.warning("Running on the CPU, although TensorRT is installed: %s", error)
        return _cpu_backend(threads), f"TensorRT cannot be used: {error}"


def _cpu_backend(threads: int | None) -> Backend:
    if find_spec("onnxruntime") is None:
        raise EngineError("running on the CPU needs ONNX Runtime: pip install onnxruntime")
    # Imported late: an aircraft that has TensorRT need not have ONNX Runtime.
    from mopt_ros.engines.onnx_backend import OnnxBackend

    return OnnxBackend(threads)
