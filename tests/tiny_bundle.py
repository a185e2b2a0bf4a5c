"""A bundle of one tiny graph, made with neither torch nor onnx, which an aircraft lacks."""

import shutil
import struct

import numpy as np

from mopt_ros.engines.bundle import Bundle, GraphSpec, TensorSpec, write_manifest
from mopt_ros.engines.reference import TOLERANCES

SHIPPED_GRAPHS = ("descriptor", "text", "mopt", "detector", "ranker")
INPUTS = {
    "image": np.random.default_rng(0).integers(0, 256, (1, 8, 8, 3), dtype=np.uint8),
    "token": np.array([2], np.int32),
}
_TYPES = {"float32": 1, "uint8": 2, "int32": 6}


def write_tiny_bundle(directory, gain=0.01, files=None):
    """`features` is gain * image - token, and `mean` their mean. `files` has texts by name."""
    features = np.float32(gain) * INPUTS["image"] - INPUTS["token"].astype(np.float32)
    outputs = {"features": features, "mean": np.array(features.mean())}
    specs = [{name: TensorSpec.of(one[name]) for name in one} for one in (INPUTS, outputs)]
    graph = GraphSpec("tiny", *specs)
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    for precision in TOLERANCES:
        (directory / graph.model_file(precision)).write_bytes(_model(graph, gain))
    for name, text in {graph.weights_file: "unused", **(files or {})}.items():
        (directory / name).write_text(text)
    np.savez(directory / graph.reference_file, **INPUTS, **outputs)
    write_manifest(directory, [graph])
    return Bundle.open(directory)


def _model(graph, gain):
    """The numbers are those of the fields in onnx.proto."""

    def node(operator, inputs, output, **integers):
        attributes = [_message({1: name, 3: value, 20: 2}) for name, value in integers.items()]
        return _message({1: inputs, 2: output, 4: operator, 5: attributes})

    def declared(tensors):
        for name, spec in tensors.items():
            shape = _message({1: [_message({1: size}) for size in spec.shape]})
            yield _message({1: name, 2: _message({1: _message({1: _TYPES[spec.dtype], 2: shape})})})

    nodes = [
        node("Cast", ["image"], "pixels", to=_TYPES["float32"]),
        node("Cast", ["token"], "offset", to=_TYPES["float32"]),
        node("Mul", ["pixels", "gain"], "scaled"),
        node("Sub", ["scaled", "offset"], "features"),
        node("ReduceMean", ["features"], "mean", keepdims=0),
    ]
    constant = _message({2: _TYPES["float32"], 8: "gain", 9: struct.pack("<f", gain)})
    inputs, outputs = list(declared(graph.inputs)), list(declared(graph.outputs))
    body = _message({1: nodes, 2: graph.name, 5: constant, 11: inputs, 12: outputs})
    return _message({1: 8, 7: body, 8: _message({2: 17})})


def _message(fields):
    """Protocol Buffers' encoding of whole numbers, texts, messages and lists of them."""
    encoded = b""
    for number, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                encoded += _varint(number << 3) + _varint(value)
            else:
                data = value.encode() if isinstance(value, str) else value
                encoded += _varint(number << 3 | 2) + _varint(len(data)) + data
    return encoded


def _varint(value):
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + _varint(value // 128)
