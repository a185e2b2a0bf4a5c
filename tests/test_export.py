import json
import subprocess
import sys
import threading

import numpy as np
import pytest
from tiny_bundle import SHIPPED_GRAPHS

pytest.importorskip("torch", reason="exporting needs the extra `train`")

import onnx
import torch
from torch import nn
from transformers import Dinov2Model

from benchmarks.half import HalfEngines
from mopt_ros.engines import Bundle, Engines
from mopt_ros.engines.onnx_backend import OnnxSession
from mopt_ros.engines.reference import TOLERANCES, find_mismatch
from mopt_ros.errors import BundleError
from mopt_ros.locate.locator import Locator
from mopt_ros.locate.prompt import Prompt
from mopt_ros.maps.satellite import SatelliteMap
from mopt_training.export import Graph, write_bundle
from mopt_training.networks.encoders import (
    DINO_WIDTH,
    IMAGENET,
    DinoTokens,
    TextEncoder,
    clip_tokenizer,
    normalised,
    owl_vit,
)
from mopt_training.networks.pretrained import DINOV2, pretrained
from mopt_training.precision.editable_graph import OPSET, EditableGraph
from mopt_training.precision.half import HALF_LIMIT, half_peak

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
    return Graph("tiny", Tiny(seed), inputs, ("features", "mean"), half="layers")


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


def test_a_graph_that_would_near_the_limit_of_float16_is_refused(tmp_path):
    graph = tiny()
    with torch.no_grad():
        graph.module.layers[0].weight *= 1e4
    with pytest.raises(BundleError, match="too much for 16 bits"):
        write_bundle([graph], {}, tmp_path / "bundle")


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
        from mopt_ros.core.atomic import exclusive, temporary_folder
        target = pathlib.Path(sys.argv[1])
        with exclusive(target), temporary_folder(target.parent) as folder:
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
    assert list(tmp_path.iterdir()) == [target]
    assert list(Bundle.open(target).graphs) == ["tiny"]


def test_the_later_of_two_automatic_exports_keeps_the_earlier_ones_bundle(tmp_path):
    first = write_bundle([tiny(0)], {}, tmp_path / "bundle", replace=False)
    assert write_bundle([tiny(1)], {}, tmp_path / "bundle", replace=False).id == first.id


def typed(bundle, name, precision):
    """A shipped graph's nodes, each with the type of its first output."""
    path = bundle.directory / bundle.graph(name).model_file(precision)
    model = onnx.shape_inference.infer_shapes(onnx.load(path, load_external_data=False))
    values = [*model.graph.value_info, *model.graph.output]
    types = {value.name: value.type.tensor_type.elem_type for value in values}
    return model, [(node, types[node.output[0]]) for node in model.graph.node]


@pytest.mark.parametrize("name", SHIPPED_GRAPHS)
def test_tensorrt_gets_static_standard_graphs_whose_sensitive_layers_are_float32(bundle, name):
    halved = {}
    for precision in "fp16", "fp32":
        model, nodes = typed(bundle, name, precision)
        assert [opset.version for opset in model.opset_import] == [OPSET]
        for value in model.graph.input:
            shape = tuple(size.dim_value for size in value.type.tensor_type.shape.dim)
            assert shape == bundle.graph(name).inputs[value.name].shape
        operators = {node.op_type for node, _ in nodes}
        assert "LayerNormalization" in operators or name == "descriptor"
        assert not operators & {"If", "Loop", "NonZero", "Shape"}
        halved[precision] = [node for node, kind in nodes if kind == onnx.TensorProto.FLOAT16]
    assert not halved["fp32"]
    operators = {node.op_type for node in halved["fp16"]}
    assert operators & {"Conv", "MatMul"}
    sensitive = ("LayerNormalization", "Reduce", "Log", "Exp", "Sqrt", "Pow", "AveragePool")
    assert not [operator for operator in operators if operator.startswith(sensitive)]
    # A norm that reads a widened tensor would show a residual stream in 16 bits.
    _, nodes = typed(bundle, name, "fp16")
    makers = {node.output[0]: node.op_type for node, _ in nodes}
    norms = [node for node, _ in nodes if "/norm2/" in node.name and node.op_type != "Cast"]
    assert all(makers[norm.input[0]] == "Add" for norm in norms)


