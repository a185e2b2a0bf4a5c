"""TensorRT engines: built once, cached, and checked on the device before every use."""

from __future__ import annotations

import logging
import re
from pathlib import Path
from typing import Any

from mopt_ros.engines.bundle import Bundle, GraphSpec
from mopt_ros.engines.cache import cache_dir
from mopt_ros.engines.gpu import Gpu
from mopt_ros.engines.reference import find_mismatch
from mopt_ros.engines.staging import staging
from mopt_ros.engines.tensorrt_build import build_plan
from mopt_ros.engines.tensorrt_session import TensorRtSession
from mopt_ros.errors import EngineError

# Room for float32 sums in another order; a wrongly fused layer is off by about 1.
_TOLERANCE = 0.01

_log = logging.getLogger(__name__)


class TensorRtBackend:
    """TensorRT on the first GPU; EngineError if either is missing."""

    name = "tensorrt"

    def __init__(self) -> None:
        try:
            import tensorrt
            from cuda.bindings import runtime
        except ImportError as error:
            raise EngineError(
                f"the TensorRT back end needs tensorrt, and cuda-python 12.6.1 or later: {error}"
            ) from error
        if int(tensorrt.__version__.partition(".")[0]) < 10:
            raise EngineError(f"TensorRT {tensorrt.__version__} is too old: 10.3 is the minimum")
        self._trt: Any = tensorrt
        self._gpu = Gpu(runtime)

    def engine_path(self, bundle: Bundle, graph: GraphSpec) -> Path:
        """An engine loads only on the TensorRT version and the GPU that built it."""
        platform = re.sub(r"[^\w.]+", "-", f"{self._trt.__version__} {self._gpu.name}")
        return cache_dir() / "engines" / bundle.id / platform / f"{graph.name}.engine"

    def load(self, bundle: Bundle, graph: GraphSpec) -> TensorRtSession:
        """The cached engine if it passes its check; else a new one, which must pass too."""
        self._gpu.select()
        path = self.engine_path(bundle, graph)
        try:
            with staging(path) as folder:
                if path.exists():
                    try:
                        return self._checked(path.read_bytes(), bundle, graph)
                    except EngineError as error:
                        _log.warning("Not using %s: %s", path, error)
                _log.warning("Building the TensorRT engine '%s'; this can take minutes", graph.name)
                plan = build_plan(self._trt, bundle.file(graph.onnx_file))
                session = self._checked(plan, bundle, graph)
                (folder / path.name).write_bytes(plan)
                (folder / path.name).replace(path)
                return session
        except OSError as error:
            raise EngineError(f"cannot keep the engine {path}: {error.strerror}") from error

    def _checked(self, plan: bytes, bundle: Bundle, graph: GraphSpec) -> TensorRtSession:
        """TensorRT 10.3 is reported to build wrong engines for DINO models without an error."""
        session = TensorRtSession(self._trt, self._gpu, plan, graph)
        inputs, expected = bundle.reference(graph)
        if mismatch := find_mismatch(session.run(inputs), expected, _TOLERANCE):
            raise EngineError(
                f"the TensorRT engine of '{graph.name}' gives wrong results ({mismatch}); "
                "the back end onnxruntime runs without it"
            )
        return session
