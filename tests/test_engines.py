import json
import os
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tiny_bundle import INPUTS, write_tiny_bundle

from mopt_ros.engines import Bundle, Engines, cache, default_bundle_dir, find_bundle
from mopt_ros.engines.bundle import FORMAT
from mopt_ros.engines.onnx_backend import OnnxSession, session_options
from mopt_ros.engines.reference import TOLERANCES, find_mismatch
from mopt_ros.errors import BundleError, EngineError, InputError


@pytest.fixture
def small(tmp_path):
    return write_tiny_bundle(tmp_path / "small")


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
        found = engines.run(graph.name, **inputs)
        assert find_mismatch(found, expected, TOLERANCES["int8"]) is None


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("manifest.json", None, "not a model bundle"),
        ("manifest.json", "{", "cannot read"),
        ("manifest.json", "[]", "cannot read"),
        ("manifest.json", json.dumps({"format": FORMAT}), "cannot read"),
        ("manifest.json", json.dumps({"format": 99}), "has format 99"),
        ("tiny.int8.onnx", None, "missing or incomplete"),
        ("tiny.int8.onnx", "half", "missing or incomplete"),
    ],
)
def test_broken_bundle_is_refused(small, name, text, complaint):
    (small.directory / name).unlink()
    if text:
        (small.directory / name).write_text(text)
    with pytest.raises(BundleError, match=complaint):
        find_bundle(small.directory)


def test_a_changed_byte_is_found_when_the_graph_loads(small):
    path = small.file("tiny.int8.onnx")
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
    assert session_options().intra_op_num_threads == count


def test_huge_values_do_not_hide_errors_in_small_ones():
    expected = {"logits": np.array([-1e9, 0.1, 0.2, 0.0], np.float32)}
    assert find_mismatch({"logits": expected["logits"] + 1e-4}, expected, 0.01) is None
    assert "relative error" in find_mismatch({"logits": expected["logits"] + 0.1}, expected, 0.01)
    assert "differs" in find_mismatch({"i": np.array([1000])}, {"i": np.array([1001])}, 0.01)


def test_new_weights_get_a_new_bundle(weights):
    before = default_bundle_dir()
    weights.write_text("two")
    assert default_bundle_dir() != before


def test_a_new_version_of_the_graphs_gets_a_new_bundle(weights, monkeypatch):
    before = default_bundle_dir()
    monkeypatch.setattr(cache, "GRAPHS_VERSION", cache.GRAPHS_VERSION + 1)
    assert default_bundle_dir() != before


def test_the_bundle_s_name_does_not_depend_on_the_source(weights, tmp_path, monkeypatch):
    before = default_bundle_dir()
    monkeypatch.setattr(cache, "_PACKAGE", tmp_path / "no_source_here")
    assert default_bundle_dir() == before


def test_the_report_names_the_back_end_and_why(small, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    report = Engines(small, threads=3).report
    assert report.startswith("onnxruntime")
    assert report.endswith("3 threads, because TensorRT is not installed")
    with pytest.raises(InputError, match="at least 1 thread"):
        Engines(small, threads=0)


def test_two_threads_run_one_graph_at_once(small, monkeypatch):
    both, run = threading.Barrier(2, timeout=20), OnnxSession.run
    monkeypatch.setattr(OnnxSession, "run", lambda *given: (both.wait(), run(*given)))
    engines = Engines(small, "onnxruntime")
    with ThreadPoolExecutor(2) as pool:
        arrivals = pool.map(lambda _: engines.run("tiny", **INPUTS)[0], range(2))
    assert sorted(arrivals) == [0, 1]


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
    monkeypatch.setattr(cache, "_EXPORT_NEEDS", ())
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
