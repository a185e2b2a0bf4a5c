"""The few calls to the CUDA runtime that TensorRT needs around it."""

from __future__ import annotations

import ctypes
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.engines.bundle import TensorSpec
from mopt_ros.errors import EngineError

_DEVICE = 0  # CUDA_VISIBLE_DEVICES chooses among several


@dataclass(frozen=True, eq=False)
class DeviceMemory:
    """Memory on the device, which is freed along with this object."""

    address: int


@dataclass(frozen=True, eq=False)
class CudaGraph:
    """An executable CUDA graph, which is destroyed along with this object."""

    handle: Any


class Gpu:
    """A CUDA device with one stream. `cudart` is NVIDIA's module `cuda.bindings.runtime`."""

    def __init__(self, cudart: Any) -> None:
        self._cudart, self._lock = cudart, threading.Lock()
        self.select()
        found = self._call("cudaGetDeviceProperties", _DEVICE)
        # Every Orin has one name and architecture, so the count of multiprocessors tells which.
        self.name = (
            f"{found.name.decode()} sm{found.major}{found.minor} x{found.multiProcessorCount}"
        )
        # Work on the default stream, such as a build, would else spoil a capture.
        self.stream = int(self._call("cudaStreamCreateWithFlags", cudart.cudaStreamNonBlocking))
        self._release_with(self, cudart.cudaStreamDestroy, self.stream)

    def select(self) -> None:
        """Make this the calling thread's device."""
        self._call("cudaSetDevice", _DEVICE)

    @contextmanager
    def exclusive_stream(self) -> Iterator[None]:
        """The stream, for the calling thread alone."""
        with self._lock:
            self.select()
            yield

    def allocate(self, spec: TensorSpec) -> DeviceMemory:
        """Room for a tensor on the device."""
        memory = DeviceMemory(int(self._call("cudaMalloc", spec.size)))
        self._release_with(memory, self._cudart.cudaFree, memory.address)
        return memory

    def allocate_pinned(self, spec: TensorSpec) -> Array:
        """Zeros in page-locked host memory, which is freed along with the array."""
        address = int(self._call("cudaMallocHost", spec.size))
        memory = (ctypes.c_byte * spec.size).from_address(address)
        self._release_with(memory, self._cudart.cudaFreeHost, address)
        ctypes.memset(address, 0, spec.size)
        return np.frombuffer(memoryview(memory), spec.dtype).reshape(spec.shape)

    def upload(self, host: Array, device: DeviceMemory) -> None:
        """Queue a copy to the device."""
        kind = self._cudart.cudaMemcpyKind.cudaMemcpyHostToDevice
        self._call(
            "cudaMemcpyAsync", device.address, host.ctypes.data, host.nbytes, kind, self.stream
        )

    def download(self, device: DeviceMemory, host: Array) -> None:
        """Queue a copy to the host."""
        kind = self._cudart.cudaMemcpyKind.cudaMemcpyDeviceToHost
        self._call(
            "cudaMemcpyAsync", host.ctypes.data, device.address, host.nbytes, kind, self.stream
        )

    def capture(self, enqueue: Callable[[], None]) -> CudaGraph:
        """Captures what `enqueue` queues as a CUDA graph, without running it."""
        # In the global mode, another thread's allocation would spoil the capture.
        mode = self._cudart.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
        self._call("cudaStreamBeginCapture", self.stream, mode)
        with ExitStack() as cleanup:
            try:
                enqueue()
            finally:
                graph = self._call("cudaStreamEndCapture", self.stream)
                cleanup.callback(self._cudart.cudaGraphDestroy, graph)
            executable = CudaGraph(self._call("cudaGraphInstantiate", graph, 0))
        self._release_with(executable, self._cudart.cudaGraphExecDestroy, executable.handle)
        return executable

    def launch(self, executable: CudaGraph) -> None:
        """Queue a launch of the CUDA graph."""
        self._call("cudaGraphLaunch", executable.handle, self.stream)

    def wait(self) -> None:
        """Block until all queued work is done."""
        self._call("cudaStreamSynchronize", self.stream)

    def _call(self, function: str, *arguments: object) -> Any:
        """The bindings return a status followed by the result, and raise if there is no driver."""
        try:
            status, *results = getattr(self._cudart, function)(*arguments)
        except RuntimeError as error:
            raise EngineError(f"CUDA's {function} failed: {error}") from error
        if status != self._cudart.cudaError_t.cudaSuccess:
            self._cudart.cudaGetLastError()  # clears it, or TensorRT would take it for its own
            raise EngineError(f"CUDA's {function} failed: {status.name}")
        return results[0] if results else None

    @staticmethod
    def _release_with(owner: object, release: Any, handle: Any) -> None:
        # At exit the driver frees everything, and a worker thread may still be using it.
        weakref.finalize(owner, release, handle).atexit = False
