"""Post-training int8 quantisation for a CPU, on ONNX Runtime's own operators."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from onnx import NodeProto, TensorProto, helper

from mopt_ros.core.arrays import Array
from mopt_training.precision.editable_graph import RUNTIME_DOMAIN, EditableGraph

LARGEST_WEIGHT = 64
"""Without VNNI, x86 adds two products in 16 bits, and 2 * 255 * 64 is the most that fits."""
# Clipping the rarest values of the calibration's harsh pictures buys finer steps for the rest.
_COVERED = 0.9


@dataclass(frozen=True, eq=False)
class _Range:
    """The per-channel range of a tensor during calibration."""

    low: Array
    high: Array
    mean: Array
    shape: tuple[int, ...]

    def grid(self) -> tuple[Array, Array]:
        """The step and the zero point of bytes that cover all channels."""
        low, high = min(self.low.min(), 0), max(self.high.max(), 1e-6)
        step = (high - low) / 255
        return np.array(step * _COVERED, np.float32), np.array(round(-low / step), np.uint8)


def quantise_int8(
    graph: EditableGraph, layers: str, samples: Sequence[Mapping[str, Array]]
) -> EditableGraph:
    """Quantises the convolutions and linear layers whose names match the pattern `layers`."""
    chosen = [node for node in graph.nodes if re.search(layers, node.name)]
    linears = [n for n in chosen if n.op_type == "MatMul" and n.input[1] in graph.constants]
    convolutions = [node for node in chosen if node.op_type == "Conv"]
    readers = graph.only_readers()
    channel_axes = {node.input[0]: -1 for node in linears}
    for node in convolutions:
        channel_axes |= dict.fromkeys((node.input[0], _activated(node, readers)), 1)
    ranges = _calibrate(graph, channel_axes, samples) if channel_axes else {}
    graph = _with_convolutions(graph, {node.name for node in convolutions}, ranges)
    graph = _with_linears(graph, {node.name for node in linears}, ranges)
    return _with_fused_attention(_with_half_tables(graph)).pruned()


def _with_half_tables(graph: EditableGraph) -> EditableGraph:
    """Stores embedding tables in float16, as they are most of the text graph's file."""
    new = graph.emptied()
    for node in graph.nodes:
        table = graph.constants.get(node.input[0]) if node.op_type == "Gather" else None
        if table is not None and table.dtype == np.float32:
            inputs = [table.astype(np.float16), node.input[1]]
            rows = new.add("Gather", inputs, f"{node.output[0]}.half", **_options(node))
            new.add("Cast", [rows], node.output[0], to=TensorProto.FLOAT)
        else:
            new.nodes.append(node)
    return new


def _with_fused_attention(graph: EditableGraph) -> EditableGraph:
    """One operator for each `SelfAttention` that has no bias."""
    new, named = graph.emptied(), {node.name: node for node in graph.nodes}
    for node in graph.nodes:
        block, _, last = node.name.partition("/attend/")
        if last == "Reshape_3" and f"{block}/attend/Add" not in named:
            heads = int(graph.constants[named[f"{block}/attend/Reshape"].input[1]][2])
            new.add(
                "MultiHeadAttention", named[f"{block}/Split"].output, node.output[0],
                domain=RUNTIME_DOMAIN, num_heads=heads, scale=1.0,
            )  # fmt: skip
        else:
            new.nodes.append(node)
    return new


def _calibrate(
    graph: EditableGraph, channel_axes: Mapping[str, int], samples: Sequence[Mapping[str, Array]]
) -> dict[str, _Range]:
    found: dict[str, list[Array]] = {name: [] for name in channel_axes}
    shapes = {}
    for name, values in graph.observe(channel_axes, samples):
        shapes[name] = values.shape
        others = tuple(np.delete(np.arange(values.ndim), channel_axes[name]))
        found[name].append(np.stack([values.min(others), values.max(others), values.mean(others)]))
    return {
        name: _Range(
            np.min(seen, axis=0)[0], np.max(seen, axis=0)[1], np.mean(seen, axis=0)[2], shapes[name]
        )
        for name, seen in found.items()
    }


