"""Mixed precision for a GPU: an fp16 and an fp32 model, which share one file of weights."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto

from mopt_ros.core.arrays import Array
from mopt_ros.engines.bundle import GraphSpec
from mopt_training.precision.editable_graph import EditableGraph

HALF_LIMIT = float(np.finfo(np.float16).max) / 16
"""The largest activation that leaves room for sums inside a layer, and for other pictures."""
_SUFFIX = ".half"
_HEAVY = frozenset({"Conv", "MatMul", "Gemm"})
# These stay in 16 bits if all that they read is. Norms, sums, logs and roots never do.
_FOLLOWING = frozenset({
    "Add", "Concat", "Div", "Erf", "Mul", "Relu", "Reshape", "Resize", "Sigmoid", "Softmax",
    "Split", "Transpose",
})  # fmt: skip
_ALIGNMENT = 64


def cast_to_half(graph: EditableGraph, layers: str) -> EditableGraph:
    """Puts the layers whose names match the pattern `layers` into float16, by explicit casts.

    A transformer's residual stream stays in float32, because it enters each block as that.
    """
    new, halves, made = graph.emptied(), set[str](), set[str]()

    def as_half(name: str) -> str:
        if name in graph.constants:
            if graph.constants[name].dtype != np.float32:
                return name
            new.constants[name + _SUFFIX] = graph.constants[name].astype(np.float16)
        elif name not in made:
            new.add("Cast", [name], name + _SUFFIX, to=TensorProto.FLOAT16)
            made.add(name)
        return name + _SUFFIX

    for node in graph.nodes:
        table = node.op_type == "Gather" and node.input[0] in graph.constants
        read = [name for name in node.input if name and name not in graph.constants]
        follows = node.op_type in _FOLLOWING and halves.issuperset(read)
        if not (re.search(layers, node.name) and (node.op_type in _HEAVY or table or follows)):
            new.nodes.append(node)
            continue
        data = 1 if node.op_type in ("Gather", "Resize") else len(node.input)
        inputs = [*map(as_half, node.input[:data]), *node.input[data:]]
        new.add_like(node, inputs, [name + _SUFFIX for name in node.output])
        for name in node.output:
            new.add("Cast", [name + _SUFFIX], name, to=TensorProto.FLOAT)
        halves.update(node.output)
        made.update(node.output)
    return new.pruned()


def half_peak(half: EditableGraph, samples: Iterable[Mapping[str, Array]]) -> tuple[str, float]:
    """The name and peak magnitude of the float16 tensor that grows largest on these inputs."""
    watched, peaks = half.emptied(), []
    for node in half.nodes:
        watched.nodes.append(node)
        for name in (name for name in node.output if name.endswith(_SUFFIX)):
            wide = watched.add("Cast", [name], f"{name}.wide", to=TensorProto.FLOAT)
            size = watched.add("Abs", [wide], f"{name}.size")
            peaks.append(watched.add("ReduceMax", [size], f"{name}.peak", keepdims=0))
    found = watched.observe(peaks, samples) if peaks else ()
    sizes = [
        (name.removesuffix(".peak"), float(np.nan_to_num(size, nan=np.inf))) for name, size in found
    ]
    return max(sizes, key=lambda one: one[1], default=("", 0.0))


def write_gpu_models(
    graph: EditableGraph, half: EditableGraph, spec: GraphSpec, folder: Path
) -> None:
    """Writes both models. The fp32 one casts the other's matrices up, which halves the bundle.

    Convolutions keep their own small kernels: TensorRT has a slower path for computed ones.
    """
    stored, wide = {}, graph.emptied()
    with (folder / spec.weights_file).open("wb") as file:
        for name, values in half.constants.items():
            if name.endswith(_SUFFIX) and values.ndim == 2:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                place = {"location": spec.weights_file, "offset": file.tell()}
                place["length"] = file.write(values.tobytes())
                stored[name] = TensorProto(
                    name=name, dims=values.shape, data_type=TensorProto.FLOAT16,
                    data_location=TensorProto.EXTERNAL,
                    external_data=[{"key": key, "value": str(one)} for key, one in place.items()],
                )  # fmt: skip
                del wide.constants[name.removesuffix(_SUFFIX)]
                wide.constants[name] = values
                wide.add("Cast", [name], name.removesuffix(_SUFFIX), to=TensorProto.FLOAT)
    wide = replace(wide, nodes=wide.nodes + graph.nodes)
    for precision, variant in ("fp16", half), ("fp32", wide):
        onnx.save(variant.model(stored), folder / spec.model_file(precision))
