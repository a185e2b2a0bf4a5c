"""The few calls to the CUDA runtime that TensorRT needs around it."""

from __future__ import annotations

import ctypes
import math
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np

from mopt_ros.arrays import Array
from mopt_ros.engines.bundle import TensorSpec
from mopt_ros.errors import EngineError

_DEVICE = 0  # CUDA_VISIBLE_DEVICES chooses among several


@dataclass(frozen=True, eq=False)
class Buffer:
    """A tensor in page-locked host memory, and the address of its twin on the device."""

    host: Array
    device: int


class Gpu:
    """One device and one stream. `cudart` is NVIDIA's module `cuda.bindings.runtime`."""

    def __init__(self, cudart: Any) -> None:
        self._cudart = cudart
        self.select()
        properties = self._call("cudaGetDeviceProperties", _DEVICE)
        self.name = f"{properties.name.decode()} sm{properties.major}{properties.minor}"
        self.stream = int(self._call("cudaStreamCreate"))
        self._release_with(self, cudart.cudaStreamDestroy, self.stream)

    def select(self) -> None:
        """Make this the calling thread's device."""
        self._call("cudaSetDevice", _DEVICE)

    def allocate(self, spec: TensorSpec) -> Buffer:
        """Memory on both sides, which is freed along with the returned object."""
        size = math.prod(spec.shape) * np.dtype(spec.dtype).itemsize
        address = int(self._call("cudaMallocHost", size))
        memory = (ctypes.c_byte * size).from_address(address)
        self._release_with(memory, self._cudart.cudaFreeHost, address)
        host = np.frombuffer(memoryview(memory), spec.dtype).reshape(spec.shape)
        buffer = Buffer(host, int(self._call("cudaMalloc", size)))
        self._release_with(buffer, self._cudart.cudaFree, buffer.device)
        return buffer

    def upload(self, buffer: Buffer) -> None:
        """Queue a copy to the device."""
        kind, host = self._cudart.cudaMemcpyKind.cudaMemcpyHostToDevice, buffer.host
        self._call(
            "cudaMemcpyAsync", buffer.device, host.ctypes.data, host.nbytes, kind, self.stream
        )

    def download(self, buffer: Buffer) -> None:
        """Queue a copy to the host."""
        kind, host = self._cudart.cudaMemcpyKind.cudaMemcpyDeviceToHost, buffer.host
        self._call(
            "cudaMemcpyAsync", host.ctypes.data, buffer.device, host.nbytes, kind, self.stream
        )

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
            raise EngineError(f"CUDA's {function} failed: {status.name}")
        return results[0] if results else None

    @staticmethod
    def _release_with(owner: object, release: Any, handle: int) -> None:
        # At exit the driver frees everything, and a worker thread may still be using it.
        weakref.finalize(owner, release, handle).atexit = False