def _rounded(weights: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
    """Integers, and a step for each output channel."""
    steps = np.maximum(np.abs(weights).max(axes, keepdims=True), 1e-9) / LARGEST_WEIGHT
    return np.rint(weights / steps).astype(np.int8), steps.astype(np.float32)


def _options(node: NodeProto) -> dict[str, Any]:
    return {one.name: helper.get_attribute_value(one) for one in node.attribute}


def _activated(node: NodeProto, readers: Mapping[str, NodeProto]) -> str:
    """The node's output, after its ReLU if it has one: bytes from zero up clip by themselves."""
    reader = readers.get(node.output[0])
    return str((reader if reader and reader.op_type == "Relu" else node).output[0])


def _with_convolutions(
    graph: EditableGraph, names: set[str], ranges: Mapping[str, _Range]
) -> EditableGraph:
    """Static quantisation, so that tensors stay bytes from one layer to the next."""
    new, readers = graph.emptied(), graph.only_readers()
    grids = {name: seen.grid() for name, seen in ranges.items()}
    as_bytes: set[str] = set()

    def read(name: str) -> list[str | Array]:
        if name not in as_bytes:
            new.add("QuantizeLinear", [name, *grids[name]], f"{name}.bytes")
            as_bytes.add(name)
        return [f"{name}.bytes", *grids[name]]

    for node in graph.nodes:
        output = node.output[0]
        if output in as_bytes:
            continue
        if node.name in names:
            source, output = node.input[0], _activated(node, readers)
            weights, bias = (graph.constants[name] for name in node.input[1:])
            integers, steps = _rounded(weights, (1, 2, 3))
            bias = bias + (weights - integers * steps).sum(axis=(2, 3)) @ ranges[source].mean
            steps, given = steps.ravel(), read(source)
            if spare := -weights.shape[1] % 4:  # the fast kernels take channels in fours
                integers = np.pad(integers, ((0, 0), (0, spare), (0, 0), (0, 0)))
                pads = np.array([0, 0, 0, 0, 0, spare, 0, 0])
                given[0] = new.add("Pad", [given[0], pads], f"{output}.padded")
            inputs = [
                *given, integers, steps, np.zeros(len(steps), np.int8), *grids[output],
                np.rint(bias / (steps * grids[source][0])).clip(-2**30, 2**30).astype(np.int32),
            ]  # fmt: skip
            new.add("QLinearConv", inputs, f"{output}.bytes", **_options(node))
        elif node.op_type == "Resize" and node.input[0] in as_bytes:
            grids[output] = grids[node.input[0]]
            size = graph.constants[node.input[3]]
            _add_resize(new, read(node.input[0]), ranges[node.input[0]].shape, size[2:], output)
        elif node.op_type == "Add" and output in grids and as_bytes.issuperset(node.input):
            inputs = [*read(node.input[0]), *read(node.input[1]), *grids[output]]
            new.add("QLinearAdd", inputs, f"{output}.bytes", domain=RUNTIME_DOMAIN)
        else:
            new.nodes.append(node)
            continue
        as_bytes.add(output)
        new.add("DequantizeLinear", read(output), output)
    return new


def _add_resize(
    new: EditableGraph, source: list[str | Array], shape: tuple[int, ...], size: Array, output: str
) -> None:
    """Bilinear resizing of bytes as a product down and one across, which is faster than Resize."""
    (count, channels, height, width), grid = shape, source[1:]
    # Convolutions run with channels last, so the runtime drops both transpositions.
    name = new.add("Transpose", source[:1], f"{output}.last", perm=[0, 2, 3, 1])
    for way, rows, side in (
        ("down", (count, height, width * channels), size[0]),
        ("across", (count * size[0], width, channels), size[1]),
    ):
        blend = cv2.resize(np.eye(rows[1]), (rows[1], int(side)))
        shares: list[Array] = [
            np.rint(blend * 128).astype(np.uint8),
            np.array(1 / 128, np.float32),
            np.array(0, np.uint8),
        ]
        name = new.add("Reshape", [name, np.array(rows)], f"{output}.{way}.rows")
        name = new.add("QLinearMatMul", [*shares, name, *grid, *grid], f"{output}.{way}")
    name = new.add("Reshape", [name, np.array([count, *size, channels])], f"{output}.whole")
    new.add("Transpose", [name], f"{output}.bytes", perm=[0, 3, 1, 2])


def _with_linears(
    graph: EditableGraph, names: set[str], ranges: Mapping[str, _Range]
) -> EditableGraph:
    """Dynamic quantisation, after moving a ViT's outlier channels into the weights."""
    new, readers = graph.emptied(), graph.only_readers()
    makers = {node.output[0]: node for node in graph.nodes}
    done = set()
    for node in graph.nodes:
        if node.output[0] in done:
            continue
        if node.name not in names:
            new.nodes.append(node)
            continue
        source, weights = node.input[0], graph.constants[node.input[1]]
        adder = readers[node.output[0]]
        (bias,) = (graph.constants[name] for name in adder.input if name in graph.constants)
        seen, norm = ranges[source], makers[source]
        is_norm = norm.op_type == "LayerNormalization" and source in readers
        centre = (seen.low + seen.high) / 2 if is_norm else np.zeros_like(seen.mean)
        reach, weight = (
            np.maximum(sizes, sizes.max() / 100)
            for sizes in (np.maximum(seen.high - centre, centre - seen.low), np.abs(weights).max(1))
        )
        spread = np.sqrt(reach / weight)
        if is_norm:
            gain, shift = (graph.constants[name] for name in norm.input[1:])
            inputs = [norm.input[0], gain / spread, (shift - centre) / spread]
            source = new.add(norm.op_type, inputs, f"{source}.even", **_options(norm))
        else:
            source = new.add("Mul", [source, 1 / spread], f"{node.output[0]}.even")
        integers, steps = _rounded(weights * spread[:, None], (0,))
        # Right on average, whatever the rounding did to the weights.
        bias = bias + seen.mean @ weights - (seen.mean - centre) / spread @ (integers * steps)
        inputs = [source, integers, steps[0], "", bias.astype(np.float32)]
        done.add(new.add("DynamicQuantizeMatMul", inputs, adder.output[0], domain=RUNTIME_DOMAIN))
    return new
