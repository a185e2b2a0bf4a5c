import json
import os
import pickle

import numpy as np
import pytest
import torch

from mopt_ros.errors import InputError
from mopt_ros.files.images import write_image
from mopt_training.data.scene import Scene, SceneObject
from mopt_training.paper.generated import write_pairs
from mopt_training.paper.grounding import mirrored_words, simulated_pair
from mopt_training.paper.pairs import Pair, Picture, Target
from mopt_training.paper.readers.cvogl import read_cvogl
from mopt_training.paper.readers.geotext import read_geotext
from mopt_training.paper.readers.refcocog import read_refcocog
from mopt_training.paper.readers.table import read_pair_table

HEADER = "scene,split,file,map,text,x,y,x0,y0,x1,y1,map_x0,map_y0,map_x1,map_y1\n"


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def blank(path, width, height):
    write_image(path, np.zeros((height, width, 3), np.uint8))


def inside(picture, box):
    image = picture.read()
    x0, y0, x1, y1 = np.round(np.multiply(box, image.shape[1::-1] * 2)).astype(int)
    return image[y0:y1, x0:x1]


def refcocog(folder, refs):
    (folder / "refcocog").mkdir()
    instances = {
        "images": [
            {"id": n, "file_name": f"COCO_{n}.jpg", "width": 200, "height": 100} for n in (1, 2, 3)
        ],
        "annotations": [{"id": 7, "bbox": [20, 10, 80, 40], "area": 3200}],
    }
    (folder / "refcocog/instances.json").write_text(json.dumps(instances))
    (folder / "refcocog/refs(umd).p").write_bytes(pickle.dumps(refs, protocol=0))
    return folder


def ref(image_id, split, **changes):
    sentences = [{"sent": "a dog", "tokens": []}, {"sent": "the left dog"}]
    plain = {"ref_id": 5, "ann_id": 7, "file_name": "wrong_7.jpg", "sentences": sentences}
    return plain | {"image_id": image_id, "split": split} | changes


def test_refcocog(tmp_path):
    refs = [ref(1, "train"), ref(1, "train"), ref(2, "val"), ref(3, "test")]
    first, second = read_refcocog(refcocog(tmp_path, refs))
    box = (0.1, 0.1, 0.5, 0.5)
    assert first.targets == (Target(("a dog", "the left dog"), box, (0.3, 0.3), box),) * 2
    assert first.view.path == tmp_path / "images/mscoco/images/train2014/COCO_1.jpg"
    assert (first.held_out, second.held_out) == (False, True)


@pytest.mark.parametrize(
    ("refs", "message"),
    [
        ([ref(9, "train")], "ref 5: instances.json lacks its image"),
        ([ref(1, "train", sentences=[{}])], "another layout: 0.sentences.0.sent: Field required"),
        ({"refs": []}, "another layout: Input should be a valid list"),
    ],
)
def test_bad_refcocog(tmp_path, refs, message):
    with pytest.raises(InputError, match=message):
        read_refcocog(refcocog(tmp_path, refs))


def cvogl(folder, box, **options):
    blank(folder / "query/q.jpg", 32, 32)
    for split in ("train", "test"):
        blank(folder / f"satellite/{split}.jpg", 128, 128)
        record = (1, "q.jpg", f"{split}.jpg", (3, 4), (8, 16), box, [0.0] * 8, "building")
        torch.save([record], folder / f"CVOGL_DroneAerial_{split}.pth", **options)
    return folder


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("number", [float, np.float64])
def test_cvogl(tmp_path, zipped, number):
    box = list(map(number, (32, 64, 96, 130)))
    train, test = read_cvogl(cvogl(tmp_path, box, _use_new_zipfile_serialization=zipped))
    assert train.targets == (Target((), None, (0.25, 0.5), (0.25, 0.5, 0.75, 1)),)
    assert (train.held_out, test.held_out) == (False, True)
    assert test.map.path == tmp_path / "satellite/test.jpg"


