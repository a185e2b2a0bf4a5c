import numpy as np
import pytest

from mopt_ros.core.atomic import replacing
from mopt_ros.errors import InputError
from mopt_ros.files.flight import FrameTable, frame_name, prompt_of, read_prompt_rows
from mopt_ros.files.images import read_image, write_image
from mopt_ros.files.table import read_table
from mopt_ros.locate.fix import Fix, Position, Status
from mopt_ros.locate.prompt import Prompt
from mopt_ros.replay.scoring import Truth, score


def table(tmp_path, text, name="table.csv", encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return tmp_path / name


@pytest.mark.parametrize(
    "text",
    [
        'id,file,x,y,text\n7,frames/a.jpg,10.5,20,"the red, flat roof"\n',
        '\ufeffID, File, X, Y, Text\r\n\r\n7, frames/a.jpg, 10.5, 20, "the red, flat roof"\r\n,,',
        "Flight of Monday;;;;\n\nid;file;x;y;text\n7;frames\\a.jpg;10,5;20;the red, flat roof\n",
        "text\ty\tx\tfile\tid\tnotes\nthe red, flat roof\t2e1\t+10.5\t./frames/a.jpg\t7",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    (row,) = read_prompt_rows(table(tmp_path, text))
    assert (row.text("id"), frame_name(row)) == ("7", "frames/a.jpg")
    assert prompt_of(row) == Prompt((10.5, 20), None, "the red, flat roof")


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("1,a.jpg,ten,20,", "row 3: x is 'ten'"),
        ("1,a.jpg,10,,", "y is missing"),
        ('1,a.jpg,"1,234",5,', "could be 1.234 or 1234"),
        ("1,a.jpg,,,red, flat roof", "more cells"),
    ],
)
def test_a_bad_row_names_its_fault_and_spares_the_others(tmp_path, line, fault):
    good, bad = read_prompt_rows(table(tmp_path, f"id,file,x,y,text\n0,a.jpg,1,2,\n{line}\n"))
    assert prompt_of(good).point == (1, 2)
    with pytest.raises(InputError, match=fault):
        prompt_of(bad)


@pytest.mark.parametrize(
    ("text", "encoding", "fault"),
    [
        ("", "utf-8", "no header"),
        ("id,file,x,X\n", "utf-8", "two columns for x"),
        ("id,file,u,v\n1,a.jpg,3,4\n", "utf-8", "has no prompts"),
        ("id,file,text\n1,a.jpg,café\n", "cp1252", "not UTF-8"),
        ('id,file,text\n1,a.jpg,"the pool\n2,a.jpg,the car\n', "utf-8", "row 2: a quotation mark"),
    ],
)
def test_an_unusable_table_is_refused_with_the_cause(tmp_path, text, encoding, fault):
    with pytest.raises(InputError, match=fault):
        read_prompt_rows(table(tmp_path, text, encoding=encoding))


@pytest.mark.parametrize(
    ("column", "cell", "number"),
    [
        ("height_m", "120,5 m", 120.5),
        ("Pitch (°)", "\u221245°", -45),
        ("x", "1\xa0126", 1126),
        ("Latitude [deg]", "33.5 S", -33.5),
        ("lon", "47,125", 47.125),
        ("lon", "122 deg 7' 30'' W", -122.125),
        ("height_m", "120 ft", "not a plain number"),
        ("lat", "33.5 E", "not a plain number"),
        ("x", "1.126", "could be 1.126 or 1126"),
        ("x", "1,126", "could be 1.126 or 1126"),
    ],
)
def test_a_number_is_read_in_its_one_meaning_or_not_at_all(tmp_path, column, cell, number):
    (row,) = read_table(table(tmp_path, f"id;{column}\n1.5;{cell}\n"), ["id"])
    name = list(row.cells)[1]
    if isinstance(number, str):
        with pytest.raises(InputError, match=number):
            row.number(name)
    else:
        assert row.number(name) == number


def test_other_cells_show_which_mark_is_the_decimal_one(tmp_path):
    (row,) = read_table(table(tmp_path, "lat;altitude_m;x\n32,1026;829,842;1.126\n"), ["lat"])
    assert row.number("altitude_m") == 829.842
    with pytest.raises(InputError, match="could be"):
        row.number("x")


def test_our_column_names_come_before_their_aliases(tmp_path):
    (row,) = read_table(table(tmp_path, "image,file,width,height\n7,a.jpg,1280,720\n"), ["file"])
    assert (row.text("file"), row.number("height_m")) == ("a.jpg", None)


def test_pictures_are_found_by_the_names_that_windows_gave_them(tmp_path):
    for shade, name in enumerate(["day1/a.png", "day2/a.png", "day2/B.PNG"]):
        write_image(tmp_path / name, np.full((64, 64, 3), shade, np.uint8))
    names = ["C:\\Flights\\day1\\a.png", "C:\\Flights\\day2\\a.png", "Day2\\b.png", "day3/a.png"]
    frames = FrameTable(table(tmp_path, "\n".join(["file", *names])))
    for shade, name in enumerate(["C:/Flights/day1/a.png", "day2/a.png", "b.png"]):
        assert frames.frame(name).image[0, 0, 0] == shade
    with pytest.raises(InputError, match="No such file"):
        frames.frame("day3/a.png")
    with pytest.raises(InputError, match="could be"):
        frames.frame("a.png")


def test_two_rows_never_come_to_mean_one_picture(tmp_path):
    write_image(tmp_path / "a.png", np.zeros((64, 64, 3), np.uint8))
    frames = FrameTable(table(tmp_path, "file\nC:\\day1\\a.png\nC:\\day2\\a.png"))
    with pytest.raises(InputError, match="could be"):
        frames.frame("C:/day2/a.png")


def test_frames_take_what_telemetry_there_is(tmp_path):
    write_image(tmp_path / "a.png", np.full((90, 160, 3), (200, 20, 30), np.uint8))
    frames = FrameTable(
        table(
            tmp_path,
            "file,Latitude,longitude,yaw_deg,hfov_deg\na.png,47.5,8.25,NaN,90\nb.png,,,,\n",
        )
    )
    frame = frames.frame("a.png")
    assert (frame.telemetry.lat, frame.telemetry.lon, frame.telemetry.yaw_deg) == (47.5, 8.25, None)
    assert frame.camera.fx == pytest.approx(80)
    assert frame.image[0, 0].tolist() == [200, 20, 30]
    with pytest.raises(InputError, match="cannot read the image"):
        frames.frame("b.png")
    with pytest.raises(InputError, match="no row for"):
        frames.frame("c.png")


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_picture_that_was_cut_off_is_refused(tmp_path, suffix, kept):
    path = tmp_path / f"a{suffix}"
    write_image(path, np.random.default_rng(0).integers(256, size=(200, 200, 3), dtype=np.uint8))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match="damaged"):
        read_image(path)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = table(tmp_path, "old")

    def fill_the_disk():
        with replacing(path) as partial:
            partial.write_text("half")
            raise OSError(28, "No space left on device")

    with pytest.raises(InputError, match="No space left"):
        fill_the_disk()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_private_file_stays_private(tmp_path):
    path = table(tmp_path, "old")
    path.chmod(0o600)
    with replacing(path) as partial:
        partial.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def fix_at(lat, status=Status.MATCHED):
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * 1e-4 + (lat, 8)
    return Fix(status, position=Position(lat, 8, 4, (1, 0, 1)), confidence=1).outlined(square)


def test_scores_count_a_missing_fix_as_a_miss():
    # 0, 5.6 and 33 m off, and none.
    fixes = [
        fix_at(47),
        fix_at(47.00005),
        fix_at(47.0003),
        Fix.refused("no"),
        fix_at(47, Status.TELEMETRY),
    ]
    figures = score([("a", fix) for fix in fixes], {"a": Truth(47, 8, (8, 47, 8.0001, 47.0001))})
    assert figures == pytest.approx(
        {
            "prompts": 5, "median_m": 5.559, "within_5_m": 0.4, "within_10_m": 0.6, "matched": 0.6,
            "wrong": 0.333, "covered": 0.333, "median_radius_m": 4, "acc_25": 0.6, "acc_50": 0.4,
            "mean_iou": 0.467, "answered": 0.8, "held": 0.5,
        },
        abs=0.001,
    )  # fmt: skip
