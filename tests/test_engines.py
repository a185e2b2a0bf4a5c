import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from test_export import tiny

from mopt_ros.engines import Bundle, Engines, cache, default_bundle_dir, find_bundle
from mopt_ros.engines.onnx_backend import thread_count
from mopt_ros.engines.reference import find_mismatch
from mopt_ros.errors import BundleError, EngineError, InputError
from mopt_training.export import write_bundle

INPUTS = tiny().inputs


@pytest.fixture
def small(tmp_path):
    return write_bundle([tiny()], {}, tmp_path / "small")


@pytest.fixture
def weights(tmp_path, monkeypatch):
    """Weights of the test's own, and an empty cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "shipped_models_dir", lambda: tmp_path)
    path = tmp_path / "head.safetensors"
    path.write_text("one")
    return path


def test_shipped_graphs_agree_with_pytorch(bundle):
    engines = Engines(bundle, "onnxruntime")
    assert bundle.graphs
    for graph in bundle.graphs.values():
        inputs, expected = bundle.reference(graph)
        assert find_mismatch(engines.run(graph.name, **inputs), expected, 2e-3) is None


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("manifest.json", None, "not a model bundle"),
        ("manifest.json", "{", "cannot read"),
        ("manifest.json", "[]", "cannot read"),
        ("manifest.json", json.dumps({"format": 1}), "cannot read"),
        ("manifest.json", json.dumps({"format": 99}), "has format 99"),
        ("tiny.onnx", None, "missing or incomplete"),
        ("tiny.onnx", "half", "missing or incomplete"),
    ],
)
def test_broken_bundle_is_refused(small, name, text, complaint):
    (small.directory / name).unlink()
    if text:
        (small.directory / name).write_text(text)
    with pytest.raises(BundleError, match=complaint):
        find_bundle(small.directory)


def test_a_changed_byte_is_found_when_the_graph_loads(small):
    path = small.file("tiny.onnx")
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    engines = Engines(Bundle.open(small.directory), "onnxruntime")
    with pytest.raises(BundleError, match="damaged"):
        engines.load_all()


@pytest.mark.parametrize(
    "inputs",
    [
        {"image": INPUTS["image"]},
        {**INPUTS, "extra": INPUTS["token"]},
        {**INPUTS, "image": INPUTS["image"][0]},
        {**INPUTS, "token": INPUTS["token"].astype(np.int64)},
    ],
)
def test_wrong_inputs_are_refused(small, inputs):
    with pytest.raises(EngineError, match=r"takes \(image: uint8\[1, 8, 8, 3\], token: int32"):
        Engines(small, "onnxruntime").run("tiny", **inputs)


def test_unknown_names_are_refused(small):
    with pytest.raises(BundleError, match="no graph 'huge'"):
        Engines(small, "onnxruntime").run("huge")
    with pytest.raises(BundleError, match="has no words"):
        small.file("words")
    with pytest.raises(InputError, match="no back end 'cuda'"):
        Engines(small, "cuda")


def test_threads_get_their_own_results_from_views(small):
    engines = Engines(small, "onnxruntime")
    views = [np.roll(INPUTS["image"], shift)[:, ::-1] for shift in range(16)]

    def run(image):
        return engines.run("tiny", image=image, token=INPUTS["token"])["features"]

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(run, views))
    np.testing.assert_array_equal(found, [run(view.copy()) for view in views])


@pytest.mark.parametrize(("asked", "count"), [("", 4), ("2", 2), ("3,1", 3), ("64", 4), ("0", 4)])
def test_thread_count_obeys_affinity_and_environment(monkeypatch, asked, count):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 2, 4, 6})
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert thread_count() == count


def test_huge_values_do_not_hide_errors_in_small_ones():
    expected = {"logits": np.array([-1e9, 0.1, 0.2, 0.0], np.float32)}
    assert find_mismatch({"logits": expected["logits"] + 1e-4}, expected, 0.01) is None
    assert "relative error" in find_mismatch({"logits": expected["logits"] + 0.1}, expected, 0.01)
    assert "differs" in find_mismatch({"i": np.array([1000])}, {"i": np.array([1001])}, 0.01)


def test_new_weights_get_a_new_bundle(weights):
    before = default_bundle_dir()
    weights.write_text("two")
    assert default_bundle_dir() != before


def test_a_copied_bundle_needs_no_torch(weights, small, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(BundleError, match=r"no torch.*`mopt export` and copy") as refusal:
        find_bundle()
    assert str(default_bundle_dir()) in str(refusal.value)
    shutil.copytree(small.directory, default_bundle_dir())
    assert find_bundle().id == small.id


def test_a_missing_bundle_is_exported_by_a_child(weights, small, tmp_path, monkeypatch, capfd):
    exporter = tmp_path / "mopt_training/export.py"
    exporter.parent.mkdir()
    exporter.with_name("__init__.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    exporter.write_text("raise SystemExit('no encoder')")
    with pytest.raises(BundleError, match="export failed"):
        find_bundle()
    exporter.write_text(
        f"import shutil, sys; print('busy'); shutil.copytree('{small.directory}', sys.argv[1])"
    )
    assert find_bundle().id == small.id
    printed = capfd.readouterr()
    assert printed.out == ""
    assert "no encoder\nbusy" in printed.err
