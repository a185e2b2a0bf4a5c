import contextlib
import io
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from mopt_ros.cli import main
from mopt_ros.errors import InputError
from mopt_ros.files.images import read_image, write_image
from mopt_ros.geometry.boxes import box_overlaps
from mopt_ros.locate.prompt import Prompt
from mopt_training.paper.config import Architecture, read_paper_config
from mopt_training.paper.evaluation import Overlaps
from mopt_training.paper.frozen import FrozenEncoders
from mopt_training.paper.losses import detection_loss, token_loss
from mopt_training.paper.network import PaperMopt
from mopt_training.paper.predictor import PaperPredictor

TINY = Architecture(image_px=28, dino_blocks=1, width=16, heads=2, layers=1)
SCHEDULE = "schedule = { steps = 30, batch_size = 4, learning_rate = 0.02 }"
TRAINING = f'[training]\nformat = "table"\npath = "pairs.csv"\n{SCHEDULE}\n'
PRETRAINING = TRAINING.replace("[training]", "[pretraining]").replace("30", "2")
MODEL = "[model]\n" + "".join(f"{name} = {value}\n" for name, value in TINY)
# In an 80x40 view and on a 60x120 map, the objects have changed sides.
OBJECTS = {
    "the red hall": ((4, 4, 36, 36), (33, 10, 57, 60)),
    "a blue pond": ((44, 4, 76, 36), (3, 60, 27, 110)),
}


def test_detection_loss_by_hand():
    truth = torch.tensor([[0.0, 0.0, 0.2, 0.2]])
    assert detection_loss(torch.tensor([[0.1, 0.1, 0.2, 0.2]]), truth) == pytest.approx(0, abs=1e-6)
    # Moved by half its side both ways: it shares 1 of 7 cells, in a hull of 9.
    moved = detection_loss(torch.tensor([[0.2, 0.2, 0.2, 0.2]]), truth)
    assert moved == pytest.approx(5 * 0.2 + 2 * (1 - (1 / 7 - 2 / 9)))


def test_token_loss_is_the_papers_equation():
    first, second = np.random.default_rng(0).normal(size=(2, 3, 5))
    lengths = np.outer(np.linalg.norm(first, axis=1), np.linalg.norm(second, axis=1))
    odds = np.exp(first @ second.T / lengths / 0.5)
    terms = [-math.log(odds[i, i] ** 2 / odds[i].sum() / odds[:, i].sum()) for i in range(3)]
    assert token_loss(torch.tensor(first), torch.tensor(second), 0.5) == pytest.approx(
        sum(terms) / 6
    )


@pytest.fixture
def network_and_inputs():
    torch.manual_seed(0)
    network = PaperMopt(TINY)
    torch.nn.init.normal_(network.head.weight, std=0.1)
    shapes = {"patches": (2, 4, 384), "text": (3, 512), "box": (3, 4), "point": (3, 2)}
    inputs = {name: torch.rand(1, *shape) for name, shape in shapes.items()}
    return network, inputs | {"given": torch.eye(3, dtype=torch.bool)[None]}


@pytest.mark.parametrize(("slot", "kind"), list(enumerate(["text", "box", "point"])))
def test_only_the_prompts_given_count(network_and_inputs, slot, kind):
    network, inputs = network_and_inputs
    before, after = network(**inputs)[0], network(**inputs | {kind: 1 - inputs[kind]})[0]
    assert (before != after).any(dim=-1)[0].tolist() == [number == slot for number in range(3)]


def test_the_map_is_read_only_in_the_second_stage(network_and_inputs):
    network, inputs = network_and_inputs
    before = network(**inputs)
    inputs["patches"][:, 1] += 1
    unchanged = list(map(torch.equal, before, network(**inputs)))
    assert unchanged == [False, True, False]


def test_every_word_of_a_long_text_counts():
    start = (
        "the long white building with a flat roof that stands between the road and the river " * 2
    )
    texts = [start + "by a red car", start + "by a green forest", "a pond"]
    encoders = FrozenEncoders(TINY)
    meanings = encoders.meanings(texts)
    assert np.linalg.norm(meanings, axis=1) == pytest.approx(1, abs=1e-5)
    assert meanings[0] @ meanings[1] < 0.995
    assert meanings[2] @ encoders.meanings(texts[2:])[0] > 0.999


def test_figures_and_their_noise():
    overlaps = Overlaps.of([(0.1, "a"), (0.25, "b"), (0.5, "c"), (0.75, "d")])
    assert [values.mean() for values in overlaps.outcomes] == pytest.approx([0.75, 0.5, 0.4])
    margin = 1.96 * overlaps.values.std(ddof=1) / 2
    assert overlaps.margin95(overlaps.values) == pytest.approx(margin)
    repeated = Overlaps(overlaps.values.repeat(5), overlaps.scenes.repeat(5))
    assert repeated.margin95(repeated.values) == pytest.approx(margin)


def mopt_paper(action, folder, text):
    (folder / "run.toml").write_text(f'run_dir = "run"\n{text}')
    with contextlib.redirect_stdout(io.StringIO()) as out:
        return main(["paper", action, str(folder / "run.toml")]), out.getvalue()


def rows(table):
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]
    return {name: figures for name, *figures in cells}


