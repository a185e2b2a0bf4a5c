"""Accuracy on the evaluation flights with the networks in half precision, as on a GPU."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.field import (
    CAMPUS,
    DEFAULT_FOLDER,
    MAP_ACCURACY_M,
    TOWN,
    Method,
    open_maps,
    print_row,
    run,
)
from benchmarks.objects import objects
from mopt_ros.core.arrays import Array
from mopt_ros.engines import Engines, find_bundle, shipped_models_dir
from mopt_ros.locate.locator import Locator
from mopt_ros.replay.scoring import score
from mopt_training.graphs import build_graphs

_PRODUCTS = ("addmm", "bmm", "convolution", "mm")
_MIXES = (("box",), ("point",), ("text",))


class _TensorCores(TorchDispatchMode):
    """Sums float16 products in float32, which a CPU does ten times faster, and notes their peak."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.peak = 0.0

    def __torch_dispatch__(
        self, function: Any, types: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        options = options or {}
        if function.overloadpacket.__name__ not in _PRODUCTS or arguments[0].dtype != torch.half:
            return function(*arguments, **options)
        wide = (one.float() if isinstance(one, Tensor) else one for one in arguments)
        with torch.autocast("cpu", enabled=False):
            result = function(*wide, **options)
        self.peak = max(self.peak, float(result.abs().max()))
        return result.half()


class HalfEngines(Engines):
    """PyTorch under float16 autocast, which halves every layer that TensorRT does, and more."""

    def __init__(self) -> None:
        super().__init__(find_bundle(), "onnxruntime")
        self.graphs = {graph.name: graph for graph in build_graphs(shipped_models_dir())}
        self.peaks = dict.fromkeys(self.graphs, 0.0)
        """The largest value that a product in each graph has reached."""

    def run(self, graph_name: str, /, **inputs: Array) -> dict[str, Array]:
        """A graph's outputs by name."""
        graph, cores = self.graphs[graph_name], _TensorCores()
        with torch.no_grad(), torch.autocast("cpu", torch.half), cores:
            results = graph.module.eval()(*(torch.tensor(inputs[name]) for name in graph.inputs))
        self.peaks[graph_name] = max(self.peaks[graph_name], cores.peak)
        outputs = (result.float().contiguous().numpy() for result in results)
        return dict(zip(graph.outputs, outputs, strict=True))


def main() -> None:
    """Prints the accuracy, and how near each graph came to float16's limit of 65,504."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--field", type=Path, default=DEFAULT_FOLDER, help="the evaluation flights")
    folder, engines = parser.parse_args().field, HalfEngines()

    def method(map_path: Path, dem_path: Path | None) -> Method:
        return Locator(*open_maps(map_path, dem_path), engines, MAP_ACCURACY_M)

    names = ("median_m", "within_5_m", "acc_25", "acc_50")
    results = {f"{case.name}: clicks": run(folder, case, method)[0] for case in (TOWN, CAMPUS)}
    for (part,), result in zip(_MIXES, objects(folder, method, _MIXES), strict=True):
        results[f"objects: {part}"] = result
    print_row(["prompts", *names], header=True)
    for title, result in results.items():
        print_row([title, *map(score(result.fixes, result.truth).get, names)])
    print()
    print_row(engines.peaks, header=True)
    print_row(map(round, engines.peaks.values()))


if __name__ == "__main__":
    main()
