"""From an ONNX file to a serialised TensorRT engine."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from mopt_ros.errors import EngineError

# The default is all of the GPU's memory, which on a Jetson is also the CPU's.
_WORKSPACE_BYTES = 1 << 30


@dataclass(frozen=True)
class BuildVariant:
    """The precision and the attention fusion with which an engine is built."""

    precision: str
    fused: bool
    """Whether TensorRT may join the steps of attention into one kernel."""

    def __str__(self) -> str:
        return self.precision + ("" if self.fused else " with unfused attention")


FALLBACK_ORDER = (
    BuildVariant("fp16", fused=True),
    BuildVariant("fp16", fused=False),
    BuildVariant("fp32", fused=False),
)
"""From the fastest to the safest. Fused attention is reported to go wrong in float32 as well."""


@cache
def trt_logger(trt: Any) -> Any:
    """TensorRT keeps the first logger that it is given, so there is one and it lives on."""
    return trt.Logger(trt.Logger.WARNING)


def build_plan(trt: Any, onnx_path: Path, fused: bool = True) -> bytes:
    """Build strongly typed: the file sets each precision. `trt` is the module `tensorrt`."""
    builder = trt.Builder(trt_logger(trt))
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    # The parser owns the weights, so it must live until the build ends.
    parser = trt.OnnxParser(network, trt_logger(trt))
    if not parser.parse_from_file(str(onnx_path)):
        errors = "; ".join(parser.get_error(index).desc() for index in range(parser.num_errors))
        raise EngineError(f"TensorRT cannot parse {onnx_path}: {' '.join(errors.split())}")
    if not fused:
        # No kernel can keep a tensor to itself that the network gives out.
        for layer in map(network.get_layer, range(network.num_layers)):
            if layer.type == trt.LayerType.SOFTMAX and not layer.get_output(0).is_network_output:
                network.mark_output(layer.get_output(0))
    config = builder.create_builder_config()
    # TF32 would round the products of the layers that are meant to be float32 to 10 bits.
    config.clear_flag(trt.BuilderFlag.TF32)
    config.max_aux_streams = 0
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise EngineError(f"TensorRT cannot build {onnx_path}; its log above says why")
    return bytes(plan)
