"""TensorRT engines: built once, cached, and checked on the device before every use."""

from __future__ import annotations

import logging
import re
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from mopt_ros.core.atomic import exclusive
from mopt_ros.core.cache import cache_dir
from mopt_ros.engines.bundle import Bundle, GraphSpec
from mopt_ros.engines.gpu import Gpu
from mopt_ros.engines.reference import TOLERANCES, find_mismatch
from mopt_ros.engines.tensorrt_build import FALLBACK_ORDER, BuildVariant, build_plan
from mopt_ros.engines.tensorrt_cache import CachedEngine
from mopt_ros.engines.tensorrt_session import TensorRtSession
from mopt_ros.errors import EngineError, InputError

_log = logging.getLogger(__name__)


class _WrongResultsError(EngineError):
    """An engine disagrees with the reference. Unlike a lack of memory, this will recur."""


class TensorRtBackend:
    """The GPU back end: TensorRT on the first GPU; EngineError if either is missing."""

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
        self.summary = f"tensorrt {tensorrt.__version__} on {self._gpu.name} in fp16"

    def engine_path(self, bundle: Bundle, graph: GraphSpec) -> Path:
        """The engine's cache file, by TensorRT version and GPU, since it loads on no other."""
        platform = re.sub(r"[^\w.]+", "-", f"{self._trt.__version__} {self._gpu.name}")
        return cache_dir() / "engines" / bundle.id / platform / f"{graph.name}.engine"

    def is_built(self, bundle: Bundle, graph: GraphSpec) -> bool:
        """Whether the cache has an engine for the graph."""
        return self.engine_path(bundle, graph).exists()

    def load(self, bundle: Bundle, graph: GraphSpec, *, retry: bool = False) -> TensorRtSession:
        """The cached engine if it passes its check; else the fastest new one that does.

        With `retry`, past failures are built again, and a cache that cannot be written is an error.
        """
        self._gpu.select()
        path = self.engine_path(bundle, graph)
        with ExitStack() as stack:
            # So that two processes do not build one engine. A read-only cache needs no lock.
            with suppress(OSError):
                stack.enter_context(exclusive(path))
            session = self._cached(path, bundle, graph, retry)
            session = session or self._built(path, bundle, graph, must_cache=retry)
        if session.remark:
            _log.warning("The TensorRT engine '%s' %s", graph.name, session.remark)
        return session

    def _cached(
        self, path: Path, bundle: Bundle, graph: GraphSpec, retry: bool
    ) -> TensorRtSession | None:
        if not path.exists():
            return None
        try:
            engine = CachedEngine.read(path)
            if retry and engine.faults:
                return None
            if engine.plan:
                return self._checked(engine, bundle, graph)
        except EngineError as error:
            _log.warning("Not using %s: %s", path, error)
            return None
        raise _no_engine(graph, engine.faults)

    def _built(
        self, path: Path, bundle: Bundle, graph: GraphSpec, must_cache: bool
    ) -> TensorRtSession:
        bundle.file(graph.weights_file)  # checks its hash; the parser opens it by itself
        faults: tuple[str, ...] = ()
        all_wrong = True
        for variant in FALLBACK_ORDER:
            _log.warning("Building '%s' in %s; this can take minutes", graph.name, variant)
            try:
                engine = CachedEngine(self._plan(bundle, graph, variant), faults)
                session = self._checked(engine, bundle, graph)
            except EngineError as error:
                faults += (f"{variant}: {error}",)
                all_wrong &= isinstance(error, _WrongResultsError)
            else:
                _cache(engine, path, must_cache)
                return session
        if all_wrong:
            _cache(CachedEngine(b"", faults), path, must_cache)
        raise _no_engine(graph, faults)

    def _plan(self, bundle: Bundle, graph: GraphSpec, variant: BuildVariant) -> bytes:
        return build_plan(
            self._trt, bundle.file(graph.model_file(variant.precision)), variant.fused
        )

    def _checked(self, engine: CachedEngine, bundle: Bundle, graph: GraphSpec) -> TensorRtSession:
        """TensorRT 10.3 is reported to build wrong engines for DINO models without an error."""
        session = TensorRtSession(self._trt, self._gpu, engine.plan, graph)
        inputs, expected = bundle.reference(graph)
        tolerance = TOLERANCES[engine.variant.precision]
        if mismatch := find_mismatch(session.run(inputs), expected, tolerance):
            raise _WrongResultsError(f"wrong results, {mismatch}")
        if engine.faults:
            safer = f"runs in {engine.variant} ({'; '.join(engine.faults)})"
            session.remark = " and ".join(filter(None, (safer, session.remark)))
        return session


def _cache(engine: CachedEngine, path: Path, required: bool) -> None:
    """In flight, a full or read-only disk must not cost the engine that has just been built."""
    try:
        engine.write(path)
    except InputError as error:
        if required:
            raise EngineError(str(error)) from error
        _log.warning("The engine will be built again at the next start: %s", error)


def _no_engine(graph: GraphSpec, faults: tuple[str, ...]) -> EngineError:
    return EngineError(
        f"TensorRT has no right engine for '{graph.name}' ({'; '.join(faults)}); "
        "`mopt build-engines` tries again"
    )
