"""Runs one serialised engine through the named-tensor API of TensorRT 10."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from mopt_ros.arrays import Array
from mopt_ros.engines.bundle import GraphSpec, TensorSpec
from mopt_ros.engines.gpu import Gpu
from mopt_ros.engines.tensorrt_build import trt_logger
from mopt_ros.errors import EngineError


class TensorRtSession:
    """An engine with its context and buffers, all allocated once."""

    def __init__(self, trt: Any, gpu: Gpu, plan: bytes, graph: GraphSpec) -> None:
        self._gpu, self._graph = gpu, graph
        # The runtime must outlive the engine, and the engine its context.
        self._runtime = trt.Runtime(trt_logger(trt))
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        if self._engine is None:
            raise EngineError(f"TensorRT cannot load the engine of '{graph.name}'")
        tensors = {**graph.inputs, **graph.outputs}
        # Buffers are sized by the manifest, so an engine that disagrees would overrun them.
        if _tensors_of(trt, self._engine) != tensors:
            raise EngineError(f"the engine of '{graph.name}' has other tensors than the bundle")
        self._context = self._engine.create_execution_context()
        if self._context is None:
            raise EngineError(f"TensorRT has too little GPU memory to run '{graph.name}'")
        self._buffers = {name: gpu.allocate(spec) for name, spec in tensors.items()}
        for name, buffer in self._buffers.items():
            if not self._context.set_tensor_address(name, buffer.device):
                raise EngineError(f"TensorRT refuses the buffer for '{name}' of '{graph.name}'")

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """The graph's outputs by name."""
        self._gpu.select()
        for name, values in inputs.items():
            np.copyto(self._buffers[name].host, values)
            self._gpu.upload(self._buffers[name])
        if not self._context.execute_async_v3(self._gpu.stream):
            raise EngineError(f"TensorRT cannot run '{self._graph.name}'; its log above says why")
        for name in self._graph.outputs:
            self._gpu.download(self._buffers[name])
        self._gpu.wait()
        return {name: self._buffers[name].host.copy() for name in self._graph.outputs}


def _tensors_of(trt: Any, engine: Any) -> dict[str, TensorSpec]:
    names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
    return {
        name: TensorSpec(
            np.dtype(trt.nptype(engine.get_tensor_dtype(name))).name,
            tuple(engine.get_tensor_shape(name)),
        )
        for name in names
    }
