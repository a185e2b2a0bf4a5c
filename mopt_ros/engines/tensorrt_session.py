"""Runs one serialised engine through the named-tensor API of TensorRT 10."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.engines.bundle import GraphSpec, TensorSpec
from mopt_ros.engines.gpu import CudaGraph, Gpu
from mopt_ros.engines.tensorrt_build import trt_logger
from mopt_ros.errors import EngineError


class TensorRtSession:
    """An engine with its context and buffers, all allocated once, and a CUDA graph of one run."""

    def __init__(self, trt: Any, gpu: Gpu, plan: bytes, graph: GraphSpec) -> None:
        self._gpu, self._graph, self.remark = gpu, graph, ""
        # The runtime must outlive the engine, and the engine its context.
        self._runtime = trt.Runtime(trt_logger(trt))
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        if self._engine is None:
            raise EngineError(f"TensorRT cannot load the engine of '{graph.name}'")
        tensors, exchanged = _tensors_of(trt, self._engine), {**graph.inputs, **graph.outputs}
        if not exchanged.items() <= tensors.items():
            raise EngineError(f"the engine of '{graph.name}' has other tensors than the bundle")
        self._context = self._engine.create_execution_context()
        if self._context is None:
            raise EngineError(f"TensorRT has too little GPU memory to run '{graph.name}'")
        # An unfused engine also gives out its attention, which never leaves the device.
        self._device = {name: gpu.allocate(spec) for name, spec in tensors.items()}
        self._host = {name: gpu.allocate_pinned(spec) for name, spec in exchanged.items()}
        for name, memory in self._device.items():
            if not self._context.set_tensor_address(name, memory.address):
                raise EngineError(f"TensorRT refuses the buffer for '{name}' of '{graph.name}'")
        self._cuda_graph: CudaGraph | None = None
        with gpu.exclusive_stream():
            # TensorRT finishes its set-up in the first run, which therefore cannot be captured.
            self._enqueue()
            gpu.wait()
            try:
                self._cuda_graph = gpu.capture(self._enqueue)
            except EngineError as error:
                self.remark = f"runs without a CUDA graph ({error})"

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """The graph's outputs by name."""
        with self._gpu.exclusive_stream():
            for name, values in inputs.items():
                np.copyto(self._host[name], values)
            if self._cuda_graph:
                self._gpu.launch(self._cuda_graph)
            else:
                self._enqueue()
            self._gpu.wait()
            return {name: self._host[name].copy() for name in self._graph.outputs}

    def _enqueue(self) -> None:
        for name in self._graph.inputs:
            self._gpu.upload(self._host[name], self._device[name])
        if not self._context.execute_async_v3(self._gpu.stream):
            raise EngineError(f"TensorRT cannot run '{self._graph.name}'; its log above says why")
        for name in self._graph.outputs:
            self._gpu.download(self._device[name], self._host[name])


def _tensors_of(trt: Any, engine: Any) -> dict[str, TensorSpec]:
    names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
    return {
        name: TensorSpec(
            np.dtype(trt.nptype(engine.get_tensor_dtype(name))).name,
            tuple(engine.get_tensor_shape(name)),
        )
        for name in names
    }
