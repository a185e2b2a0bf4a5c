"""A folder of ONNX graphs, reference outputs and other files, described by a manifest."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.core.digest import file_sha256
from mopt_ros.errors import BundleError

FORMAT = 2
"""Raise it when the layout, or the meaning of any graph's tensors, changes."""

MANIFEST = "manifest.json"
_REMEDY = "make a new one with `mopt export`"


@dataclass(frozen=True)
class TensorSpec:
    """The NumPy type and the static shape of an input or output."""

    dtype: str
    shape: tuple[int, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(self.shape))

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"

    @property
    def size(self) -> int:
        """In bytes."""
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    @classmethod
    def of(cls, array: Array) -> TensorSpec:
        """The description of this array."""
        return cls(array.dtype.name, array.shape)


@dataclass(frozen=True)
class GraphSpec:
    """The signature of one graph: its name, and its input and output tensors."""

    name: str
    inputs: Mapping[str, TensorSpec]
    outputs: Mapping[str, TensorSpec]

    @property
    def onnx_file(self) -> str:
        """The name of the file that ONNX Runtime runs."""
        return self.model_file("int8")

    def model_file(self, precision: str) -> str:
        """The name of the graph's file in `int8`, or for TensorRT in `fp16` or `fp32`."""
        return f"{self.name}.{precision}.onnx"

    @property
    def weights_file(self) -> str:
        """The name of the file with the weights that TensorRT's two precisions share."""
        return f"{self.name}.weights"

    @property
    def reference_file(self) -> str:
        """The name of the file with example inputs and PyTorch's outputs for them."""
        return f"{self.name}.reference.npz"


@dataclass(frozen=True)
class FileSpec:
    """The size and hash of one of the bundle's files, as the manifest records them."""

    size: int
    sha256: str

    @classmethod
    def of(cls, path: Path) -> FileSpec:
        """The description of this file."""
        return cls(path.stat().st_size, file_sha256(path))


@dataclass(frozen=True, eq=False)
class Bundle:
    """An opened folder of exported models. Bundles with the same files have the same `id`."""

    directory: Path
    id: str
    graphs: Mapping[str, GraphSpec]
    files: Mapping[str, FileSpec]

    @classmethod
    def open(cls, directory: Path) -> Bundle:
        """Read the manifest and check every file's size; BundleError if anything is amiss.

        Hashes are checked by `file`, so that a click does not wait for the large text graphs.
        """
        if not (directory / MANIFEST).is_file():
            raise BundleError(f"{directory} is not a model bundle: it has no {MANIFEST}")
        try:
            bundle = cls._parse(directory, (directory / MANIFEST).read_bytes())
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise BundleError(f"cannot read {directory / MANIFEST} ({error}): {_REMEDY}") from error
        for name, spec in bundle.files.items():
            path = directory / name
            if not path.is_file() or path.stat().st_size != spec.size:
                raise BundleError(f"{path} is missing or incomplete: copy it again, or {_REMEDY}")
        return bundle

    def file(self, name: str) -> Path:
        """The path of one of the bundle's files, after checking its hash."""
        if name not in self.files:
            raise BundleError(f"the bundle {self.directory} has no {name}: {_REMEDY}")
        path = self.directory / name
        try:
            found = FileSpec.of(path)
        except OSError as error:
            raise BundleError(f"cannot read {path}: {error.strerror}") from error
        if found != self.files[name]:
            raise BundleError(f"{path} is damaged: copy it again, or {_REMEDY}")
        return path

    def graph(self, name: str) -> GraphSpec:
        """The description of one graph."""
        if name not in self.graphs:
            raise BundleError(f"the bundle {self.directory} has no graph '{name}': {_REMEDY}")
        return self.graphs[name]

    def reference(self, graph: GraphSpec) -> tuple[dict[str, Array], dict[str, Array]]:
        """Example inputs of a graph, and the outputs that PyTorch gave for them."""
        with np.load(self.file(graph.reference_file)) as arrays:
            return (
                {name: arrays[name] for name in graph.inputs},
                {name: arrays[name] for name in graph.outputs},
            )

    @classmethod
    def _parse(cls, directory: Path, text: bytes) -> Bundle:
        manifest = json.loads(text)
        if manifest["format"] != FORMAT:
            raise BundleError(
                f"the bundle {directory} has format {manifest['format']}, but this version "
                f"reads format {FORMAT}: {_REMEDY}"
            )
        graphs = {
            graph["name"]: GraphSpec(
                graph["name"],
                {name: TensorSpec(**spec) for name, spec in dict(graph["inputs"]).items()},
                {name: TensorSpec(**spec) for name, spec in dict(graph["outputs"]).items()},
            )
            for graph in manifest["graphs"]
        }
        files = {name: FileSpec(**spec) for name, spec in dict(manifest["files"]).items()}
        return cls(directory, hashlib.sha256(text).hexdigest()[:16], graphs, files)


def write_manifest(directory: Path, graphs: list[GraphSpec]) -> None:
    """Describe these graphs and all files now in the folder, which makes it a bundle."""
    manifest = {
        "format": FORMAT,
        "graphs": [asdict(graph) for graph in graphs],
        "files": {path.name: asdict(FileSpec.of(path)) for path in sorted(directory.iterdir())},
    }
    (directory / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")
