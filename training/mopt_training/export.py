"""Turns PyTorch modules into the bundle that the onboard code runs."""

from __future__ import annotations

import shutil
import sys
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

from mopt_ros.core.arrays import Array
from mopt_ros.core.atomic import exclusive, temporary_folder
from mopt_ros.engines.bundle import MANIFEST, Bundle, GraphSpec, TensorSpec, write_manifest
from mopt_ros.engines.onnx_backend import OnnxSession
from mopt_ros.engines.reference import TOLERANCES, find_mismatch
from mopt_ros.errors import BundleError, MoptError
from mopt_training.precision.editable_graph import OPSET, EditableGraph
from mopt_training.precision.half import HALF_LIMIT, cast_to_half, half_peak, write_gpu_models
from mopt_training.precision.int8 import quantise_int8

_NO_LAYER = "^$"


@dataclass(frozen=True, eq=False)
class Graph:
    """A module to export, with realistic inputs in the order of its `forward` arguments.

    The inputs fix the shapes and become the reference that every engine is held against. The
    module returns one tensor for each name in `outputs`. `int8` and `half` are patterns for the
    names of the layers that run in 8 bits on a CPU and in 16 on a GPU; `samples` are more inputs,
    on which the 8-bit layers are calibrated.
    """

    name: str
    module: nn.Module
    inputs: dict[str, Array]
    outputs: tuple[str, ...]
    int8: str = _NO_LAYER
    half: str = _NO_LAYER
    samples: Sequence[Mapping[str, Array]] = ()


def export(directory: Path, models_dir: Path, *, replace: bool = True) -> Bundle:
    """Join the weights in `models_dir` with the public encoders into a bundle."""
    # Imported late, because that module describes its graphs with this one's `Graph`.
    from mopt_training.graphs import build_graphs, bundle_files
    from mopt_training.networks.pretrained import DINOV2, OWL_VIT, download

    download(DINOV2, OWL_VIT)
    try:
        with temporary_folder() as folder:
            files = bundle_files(folder)
            return write_bundle(build_graphs(models_dir), files, directory, replace=replace)
    except OSError as error:
        raise BundleError(f"cannot export the bundle: {' '.join(str(error).split())}") from error


def write_bundle(
    graphs: Iterable[Graph], files: Mapping[str, Path], directory: Path, *, replace: bool = True
) -> Bundle:
    """Export and check each graph, add `files` under their keys, and move all into place at once.

    Without `replace`, a bundle that is there, or that another process finishes first, is kept.
    """
    directory = directory.resolve()
    with exclusive(directory), temporary_folder(directory.parent) as folder:
        if directory.exists() and any(directory.iterdir()):
            if not replace:
                return Bundle.open(directory)
            _require_only_a_bundle(directory, files)
        print(f"Exporting the model bundle to {directory}", file=sys.stderr)
        new = folder / "new"
        new.mkdir()
        specs = [_write_graph(graph, new) for graph in graphs]
        for name, source in files.items():
            shutil.copyfile(source, new / name)
        write_manifest(new, specs)
        if directory.exists():
            directory.rename(folder / "old")
        new.rename(directory)
        return Bundle.open(directory)


def _require_only_a_bundle(directory: Path, files: Mapping[str, Path]) -> None:
    """Replacing deletes the folder, so a mistyped path must not cost the user's files."""
    foreign = [
        path.name
        for path in directory.iterdir()
        if path.name not in (MANIFEST, *files)
        and not path.name.endswith((".onnx", ".weights", ".reference.npz"))
    ]
    if foreign or not (directory / MANIFEST).exists():
        raise BundleError(f"{directory} holds files of its own: export to a new or empty folder")


