import csv
import json
import math
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest
from photos import save_photo

from mopt_ros.cli import main
from mopt_ros.files.images import read_image, write_image
from mopt_ros.geometry.local_frame import distance_m

PIXEL = (530, 420)  # on a road


@pytest.fixture
def flight(flown, tmp_path, monkeypatch):
    """A folder with one frame, its tables and its map, as the working directory."""
    monkeypatch.chdir(tmp_path)
    shot = flown.shot(5)
    write_image(tmp_path / "a.jpg", shot.frame.image)
    (tmp_path / "map.tif").symlink_to(flown.map_path)
    (tmp_path / "junk.jpg").write_text("junk")
    told = {
        name: value for name, value in asdict(shot.frame.telemetry).items() if value is not None
    }
    told["hfov_deg"] = 2 * math.degrees(math.atan(640 / shot.frame.camera.fx))
    values = ",".join(map(str, told.values()))
    (tmp_path / "frames.csv").write_text(
        f"file,{','.join(told)}\na.jpg,{values}\njunk.jpg,{values}\n"
    )
    (tmp_path / "prompts.csv").write_text("id,file,x,y\ngood,a.jpg,530,420\n")
    truth = shot.truth_at(PIXEL)
    (tmp_path / "truth.csv").write_text(f"id,lat,lon\ngood,{truth.lat},{truth.lon}\n")
    return truth, [f"--{name.split('_')[0]}={value}" for name, value in told.items()]


def test_locate_prints_geojson_and_draws_the_overlay(flight, tmp_path, capsys):
    truth, pose = flight
    assert (
        main(
            [
                "locate",
                "a.jpg",
                "--map",
                "map.tif",
                "--point",
                "530,420",
                "--overlay",
                "out/a.png",
                *pose,
            ]
        )
        == 0
    )
    point = json.loads(capsys.readouterr().out)["features"][0]
    lon, lat = point["geometry"]["coordinates"]
    assert point["properties"]["status"] == "matched"
    assert distance_m(lat, lon, truth.lat, truth.lon) < 2
    assert 10 < point["properties"]["radius95_m"] < 12
    assert read_image(tmp_path / "out/a.png").shape[1] > 1400


@pytest.fixture
def dji_photo(flown, flight, tmp_path):
    """The flight's frame at half its size and turned by its tag, with the telemetry inside."""
    frame = flown.shot(5).frame
    told = frame.telemetry
    dji = {
        "GpsLatitude": told.lat, "GpsLongitude": told.lon, "RelativeAltitude": told.height_m,
        "GimbalYawDegree": told.yaw_deg, "GimbalPitchDegree": told.pitch_deg,
        "GimbalRollDegree": told.roll_deg, "CalibratedFocalLength": frame.camera.fx,
        "CalibratedOpticalCenterX": 640, "CalibratedOpticalCenterY": 360,
    }  # fmt: skip
    (tmp_path / "DCIM").mkdir()
    save_photo(tmp_path / "DCIM/DJI_1.JPG", frame.image[::2, ::2], {0x0112: 6}, dji)
    return flight[0], f"{360 - PIXEL[1] // 2},{PIXEL[0] // 2}"


def test_a_dji_photo_needs_only_a_map_and_a_point(dji_photo, capsys):
    truth, point = dji_photo
    assert main(["locate", "DCIM/DJI_1.JPG", "--map", "map.tif", "--point", point]) == 0
    printed = capsys.readouterr()
    found = json.loads(printed.out)["features"][0]
    assert (found["properties"]["status"], printed.err) == ("matched", "")
    assert distance_m(*found["geometry"]["coordinates"][::-1], truth.lat, truth.lon) < 2


def test_batch_takes_a_folder_of_photos(dji_photo, tmp_path):
    truth, point = dji_photo
    (tmp_path / "prompts.csv").write_text(f"id,file,x,y\n1,dji_1.jpg,{point}\n")
    assert main(["batch", "DCIM", "prompts.csv", "--map", "map.tif", "-o", "fixes.csv"]) == 0
    (fix,) = csv.DictReader((tmp_path / "fixes.csv").read_text().splitlines())
    assert distance_m(float(fix["lat"]), float(fix["lon"]), truth.lat, truth.lon) < 2


def test_what_a_photo_lacks_is_named_with_its_flag(flight, capsys):
    pose = [flag for flag in flight[1] if not flag.startswith(("--pitch", "--hfov"))]
    main(["locate", "a.jpg", "--map", "map.tif", "--point", "530,420", *pose])
    assert "does not give its pitch (--pitch), field of view (--hfov)" in capsys.readouterr().err