@pytest.fixture(scope="module")
def ablated(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("paper"), np.random.default_rng(0)
    lines = ["scene,split,file,map,text,x0,y0,x1,y1,map_x0,map_y0,map_x1,map_y1"]
    for number in range(8):
        names = f"view{number}.png", f"map{number}.png"
        for name, shape in zip(names, ((40, 80, 3), (120, 60, 3)), strict=True):
            write_image(folder / name, rng.integers(100, 110, shape, np.uint8))
        for text, (box, map_box) in OBJECTS.items():
            cells = [number, "test" if number < 2 else "train", *names, text, *box, *map_box]
            lines.append(",".join(map(str, cells)))
    (folder / "pairs.csv").write_text("\n".join(lines))
    status, printed = mopt_paper("ablate", folder, MODEL + PRETRAINING + TRAINING)
    assert status == 0
    return folder, printed.strip().split("\n\n")[1::2]


def test_ablations_print_four_tables(ablated):
    combined, single, scratch, plain = map(rows, ablated[1])
    assert combined.pop("box, copied with no model")[2] == "0.000 ± 0.000"
    assert len(combined) == 7
    for *_, iou, objects, scenes in combined.values():
        assert float(iou.split()[0]) > 0.5
        assert (objects, scenes) == ("4", "2")
    assert list(single) == ["text", "box", "point"]
    assert list(scratch) == list(plain) == list(combined)
    assert scratch != plain


def test_variants_leave_out_what_they_say(ablated):
    run = ablated[0] / "run"
    assert not (run / "no-pretraining-pretraining.checkpoint").exists()
    states = {path.stem: torch.load(path) for path in run.glob("*.checkpoint")}
    assert states["no-token-loss-pretraining"]["settings"]["token_weight"] == 0
    assert states["full-training"]["settings"]["token_weight"] == 0.1
    # Biases have no decay, so the text's moves only in a model that was given text.
    torch.manual_seed(0)
    start = PaperMopt(TINY).text.bias
    untouched = {name for name in states if states[name]["network"]["text.bias"].equal(start)}
    assert untouched == {
        f"{kind}-only-{stage}" for kind in ("box", "point") for stage in ("pretraining", "training")
    }


def test_train_goes_on_from_the_same_run_without_the_encoders(ablated, monkeypatch):
    monkeypatch.delattr(FrozenEncoders, "patches")
    monkeypatch.setattr(FrozenEncoders, "meanings", None)
    status, printed = mopt_paper("train", ablated[0], MODEL + PRETRAINING + TRAINING)
    assert (status, printed.strip()) == (0, ablated[1][0])


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (MODEL + TRAINING, "pretraining"),
        (MODEL + PRETRAINING + TRAINING + "[loss]\ntemperature = 1", "temperature"),
        (MODEL.replace("heads = 2", "heads = 4") + PRETRAINING + TRAINING, "heads"),
    ],
)
def test_a_run_is_not_continued_with_other_settings(ablated, capsys, text, named):
    assert mopt_paper("train", ablated[0], text)[0] == 2
    assert f"another {named}: use a new run_dir" in capsys.readouterr().err


def test_a_set_of_clicks_is_scored_on_points_alone(ablated, tmp_path):
    folder = shutil.copytree(ablated[0], tmp_path / "clicks", ignore=shutil.ignore_patterns("run"))
    table = folder / "pairs.csv"
    table.write_text(table.read_text().replace("text,x0,y0,x1,y1", "note,x,y,a,b"))
    assert list(rows(mopt_paper("train", folder, MODEL + TRAINING)[1])) == ["point"]


def test_the_predictor_answers_in_the_maps_pixels(ablated):
    predictor = PaperPredictor(ablated[0] / "run/models")
    view, chart = (read_image(ablated[0] / name) for name in ("view0.png", "map0.png"))
    for text, (box, map_box) in OBJECTS.items():
        for prompt in (Prompt(text=text), Prompt(box=box), Prompt((box[0] + 16, 20))):
            found = predictor.map_box(view, chart, prompt)
            assert box_overlaps(np.array([found]), np.array([map_box]))[0, 0] > 0.5
    with pytest.raises(InputError, match="outside the 80x40"):
        predictor.map_box(view, chart, Prompt((10, 100)))


@pytest.mark.parametrize(
    ("action", "text", "message"),
    [
        ("train", "", "training: Field required"),
        (
            "train",
            TRAINING + "[model]\nimage_px = 512",
            "model.image_px: Input should be a multiple",
        ),
        ("train", TRAINING + "[model]\nheads = 7", "a width of 256 cannot be shared by 7 heads"),
        ("train", TRAINING + "pairs = 5", "only for the format 'generated'"),
        ("train", TRAINING.replace("table", "geotext"), "geotext has no map view"),
        ("train", PRETRAINING.replace("table", "cvogl") + TRAINING, "cvogl has no boxes"),
        ("train", f'[training]\nformat = "cvogl"\n{SCHEDULE}', "'cvogl' needs a path"),
        ("train", f'[training]\nformat = "generated"\n{SCHEDULE}', "need a [corpus] table"),
        ("train", TRAINING, "pairs.csv has no objects for training in its train split"),
        ("ablate", TRAINING, "the ablations need a [pretraining] table"),
    ],
)
def test_a_bad_config_gets_one_line(tmp_path, capsys, action, text, message):
    (tmp_path / "pairs.csv").write_text("scene,file,map,map_x0,map_y0,map_x1,map_y1\n")
    assert mopt_paper(action, tmp_path, text) == (2, "")
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_the_configs_have_the_papers_loss():
    folder = Path(__file__).parents[1] / "config"
    paper, small = (read_paper_config(folder / f"{name}.toml") for name in ("paper", "ablations"))
    assert paper.model == Architecture(image_px=518, width=256, heads=8, layers=6)
    assert paper.loss == small.loss
    assert paper.loss.token_weight == 0.1