def _write_graph(graph: Graph, folder: Path) -> GraphSpec:
    started = time.monotonic()
    if both := graph.inputs.keys() & set(graph.outputs):
        raise BundleError(f"'{graph.name}' has an input and an output named '{both.pop()}'")
    arguments = tuple(torch.from_numpy(values.copy()) for values in graph.inputs.values())
    with torch.no_grad():
        results = graph.module.eval()(*(argument.clone() for argument in arguments))
        tensors = [results] if isinstance(results, torch.Tensor) else results
        expected = {
            name: tensor.detach().numpy()
            for name, tensor in zip(graph.outputs, tensors, strict=True)
        }
        spec = GraphSpec(
            graph.name,
            {name: TensorSpec.of(values) for name, values in graph.inputs.items()},
            {name: TensorSpec.of(values) for name, values in expected.items()},
        )
        _trace(graph, arguments, folder / spec.onnx_file)
    _write_precisions(graph, spec, folder)
    for precision in TOLERANCES:
        found = OnnxSession(folder / spec.model_file(precision)).run(graph.inputs)
        if mismatch := find_mismatch(found, expected, TOLERANCES[precision]):
            raise BundleError(f"'{graph.name}' in {precision} disagrees with PyTorch: {mismatch}")
    np.savez(folder / spec.reference_file, **graph.inputs, **expected)  # type: ignore[arg-type]
    size = sum(path.stat().st_size for path in folder.glob(f"{graph.name}.*"))
    print(
        f"  {graph.name}: {size / 1e6:.0f} MB, agrees with PyTorch "
        f"({time.monotonic() - started:.0f} s)",
        file=sys.stderr,
    )
    return spec


def _write_precisions(graph: Graph, spec: GraphSpec, folder: Path) -> None:
    """Replaces the traced file with one for each shipped precision."""
    editable = EditableGraph.folded(folder / spec.onnx_file)
    _require_tensorrt_inputs(graph, editable)
    half = cast_to_half(editable, graph.half)
    name, peak = half_peak(half, [graph.inputs])
    if not peak < HALF_LIMIT:
        raise BundleError(f"'{graph.name}' reaches {peak:.0f} in {name}: too much for 16 bits")
    write_gpu_models(editable, half, spec, folder)
    quantised = quantise_int8(editable, graph.int8, graph.samples or [graph.inputs])
    onnx.save(quantised.model(), folder / spec.onnx_file)


def _trace(graph: Graph, arguments: tuple[torch.Tensor, ...], path: Path) -> None:
    """The tracing exporter writes opset 17 itself; the newer one starts at 18 and is slower."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings(
            "ignore", "Constant folding"
        )  # `EditableGraph.folded` does the rest
        # These warn that shapes become constants, which is the aim.
        warnings.simplefilter("ignore", torch.jit.TracerWarning)  # type: ignore[attr-defined]
        torch.onnx.export(
            graph.module,
            arguments,
            str(path),
            input_names=list(graph.inputs),
            output_names=list(graph.outputs),
            opset_version=OPSET,
            dynamo=False,
        )


def _require_tensorrt_inputs(graph: Graph, editable: EditableGraph) -> None:
    """Refuse what ONNX Runtime would accept, but what would then fail on the aircraft."""
    if unused := graph.inputs.keys() - {value.name for value in editable.inputs}:
        raise BundleError(f"'{graph.name}' does not use its input '{unused.pop()}'")
    as_bytes = {name for name, values in graph.inputs.items() if values.dtype == np.uint8}
    floats = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16)
    for node in editable.nodes:
        to_float = node.op_type == "Cast" and onnx.helper.get_node_attr_value(node, "to") in floats
        if not to_float and (used := as_bytes.intersection(node.input)):
            raise BundleError(
                f"'{graph.name}' applies {node.op_type} to the uint8 input '{used.pop()}', which "
                "TensorRT can only cast to float: call .float() first"
            )


if __name__ == "__main__":
    try:
        export(Path(sys.argv[1]), Path(sys.argv[2]), replace=False)
    except MoptError as failure:
        sys.exit(str(failure))
    except KeyboardInterrupt:
        sys.exit(130)