def test_batch_answers_every_row_in_order_and_a_bad_one_costs_only_itself(flight, tmp_path):
    rows = [
        "outside,a.jpg,5000,1",
        "junk,junk.jpg,1,1",
        "good,a.jpg,530,420",
        "empty,a.jpg,,",
        "lost,b.jpg,1,1",
        "typo,a.jpg,7oo,1",
    ]
    (tmp_path / "prompts.csv").write_text("\n".join(["id,file,x,y", *rows]))
    assert main(["batch", "frames.csv", "prompts.csv", "--map", "map.tif", "-o", "fixes.csv"]) == 0
    fixes = {
        row["id"]: row for row in csv.DictReader((tmp_path / "fixes.csv").read_text().splitlines())
    }
    assert list(fixes) == [row.split(",")[0] for row in rows]
    good = fixes.pop("good")
    assert good["status"] == "matched"
    assert distance_m(float(good["lat"]), float(good["lon"]), flight[0].lat, flight[0].lon) < 2
    causes = [
        "outside the 1280x720",
        "not a picture",
        "empty",
        "no row for the file 'b.jpg'",
        "row 7: x is '7oo'",
    ]
    for fix, cause in zip(fixes.values(), causes, strict=True):
        assert (fix["status"], fix["lat"]) == ("none", "")
        assert cause in fix["reason"]


def test_eval_scores_the_same_fixes(flight, capsys):
    assert main(["eval", "frames.csv", "prompts.csv", "truth.csv", "--map", "map.tif"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert (figures["prompts"], figures["within_5_m"], figures["covered"]) == (1, 1, 1)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("locate a.jpg --map gone.tif --point 1,1", "the map gone.tif does not exist"),
        ("locate a.jpg --map a.jpg --point 1,1", "not georeferenced"),
        ("locate a.jpg --map junk.jpg --point 1,1", "cannot read the map"),
        ("locate a.jpg --map map.tif --dem gone.tif --point 1,1", "the DEM gone.tif"),
        ("locate gone.jpg --map map.tif --point 1,1", "No such file"),
        ("locate junk.jpg --map map.tif --point 1,1", "not a picture"),
        ("locate a.jpg --map map.tif --point 9000,1", "outside"),
        ("locate a.jpg --map map.tif --point 1", "not 2 numbers"),
        ("locate a.jpg --map map.tif", "the prompt is empty"),
        ("index", "--map"),
        ("locate a.jpg --map map.tif --point 1,1 --lat 95 --lon 1", "lat must lie"),
        ("locate a.jpg --map map.tif --point 1,1 --lat 45", "both --lat and --lon"),
        ("locate a.jpg --map map.tif --point 1,1 --map-bands 1,2,9", "no band 9"),
        ("locate a.jpg --map map.tif --point 1,1 --map-crs EPSG:2992", "a CRS of its own"),
        ("batch frames.csv prompts.csv --map map.tif -o fixes.xlsx", "end its name in"),
        ("locate a.jpg --map map.tif --point 1,1 --map-accuracy nan", "accuracy"),
        ("locate a.jpg --map map.tif --point 1,1 --overlay a.jpg", "one of the inputs"),
        ("locate a.jpg --map map.tif --point 1,1 --overlay a.txt", ".png or .jpg"),
        ("locate a.jpg --map map.tif --point 1,1 --bundle gone", "gone"),
        ("batch frames.csv prompts.csv --map map.tif -o prompts.csv", "one of the inputs"),
        ("batch frames.csv prompts.csv --map map.tif -o a.jpg/fixes.csv", "cannot write"),
        ("batch prompts.csv frames.csv --map map.tif -o fixes.csv", "no header row with"),
        ("train gone.toml", "cannot read"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_cause(flight, capsys, command, cause):
    assert main(command.split()) == 2
    printed = capsys.readouterr()
    (line,) = printed.err.splitlines()
    assert cause in line
    assert not printed.out


def test_without_a_map_the_commands_give_the_ray_cast(flight, tmp_path, capsys):
    truth, pose = flight
    assert main(["locate", "a.jpg", "--point", "530,420", "--overlay", "a.png", *pose]) == 0
    point = json.loads(capsys.readouterr().out)["features"][0]
    (lon, lat), properties = point["geometry"]["coordinates"], point["properties"]
    assert (properties["status"], properties["reason"]) == ("telemetry", "there is no map")
    assert distance_m(lat, lon, truth.lat, truth.lon) < properties["radius95_m"]
    assert read_image(tmp_path / "a.png").shape[1] < 1000
    assert main(["batch", "frames.csv", "prompts.csv", "-o", "fixes.csv"]) == 0
    assert "1 telemetry" in capsys.readouterr().err
    assert main(["eval", "frames.csv", "prompts.csv", "truth.csv"]) == 0
    assert main(["locate", "a.jpg", "--point", "530,420", "--map-crs", "EPSG:4326"]) == 2
    assert "give it with --map" in capsys.readouterr().err


def test_a_full_standard_output_gives_one_line():
    code = "import sys; from mopt_ros.cli import main; sys.exit(main(['doctor']))"
    with Path("/dev/full").open("w") as full:
        ended = subprocess.run(
            [sys.executable, "-c", code],
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
            check=False,
        )
    assert (ended.returncode, ended.stderr) == (2, "mopt: [Errno 28] No space left on device\n")
