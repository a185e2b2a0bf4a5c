"""An ONNX graph that is easy to rewrite, and whose tensors can be observed on real inputs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import NodeProto, ValueInfoProto, helper, numpy_helper

from mopt_ros.core.arrays import Array
from mopt_ros.engines.onnx_backend import session_options
from mopt_ros.errors import BundleError

OPSET = 17
"""The first with LayerNormalization, which overflows in FP16 when split into primitives."""
RUNTIME_DOMAIN = "com.microsoft"
"""ONNX Runtime's own operators."""


@dataclass(frozen=True, eq=False)
class EditableGraph:
    """An ONNX graph as nodes in topological order, with its initialisers as NumPy arrays."""

    inputs: list[ValueInfoProto]
    outputs: list[ValueInfoProto]
    constants: dict[str, Array]
    nodes: list[NodeProto] = field(default_factory=list)

    @classmethod
    def of(cls, model: onnx.ModelProto) -> EditableGraph:
        """The model's graph."""
        graph = model.graph
        constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        return cls(list(graph.input), list(graph.output), constants, list(graph.node))

    @classmethod
    def folded(cls, path: Path) -> EditableGraph:
        """A traced file after ONNX Runtime's constant folding, which overwrites the file."""
        options = session_options()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(path)
        # These would reshape the layers that our passes and TensorRT look for.
        kept_apart = ["MatMulAddFusion", "TransposeOptimizer", "ReshapeFusion"]
        traced = path.read_bytes()
        try:
            onnxruntime.InferenceSession(traced, options, disabled_optimizers=kept_apart)
        except Exception as error:  # Its errors, such as for a full disk, share no other base.
            raise BundleError(f"ONNX Runtime cannot rewrite {path}: {error}") from error
        return cls.of(onnx.load(path))

    def emptied(self) -> EditableGraph:
        """The start of a rewritten copy: all but the nodes."""
        return replace(self, constants=dict(self.constants), nodes=[])

    def add(self, operator: str, inputs: Iterable[str | Array], output: str, **options: Any) -> str:
        """Appends a node, whose arrays become constants, and returns the name of its output."""
        names = []
        for index, value in enumerate(inputs):
            names.append(value if isinstance(value, str) else f"{output}.{index}")
            if not isinstance(value, str):
                self.constants[names[-1]] = value
        self.nodes.append(helper.make_node(operator, names, [output], output, **options))
        return output

    def add_like(self, node: NodeProto, inputs: Iterable[str], outputs: Iterable[str]) -> None:
        """Appends a copy of a node that works on other tensors."""
        copy = helper.make_node(node.op_type, list(inputs), list(outputs), domain=node.domain)
        copy.name = copy.output[0]
        copy.attribute.extend(node.attribute)
        self.nodes.append(copy)

    def only_readers(self) -> dict[str, NodeProto]:
        """For each tensor that just one node reads and that is no output, that node."""
        readers = defaultdict(list)
        for node in self.nodes:
            for name in node.input:
                readers[name].append(node)
        given = {output.name for output in self.outputs}
        return {name: one for name, (one, *more) in readers.items() if not (more or name in given)}

    def pruned(self) -> EditableGraph:
        """Without whatever the outputs do not depend on."""
        needed, nodes = {output.name for output in self.outputs}, []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        constants = {name: values for name, values in self.constants.items() if name in needed}
        return replace(self, constants=constants, nodes=nodes[::-1])

    def model(self, stored: Mapping[str, onnx.TensorProto] | None = None) -> onnx.ModelProto:
        """The ONNX model. `stored` stands for those constants that lie in another file."""
        domains = {"": OPSET} | {node.domain: 1 for node in self.nodes if node.domain}
        model = helper.make_model(
            helper.make_graph(self.nodes, "graph", self.inputs, self.outputs),
            opset_imports=[helper.make_opsetid(*domain) for domain in domains.items()],
            ir_version=8,  # what old runtimes and TensorRT 10.3 read
        )
        for name, values in self.constants.items():
            tensor = (stored or {}).get(name) or numpy_helper.from_array(np.asarray(values), name)
            model.graph.initializer.append(tensor)
        return model

    def observe(
        self, names: Collection[str], samples: Iterable[Mapping[str, Array]]
    ) -> Iterator[tuple[str, Array]]:
        """Each named tensor's values, for one sample of inputs after the other."""
        watched = replace(self, outputs=[ValueInfoProto(name=name) for name in names]).pruned()
        options = session_options()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(watched.model().SerializeToString(), options)
        used = [value.name for value in session.get_inputs()]
        for sample in samples:
            yield from zip(
                names, session.run(None, {name: sample[name] for name in used}), strict=True
            )