def test_bad_cvogl(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*_train.pth: No such file"):
        read_cvogl(tmp_path)
    with pytest.raises(InputError, match=r"record 0: the box 5,5,5,9 has no area"):
        read_cvogl(cvogl(tmp_path, [5, 5, 5, 9]))
    (tmp_path / "CVOGL_DroneAerial_train.pth").write_text("<html>Quota exceeded</html>")
    with pytest.raises(InputError, match=r"_train.pth: it is damaged"):
        read_cvogl(tmp_path)


@pytest.mark.parametrize(("read", "make"), [(read_refcocog, refcocog), (read_cvogl, cvogl)])
def test_code_in_a_pickle_is_not_run(tmp_path, read, make):
    with pytest.raises(InputError, match=r"asks to run posix.mkdir|more than plain values"):
        read(make(tmp_path, [MakesAFolder(tmp_path / "made")]))
    assert not (tmp_path / "made").exists()


def geotext(folder, *records):
    keys = ("image", "sentences", "bboxes")
    (folder / "train.json").write_text(
        json.dumps([dict(zip(keys, r, strict=True)) for r in records])
    )
    return folder


def test_geotext_has_nulls_and_overhanging_boxes(tmp_path):
    boxes = [[0.125, 0.5, 0.5, 0.25], None, [0.5, 0.5, 0.5, 0.5]]
    first, second = read_geotext(
        geotext(
            tmp_path,
            ("train/0839/a.jpeg", ["a hall", "a road", None], boxes),
            ("train/0839/b.jpeg", ["a pond"], None),
            ("train/0840/c.jpeg", None, boxes[2:]),
        )
    )
    assert [(one.texts, one.box) for one in first.targets] == [
        (("a hall",), (0, 0.375, 0.375, 0.625)),
        ((), (0.25, 0.25, 0.75, 0.75)),
    ]
    assert (first.scene, second.scene) == ("0839", "0840")
    assert second.view.path == tmp_path / "train/0840/c.jpeg"


def test_bad_geotext(tmp_path):
    with pytest.raises(InputError, match="record 0: it has 2 sentences for 1 boxes"):
        read_geotext(geotext(tmp_path, ("a.jpeg", ["a", "b"], [[0.5] * 4])))
    (tmp_path / "train.json").write_text('[{"image": ')
    with pytest.raises(InputError, match=r"cannot read .*train.json: .* line 1"):
        read_geotext(tmp_path)


def table(folder, text):
    for name, size in {"v": (200, 100), "w": (200, 100), "m": (50, 50), "n": (50, 50)}.items():
        blank(folder / f"{name}.png", *size)
    (folder / "pairs.csv").write_text(text)
    return read_pair_table(folder / "pairs.csv")


def test_table_groups_rows_into_pairs(tmp_path):
    first, second = table(
        tmp_path,
        HEADER + 'a,train,v.png,m.png,"red, long hall",,,20,10,100,50,5,10,25,50\n'
        "b,Test,w.png,n.png,a pond,,,,,,,0,0,25,25\n"
        "a,train,v.png,m.png,,0,75,,,,,0,0,25,25\n",
    )
    assert first.targets == (
        Target(("red, long hall",), (0.1, 0.1, 0.5, 0.5), (0.3, 0.3), (0.1, 0.2, 0.5, 1)),
        Target((), None, (0, 0.75), (0, 0, 0.5, 0.5)),
    )
    assert second.targets == (Target(("a pond",), None, None, (0, 0, 0.5, 0.5)),)
    assert (first.held_out, second.held_out) == (False, True)


def test_table_without_a_split_is_split_by_scene(tmp_path):
    lines = ["scene,file,map,text,map_x0,map_y0,map_x1,map_y1"]
    for number in range(80):
        blank(tmp_path / f"{number}.png", 8, 8)
        lines.append(f"place {number // 2},{number}.png,{number}.png,a hall,0,0,4,4")
    sides = [pair.held_out for pair in table(tmp_path, "\n".join(lines))]
    assert sides[::2] == sides[1::2]
    assert 0 < sum(sides) < 30


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,test,w.png,n.png,hall,,,,,,,0,0,9,9", "'a' is in both the train and the test split"),
        ("b,test,w.png,m.png,hall,,,,,,,0,0,9,9", "'.*m.png' is in both"),
        ("b,val,w.png,n.png,hall,,,,,,,0,0,9,9", "split is 'val'"),
        (",test,w.png,n.png,hall,,,,,,,0,0,9,9", "scene is empty"),
        ("b,test,w.png,n.png,,,,,,,,0,0,9,9", "the prompt is empty"),
        ("b,test,w.png,n.png,,300,5,,,,,0,0,9,9", "the point 300,5 is outside the 200x100"),
        ("b,test,w.png,n.png,hall,,,,,,,60,0,70,9", "the box 60,0,70,9 is outside the 50x50"),
        ("b,test,w.png,n.png,hall,,,,,,,,,,", "map_x0,map_y0,map_x1,map_y1 are empty"),
        ("b,test,w.png,n.png,hall,,,,,,,0,0,9,", "map_y1 is missing"),
        ("b,test,gone.png,n.png,hall,,,,,,,0,0,9,9", "cannot read the image .*gone.png"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    with pytest.raises(InputError, match=f"pairs.csv row 3: {message}"):
        table(tmp_path, f"{HEADER}a,train,v.png,m.png,hall,,,,,,,0,0,9,9\n{row}\n")


@pytest.mark.parametrize(
    ("text", "mirrored"),
    [
        ("Left of the rightmost car", "right of the leftmost car"),
        ("the upper-left, right-hand roof", "the upper-right, left-hand roof"),
        ("the car on the right next to a tree", "the car on the left next to a tree"),
        ("a bright upright post right next to leftovers",) * 2,
    ],
)
def test_a_flip_swaps_left_and_right(text, mirrored):
    assert mirrored_words(text) == mirrored


def test_simulated_views_keep_boxes_and_words_true(tmp_path):
    image = np.zeros((200, 400, 3), np.uint8)
    image[20:80, 10:90, 0] = image[120:190, 300:390, 1] = 255
    write_image(tmp_path / "photo.png", image)
    boxes = {(0.025, 0.1, 0.225, 0.4): (0, "left"), (0.75, 0.6, 0.975, 0.95): (1, "right")}
    targets = tuple(Target.boxed((side,), box, box) for box, (_, side) in boxes.items())
    photo, rng = Picture(tmp_path / "photo.png"), np.random.default_rng(0)
    pairs = [simulated_pair(rng, Pair("a", False, photo, photo, targets)) for _ in range(40)]
    assert {pair.view.mirrored for pair in pairs} == {False, True}
    assert {len(pair.targets) for pair in pairs} == {1, 2}
    for pair in pairs:
        assert pair.map == photo
        for target in pair.targets:
            assert inside(pair.view, target.box)[..., boxes[target.map_box][0]].mean() > 240
            assert target.texts == (("left",) if target.point[0] < 0.5 else ("right",))


class Chequers:
    """A corpus of one scene: bright squares on dark ground."""

    def object_scene(self, rng, held_out):
        ids, things = np.zeros((160, 160), np.uint16), []
        for number, (row, column) in enumerate(np.ndindex(4, 4), 1):
            x, y = 40 * column + 10, 40 * row + 10
            ids[y : y + 16, x : x + 20] = number
            outline = np.array([[x, y], [x + 20, y], [x + 20, y + 16], [x, y + 16]], np.float32)
            things.append(SceneObject(number, "house", outline))
        image = np.repeat(np.where(ids, 230, 20).astype(np.uint8)[..., None], 3, axis=2)
        return Scene(image, image, 0 * ids, np.ones(3), ids, tuple(things), 1.0, True, False)


def test_generated_pairs_show_each_object_in_both_boxes(tmp_path):
    write_pairs(tmp_path / "pairs.csv", Chequers(), (0,), 30, 10, 112)
    pairs = read_pair_table(tmp_path / "pairs.csv")
    assert [pair.held_out for pair in pairs] == [True] * 10 + [False] * 30
    shifts = []
    for pair in pairs:
        assert len(pair.targets) >= 2
        for target in pair.targets:
            assert target.texts
            for picture, box in ((pair.view, target.box), (pair.map, target.map_box)):
                assert inside(picture, box).mean() > np.percentile(picture.read(), (5, 95)).mean()
            shifts.append(np.subtract(target.box, target.map_box).reshape(2, 2).mean(axis=0))
    assert 0.05 < np.linalg.norm(shifts, axis=1).mean() < 0.12
