"""ONNX Runtime on the CPU."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnxruntime

from mopt_ros.core.arrays import Array
from mopt_ros.core.cores import core_count
from mopt_ros.engines.bundle import Bundle, GraphSpec
from mopt_ros.errors import EngineError

# For a program that loaded ONNX Runtime before this package could set ORT_DISABLE_TELEMETRY.
onnxruntime.disable_telemetry_events()


def session_options(threads: int | None = None) -> Any:
    """ONNX Runtime's options for a quiet session with that many threads to each run."""
    options = onnxruntime.SessionOptions()
    # Left alone, it starts a thread for each core of the host and pins it there.
    options.intra_op_num_threads = threads or core_count()
    # Each graph has its own threads; spinning ones would starve the graph that runs next.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 3  # errors only
    return options


class OnnxSession:
    """An ONNX Runtime session of one graph. Several threads may run it at once."""

    remark = ""

    def __init__(self, path: Path, threads: int | None = None) -> None:
        try:
            self._session = onnxruntime.InferenceSession(
                str(path), session_options(threads), providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # its errors share no other base
            raise EngineError(f"ONNX Runtime cannot load {path}: {error}") from error
        self._outputs = [output.name for output in self._session.get_outputs()]

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """The graph's outputs by name."""
        return dict(zip(self._outputs, self._session.run(None, dict(inputs)), strict=True))


class OnnxBackend:
    """The CPU back end, which runs the bundle's int8 graphs on ONNX Runtime."""

    name = "onnxruntime"

    def __init__(self, threads: int | None = None) -> None:
        self._threads = threads or core_count()
        self.summary = (
            f"onnxruntime {onnxruntime.__version__} on the CPU in int8, "
            f"{self._threads} thread{'s' * (self._threads > 1)}"
        )

    def is_built(self, _bundle: Bundle, _graph: GraphSpec, /) -> bool:
        """Nothing has to be built."""
        return True

    def load(self, bundle: Bundle, graph: GraphSpec) -> OnnxSession:
        """The graph, ready to run."""
        return OnnxSession(bundle.file(graph.onnx_file), self._threads)
