"""The shipped networks' training, from a folder of pictures to weights, at a toy size."""

import cv2
import numpy as np
import pytest
import torch

from mopt_ros.cli import main
from mopt_ros.errors import BundleError
from mopt_ros.sim.town import Town, map_image, write_map
from mopt_training.data.imagery import Place, read_places
from mopt_training.data.labels import Label, read_labels
from mopt_training.data.raised import raised_scene
from mopt_training.networks.descriptor import Descriptor
from mopt_training.networks.mopt import Mopt
from mopt_training.networks.ranker import Ranker
from mopt_training.weights import load_weights

CONFIG = """
imagery = ["photos"]
run_dir = "run"
labelled_tiles = 0
towns = 1
views_per_town = 3
frames_per_town = 1
object_pairs = 6
descriptor = { steps = 3, batch_size = 2, learning_rate = 1e-3 }
ranker = { steps = 3, batch_size = 2, learning_rate = 1e-3 }
mopt = { steps = 3, batch_size = 2, learning_rate = 1e-3 }
"""


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
def test_one_command_trains_all_three_networks(tmp_path):
    (tmp_path / "photos").mkdir()
    write_map(Town.generate(3, 160), tmp_path / "photos/ortho.tif")
    (tmp_path / "train.toml").write_text(CONFIG)
    assert main(["train", str(tmp_path / "train.toml")]) == 0
    for name, network in (("descriptor", Descriptor), ("ranker", Ranker), ("mopt", Mopt)):
        trained = load_weights(network(), tmp_path / "run/models", name).state_dict()
        assert all(values.isfinite().all() for values in trained.values())
        moments = torch.load(tmp_path / f"run/{name}.checkpoint")["optimiser"]["state"].values()
        # A parameter that gets no gradient would also stall a run of several processes.
        assert [moment["step"] for moment in moments] == [3] * len(list(network().parameters()))


def test_files_of_one_place_are_its_dates(tmp_path):
    town = Town.generate(3, 100)
    for name in ("2020.tif", "2022.tif"):
        write_map(town, tmp_path / name)
    cv2.imwrite(str(tmp_path / "plain.png"), map_image(town))
    assert sorted(len(place.dates) for place in read_places([tmp_path])) == [1, 2]


def test_a_raised_roof_leads_back_to_its_footprint():
    tile = np.full((256, 256, 3), 60, np.uint8)
    tile[100:140, 80:150] = (200, 40, 40)
    outline = np.array([[81, 101], [149, 101], [149, 139], [81, 139]], np.float32)
    place = Place("tile", (tile,), 0.5, held_out=False)
    moved = []
    for seed in range(8):
        scene = raised_scene(np.random.default_rng(seed), place, [Label("house", 1, outline)])
        roof = np.argwhere(scene.heights_px == scene.heights_px.max())[:, ::-1] + 0.5
        assert scene.view_to_map(roof).mean(axis=0) == pytest.approx((115, 120), abs=1)
        moved.append(np.linalg.norm(roof.mean(axis=0) - (115, 120)))
    assert max(moved) > 10


def test_labels_survive_a_kill_in_the_middle_of_a_line(tmp_path):
    whole = '["a", [["car", 0.5, [[0, 0], [1, 0], [1, 1]]]]]\n["b", []]\n'
    (tmp_path / "labels.jsonl").write_text(
        whole + '["c", [["car", 0.5, [[0, 0], [1, 0]]\n["d", []]\n'
    )
    assert {
        name: len(labels) for name, labels in read_labels(tmp_path / "labels.jsonl").items()
    } == {"a": 1, "b": 0, "d": 0}


def test_weights_of_another_network_are_refused(tmp_path):
    (tmp_path / "ranker.safetensors").write_bytes(b"junk")
    with pytest.raises(BundleError, match="cannot load"):
        load_weights(Ranker(), tmp_path, "ranker")