@pytest.mark.parametrize("name", ["descriptor", "text", "mopt"])
def test_no_8_bit_weight_can_saturate_a_cpu_without_vnni(bundle, name):
    editable = EditableGraph.of(onnx.load(bundle.directory / bundle.graph(name).onnx_file))
    largest = max(
        max(-int(values.min()), int(values.max()))
        for values in editable.constants.values()
        if values.dtype == np.int8
    )
    assert 0 < 2 * 255 * largest <= np.iinfo(np.int16).max


@pytest.mark.parametrize("name", ["descriptor", "mopt"])
def test_8_bits_hold_and_16_have_room_on_pictures_unlike_the_calibrations(bundle, flown, name):
    graph = bundle.graph(name)
    inputs, _ = bundle.reference(graph)
    key = next(iter(inputs))
    shape, frame = inputs[key].shape, flown.shot(pitch_deg=-45).frame.image
    picture = np.broadcast_to(frame[: shape[-2], : shape[-2]], shape).copy()
    noise = np.random.default_rng(0).integers(0, 2, shape, dtype=np.uint8) * 254 + 1
    extremes = [noise, np.zeros_like(noise), np.full_like(noise, 255)]
    samples = [inputs | {key: image} for image in (picture, *extremes)]
    half = EditableGraph.of(onnx.load(bundle.file(graph.model_file("fp16"))))
    assert 1 < half_peak(half, samples)[1] < HALF_LIMIT
    exact = OnnxSession(bundle.file(graph.model_file("fp32"))).run(samples[0])
    assert find_mismatch(Engines(bundle, "onnxruntime").run(name, **samples[0]), exact, 0.1) is None


def test_one_wrong_attention_layer_fails_the_check_of_an_engine(bundle):
    graph = bundle.graph("mopt")
    inputs, expected = bundle.reference(graph)
    right = EditableGraph.of(onnx.load(bundle.file(graph.model_file("fp16"))))
    wrong = right.emptied()
    for node in right.nodes:
        if node.op_type == "Softmax" and "blocks.5/" in node.name:
            logits = wrong.add("Mul", [node.input[0], np.array(0.125, np.float16)], "scaled twice")
            wrong.add_like(node, [logits], node.output)
        else:
            wrong.nodes.append(node)
    passed, failed = (
        find_mismatch(dict(editable.observe(expected, [inputs])), expected, TOLERANCES["fp16"])
        for editable in (right, wrong)
    )
    assert passed is None
    assert "relative error" in failed


def test_rearranged_encoders_agree_with_transformers():
    size, blocks = 56, 2
    image = torch.from_numpy(np.random.default_rng(0).integers(0, 256, (2, size, size, 3)))
    dino = pretrained(Dinov2Model, DINOV2)
    ids = torch.tensor([clip_tokenizer().encode("a red barn").ids])
    owl = owl_vit()
    with torch.no_grad():
        hidden = dino(normalised(image, *IMAGENET), output_hidden_states=True).hidden_states
        tokens = nn.functional.layer_norm(hidden[blocks][:, 1:], (DINO_WIDTH,))
        np.testing.assert_allclose(DinoTokens(size, blocks)(image), tokens, atol=1e-3)
        meaning = owl.owlvit.text_projection(owl.owlvit.text_model(ids).pooler_output)
        np.testing.assert_allclose(TextEncoder(owl)(ids)[0], meaning / meaning.norm(), atol=1e-4)


def test_half_precision_keeps_the_references_and_the_fix(bundle, flown):
    engines = HalfEngines()
    for graph in bundle.graphs.values():
        inputs, expected = bundle.reference(graph)
        found = engines.run(graph.name, **inputs)
        assert find_mismatch(found, expected, TOLERANCES["fp16"] / 2) is None
    shot = flown.shot()
    box, truth = shot.largest("house")
    fix = Locator(SatelliteMap(flown.map_path), None, engines).locate(shot.frame, Prompt(box=box))
    assert fix.status.value == "matched"
    assert truth.error_m(fix) < 2
    assert all(1 < peak < HALF_LIMIT for peak in engines.peaks.values())
