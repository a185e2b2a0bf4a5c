"""The model bundle, and one interface that runs it on TensorRT or ONNX Runtime."""

from mopt_ros.engines.bundle import Bundle
from mopt_ros.engines.cache import default_bundle_dir, find_bundle, shipped_models_dir
from mopt_ros.engines.runner import BACKENDS, Engines, build_engines

__all__ = [
    "BACKENDS",
    "Bundle",
    "Engines",
    "build_engines",
    "default_bundle_dir",
    "find_bundle",
    "shipped_models_dir",
]
