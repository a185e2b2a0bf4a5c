import json
import subprocess
import sys
import threading

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from mopt_ros.engines import Bundle, Engines
from mopt_ros.errors import BundleError
from mopt_training.export import Graph, write_bundle
from mopt_training.forms.draft import OPSET

IMAGE = np.random.default_rng(0).integers(0, 256, (1, 8, 8, 3), dtype=np.uint8)


class Tiny(nn.Module):
    def __init__(self, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.embed = nn.Embedding(5, 3)
        self.layers = nn.Sequential(nn.Linear(3, 16), nn.Dropout(), nn.LayerNorm(16))

    def forward(self, image, token):
        features = self.layers(image.float() / 255 + self.embed(token))
        return features, features[..., :4].mean()


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def tiny(seed=0):
    inputs = {"image": IMAGE, "token": np.array([2], np.int32)}
    return Graph("tiny", Tiny(seed), inputs, ("features", "mean"))


def test_exported_graph_agrees_with_pytorch_on_new_inputs(tmp_path):
    graph = tiny()
    engines = Engines(write_bundle([graph], {}, tmp_path / "bundle"), "onnxruntime")
    image, token = 255 - IMAGE, np.array([4], np.int32)
    features, mean = graph.module(torch.from_numpy(image), torch.from_numpy(token))
    found = engines.run("tiny", image=image, token=token)
    np.testing.assert_allclose(found["features"], features.detach(), atol=1e-3)  # 16-bit tables
    np.testing.assert_allclose(found["mean"], mean.detach(), atol=1e-3)


def test_bundle_has_files_manifest_and_progress(tmp_path, capsys):
    (tmp_path / "words").write_text("{}")
    bundle = write_bundle([tiny()], {"tokenizer.json": tmp_path / "words"}, tmp_path / "bundle")
    manifest = json.loads((bundle.directory / "manifest.json").read_text())
    assert bundle.file("tokenizer.json").read_text() == "{}"
    assert manifest["graphs"][0]["inputs"]["image"] == {"dtype": "uint8", "shape": [1, 8, 8, 3]}
    assert set(manifest["files"]) == {
        "tiny.int8.onnx", "tiny.fp16.onnx", "tiny.fp32.onnx", "tiny.weights", "tiny.reference.npz",
        "tokenizer.json",
    }  # fmt: skip
    printed = capsys.readouterr()
    assert "tiny" in printed.err
    assert printed.out == ""


def wrong_when_traced(image):
    return image.float() + (9 if torch.jit.is_tracing() else 0)


@pytest.mark.parametrize(
    ("function", "inputs", "complaint"),
    [
        (wrong_when_traced, {"image": IMAGE}, "disagrees with PyTorch"),
        (lambda image: image.float() / 0, {"image": IMAGE}, "not finite"),
        (
            lambda image: image.permute(0, 3, 1, 2).float(),
            {"image": IMAGE},
            "Transpose to the uint8",
        ),
        (
            lambda image, _: image.float(),
            {"image": IMAGE, "idle": IMAGE},
            "not use its input 'idle'",
        ),
        (lambda image: image.float(), {"out": IMAGE}, "an input and an output named"),
    ],
)
def test_unusable_graph_is_refused_and_the_old_bundle_stays(tmp_path, function, inputs, complaint):
    old = write_bundle([tiny()], {}, tmp_path / "bundle")
    with pytest.raises(BundleError, match=complaint):
        write_bundle([Graph("bad", Function(function), inputs, ("out",))], {}, old.directory)
    assert Bundle.open(old.directory).id == old.id
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["bundle"]


def test_the_id_follows_the_weights(tmp_path):
    ids = [write_bundle([tiny(seed)], {}, tmp_path / "bundle").id for seed in (0, 0, 1)]
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.parametrize("names", [["notes.txt"], ["mine.onnx"], ["manifest.json", "notes.txt"]])
def test_a_folder_of_the_users_files_is_never_replaced(tmp_path, names):
    (tmp_path / "mine").mkdir()
    for name in names:
        (tmp_path / "mine" / name).write_text("precious")
    with pytest.raises(BundleError, match="files of its own"):
        write_bundle([tiny()], {}, tmp_path / "mine")
    assert (tmp_path / "mine" / names[-1]).read_text() == "precious"


def test_an_export_waits_for_another_process_and_clears_up_after_its_death(tmp_path):
    script = """if True:
        import sys, pathlib
        from mopt_ros.engines.staging import staging
        with staging(pathlib.Path(sys.argv[1])) as folder:
            (folder / "new").mkdir()
            print(flush=True)
            input()
    """
    target = tmp_path / "bundle"
    command = [sys.executable, "-c", script, target]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        export = threading.Thread(target=write_bundle, args=([tiny()], {}, target))
        export.start()
        export.join(1)
        waited = export.is_alive() and not target.exists()
        other.kill()
    export.join()
    assert waited
    assert list(Bundle.open(target).graphs) == ["tiny"]


def test_the_later_of_two_automatic_exports_keeps_the_earlier_ones_bundle(tmp_path):
    first = write_bundle([tiny(0)], {}, tmp_path / "bundle", replace=False)
    assert write_bundle([tiny(1)], {}, tmp_path / "bundle", replace=False).id == first.id


def test_shipped_graphs_are_static_with_whole_layer_normalization(bundle):
    operators = set()
    for graph in bundle.graphs.values():
        model = onnx.load(bundle.directory / graph.form_file("fp16"), load_external_data=False)
        assert [opset.version for opset in model.opset_import] == [OPSET]
        for value in model.graph.input:
            shape = tuple(size.dim_value for size in value.type.tensor_type.shape.dim)
            assert shape == graph.inputs[value.name].shape
        operators |= {node.op_type for node in model.graph.node}
    assert "LayerNormalization" in operators
    assert not operators & {"If", "Loop", "NonZero"}
