"""From an ONNX file to a serialised TensorRT engine."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

from mopt_ros.errors import EngineError


@cache
def trt_logger(trt: Any) -> Any:
    """TensorRT keeps the first logger that it is given, so there is one and it lives on."""
    return trt.Logger(trt.Logger.WARNING)


def build_plan(trt: Any, onnx_path: Path) -> bytes:
    """Build strongly typed: the file sets each precision. `trt` is the module `tensorrt`."""
    builder = trt.Builder(trt_logger(trt))
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, trt_logger(trt))
    if not parser.parse_from_file(str(onnx_path)):
        errors = "; ".join(parser.get_error(index).desc() for index in range(parser.num_errors))
        raise EngineError(f"TensorRT cannot parse {onnx_path}: {' '.join(errors.split())}")
    config = builder.create_builder_config()
    # TF32 would round float32 products to 10 bits, and blur the check against the reference.
    config.clear_flag(trt.BuilderFlag.TF32)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise EngineError(f"TensorRT cannot build {onnx_path}; its log above says why")
    return bytes(plan)
