"""A bundle is named by the weights and GRAPHS_VERSION, so one name must mean one computation.

`graphs_version.json` holds what the graphs computed under the present name. After a change of the
weights or of GRAPHS_VERSION, record it again with `python tests/test_graphs_version.py`.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="the graphs' source needs the extra `train`")

from mopt_ros.engines import default_bundle_dir, shipped_models_dir  # noqa: E402
from mopt_ros.engines.bundle import TensorSpec  # noqa: E402
from mopt_training.graphs import build_graphs  # noqa: E402

RECORD = Path(__file__).with_name("graphs_version.json")


def seeded(name, like):
    """An input that, unlike the example `like`, does not change with the town generator."""
    rng = np.random.RandomState(0)  # NumPy keeps this generator's stream for ever.
    if name == "given":
        return np.ones_like(like)
    if like.dtype.kind == "f":
        values = rng.uniform(0.1, 0.9, like.shape).astype(like.dtype)
        return np.sort(values) if name == "boxes" else values
    return rng.randint(1, 256, like.shape).astype(like.dtype)


@torch.no_grad()
def summary(graph):
    """A graph's signature, and for each output its size and four random projections."""
    inputs = [torch.from_numpy(seeded(*item)) for item in graph.inputs.items()]
    results = (tensor.numpy() for tensor in graph.module.eval()(*inputs))
    outputs, figures = dict(zip(graph.outputs, results, strict=True)), {}
    for name, values in outputs.items():
        flat = np.arcsinh(values.astype(float).ravel())  # So that masked logits hide nothing.
        directions = np.random.RandomState(0).normal(0, flat.size**-0.5, (4, flat.size))
        figures[name] = [round(one, 5) for one in (np.mean(flat**2) ** 0.5, *directions @ flat)]
    tensors = [f"{name}: {TensorSpec.of(one)}" for name, one in (graph.inputs | outputs).items()]
    return {"signature": [*tensors, f"int8: {graph.int8}", f"fp16: {graph.half}"], **figures}


def summaries():
    return {graph.name: summary(graph) for graph in build_graphs(shipped_models_dir())}


def test_the_graphs_compute_what_they_did_when_the_bundle_got_its_name(bundle):
    record = json.loads(RECORD.read_text())
    assert record["bundle"] == default_bundle_dir().name, f"a new name: run python {__file__}"
    found, remedy = summaries(), "raise GRAPHS_VERSION, or aircraft will keep their old bundle"
    assert found.keys() == record["graphs"].keys(), remedy
    for graph, recorded in record["graphs"].items():
        assert found[graph]["signature"] == recorded.pop("signature"), remedy
        for name, figures in recorded.items():
            close = pytest.approx(figures, abs=2e-3 * figures[0] + 1e-4)
            assert found[graph][name] == close, f"{graph}'s {name} changed: {remedy}"


if __name__ == "__main__":
    key = default_bundle_dir().name
    if RECORD.exists() and json.loads(RECORD.read_text())["bundle"] == key:
        sys.exit("Neither the weights nor GRAPHS_VERSION changed, so the record must stay.")
    RECORD.write_text(json.dumps({"bundle": key, "graphs": summaries()}, indent=1) + "\n")
