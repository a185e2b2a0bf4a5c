"""`mopt world`. What needs Gazebo itself is skipped until `make sim-setup` has run."""

import math
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pyproj
import pytest
import rasterio
from test_atomic import writer

from mopt_ros.cli import main
from mopt_ros.errors import InputError
from mopt_ros.files.images import read_image
from mopt_ros.geometry.local_frame import LocalFrame
from mopt_ros.sim.gazebo.launching import plan_gazebo
from mopt_ros.sim.gazebo.route import STEP_MS, Route, Waypoint
from mopt_ros.sim.gazebo.server import pixels, running, stamp_of
from mopt_ros.sim.gazebo.world import World
from mopt_ros.sim.town import Town

GAZEBO = Path(__file__).parents[1] / ".venv" / "gazebo"
GEOD = pyproj.Geod(ellps="WGS84")
LAT, LON = -33.9, 151.2
# Bearing and distance from LAT, LON of a red, a green and a blue disc.
DISCS = ((0, 25), (100, 30), (230, 20))


def away(bearing_deg, distance_m, lat=LAT, lon=LON):
    lon, lat, _ = GEOD.fwd(lon, lat, bearing_deg, distance_m)
    return lat, lon


def write_discs(path, crs="EPSG:3857", turn_deg=0.0, lat=LAT, lon=LON):
    """A grey map of 600 px, at about 0.25 m, whose pixels are placed by PROJ alone."""
    to_crs = pyproj.Transformer.from_crs(4326, crs, always_xy=True)
    middle = to_crs.transform(lon, lat)
    step = math.dist(middle, to_crs.transform(*away(0, 0.25, lat, lon)[::-1]))
    a, b = step * math.cos(math.radians(turn_deg)), step * math.sin(math.radians(turn_deg))
    left, top = middle[0] - 300 * (a + b), middle[1] - 300 * (b - a)
    transform = rasterio.Affine(a, b, left, b, -a, top)
    columns, rows = np.meshgrid(np.arange(600) + 0.5, np.arange(600) + 0.5)
    x, y = left + a * columns + b * rows, top + b * columns - a * rows
    lons, lats = to_crs.transform(x, y, direction="INVERSE")
    bands = np.full((3, 600, 600), 90, np.uint8)
    for band, disc in zip(bands, DISCS, strict=True):
        disc_lat, disc_lon = (np.full_like(lats, value) for value in away(*disc, lat, lon))
        band[GEOD.inv(lons, lats, disc_lon, disc_lat)[2] < 3] = 240
    profile = {"width": 600, "height": 600, "count": 3, "dtype": "uint8"}
    with rasterio.open(path, "w", crs=crs, transform=transform, **profile) as raster:
        raster.write(bands)
    return path


def disc_pixels(image):
    return [np.argwhere(image[..., band] > 165).mean(axis=0)[::-1] + 0.5 for band in range(3)]


@pytest.fixture(scope="module")
def discs(tmp_path_factory):
    return write_discs(tmp_path_factory.mktemp("discs") / "map.tif", turn_deg=25)


def world(*arguments):
    return main(["world", *map(str, arguments)])


@pytest.mark.skipif(not GAZEBO.exists(), reason="needs 'make sim-setup'")
def test_gazebo_shows_the_map_where_its_own_sensors_say_it_is(discs, tmp_path):
    start, end = away(300, 12), away(120, 12)
    path = tmp_path / "path.csv"
    path.write_text("lat,lon,height_m\n{},{},100\n{},{},107\n".format(*start, *end))
    folder = tmp_path / "a world"
    options = "--pitch -90 --hfov 90 --width 400 --height 300 --rate 0.25 --compass-error 10"
    assert world(discs, "--path", path, "-o", folder, "--altitude", 40, *options.split()) == 0
    images, fixes, attitudes = [], [], []
    with running(folder, GAZEBO) as server:
        for topic, received in (("navsat", fixes), ("imu", attitudes), ("camera/image", images)):
            server.listen(f"/drone/{topic}", received.append)
        server.start_flight()
        for time_s in (4, 34):
            server.run_to(time_s)
            for received in (fixes, attitudes):
                server.wait("telemetry", lambda h=received, t=time_s: h and stamp_of(h[-1]) >= t)
        server.wait("the frames", lambda: images and stamp_of(images[-1]) >= 32)

    def at(received, time_s):
        return next(each for each in received if stamp_of(each) == time_s)

    def offset(fix, lat, lon):
        bearing_deg, _, distance_m = GEOD.inv(fix["longitudeDeg"], fix["latitudeDeg"], lon, lat)
        return bearing_deg, distance_m

    # Under way on the first leg, heading 120 degrees: 30 clockwise of east, the IMU's zero.
    fix, turn = at(fixes, 4), at(attitudes, 4)["orientation"]
    assert math.degrees(2 * math.atan2(turn["z"], turn["w"])) == pytest.approx(-40, abs=0.01)
    assert 10 < offset(fix, *start)[1] < 15
    for pixel, disc in zip(disc_pixels(pixels(at(images, 4))), DISCS, strict=True):
        bearing_deg, distance_m = offset(fix, *away(*disc))
        reach_px, angle = 200 * distance_m / (fix["altitude"] - 40), math.radians(bearing_deg - 120)
        expected = 200 + reach_px * math.sin(angle), 150 - reach_px * math.cos(angle)
        assert math.dist(pixel, expected) < 0.3  # 15 cm
    assert pixels(at(images, 4))[150, 200].tolist() == pytest.approx([90] * 3, abs=3)
    # Legs of 5 s and turns of 6 s: the end of the first lap, and the second lap's far turn.
    for time_s, place, altitude_m in ((22, start, 140), (33, end, 147)):
        assert offset(at(fixes, time_s), *place)[1] < 0.05
        assert at(fixes, time_s)["altitude"] == pytest.approx(altitude_m, abs=0.05)


@pytest.mark.parametrize(
    ("crs", "lat", "lon"),
    [("EPSG:4326", 60.0, 25.0), ("EPSG:2227", 37.8, -122.4), ("EPSG:3031", -77.8, 166.7)],
)
def test_the_ground_lies_true_in_any_crs(tmp_path, crs, lat, lon):
    assert world(write_discs(tmp_path / "m.tif", crs, 0, lat, lon), "-o", tmp_path / "w") == 0
    origin = ElementTree.parse(tmp_path / "w" / "world.sdf").find(".//spherical_coordinates")
    place = [float(origin.findtext(name)) for name in ("latitude_deg", "longitude_deg")]
    assert place == pytest.approx([lat, lon], abs=1e-8)
    mesh = tmp_path / "w" / "ground_0_0.obj"
    rows = [line.split() for line in mesh.read_text().splitlines()]
    metres, uv = (np.array([r[1:3] for r in rows if r[0] == key], float) for key in ("v", "vt"))
    image = read_image(mesh.with_suffix(".jpg"))
    # In an OBJ file, v runs up from the picture's bottom.
    corners = np.column_stack([(uv * (1, -1) + (0, 1)) * image.shape[1::-1], np.ones(4)])
    to_metres = np.linalg.lstsq(corners, metres, rcond=None)[0]
    for pixel, (bearing_deg, distance_m) in zip(disc_pixels(image), DISCS, strict=True):
        bearing = math.radians(bearing_deg)
        expected = distance_m * math.sin(bearing), distance_m * math.cos(bearing)
        assert math.dist(np.append(pixel, 1) @ to_metres, expected) < 0.1


def test_a_lap_closes_and_turns_the_short_way():
    corners = ((0, 0, 50), (0, 30, 50), (0, 30, 60), (-40, 30, 60))
    route = Route(LocalFrame(0, 0), tuple(map(Waypoint, corners)), 7)
    assert route.headings_deg() == pytest.approx([0, 0, -90, 126.87], abs=0.01)
    stretches = route.stretches()
    assert all(stretch.duration_ms % STEP_MS == 0 for stretch in stretches)
    moved = sum(np.array(each.velocity) * each.duration_ms / 1000 for each in stretches)
    assert moved == pytest.approx([0, 0, 0, math.tau])
    assert Route(route.frame, route.waypoints[:1]).stretches() == []


def test_a_path_may_cross_the_antimeridian_and_name_its_headings(tmp_path):
    path = tmp_path / "path.csv"
    path.write_text("Latitude;Longitude;Height;Heading\n-16,8;179,999;50;45\n-16,8;-179,999;50;\n")
    route = Route.read(path)
    assert route.positions_m[:, 0] == pytest.approx([-106.6, 106.6], abs=0.1)
    assert route.headings_deg() == pytest.approx([45, -90], abs=0.01)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("", "", "has 0 waypoints"),
        (f"{LON},{LAT},50", "", "row 2: lat must lie between"),
        (f"{LAT},{LON},0", "", "row 2: height_m must lie between"),
        (f"{LAT},{LON},", "", "row 2: height_m is missing"),
        (f"{LAT},{LON},50\n{LAT + 0.1},{LON},50", "", "the limit is 2.5 km"),
        (f"{-LAT},{LON},50", "", "the map shows nothing"),
        (f"{LAT},{LON},50", "--pitch 45", "pitch must lie between -90 and 0"),
        (f"{LAT},{LON},50", "--speed 0", "speed must lie between"),
        (f"{LAT},{LON},50", "--altitude nan", "altitude must lie between"),
    ],
)
def test_bad_input_is_named_and_spares_the_old_world(
    discs, tmp_path, capsys, rows, options, message
):
    folder, path = tmp_path / "w", tmp_path / "path.csv"
    assert world(discs, "-o", folder) == 0
    before = {file: file.read_bytes() for file in folder.iterdir()}
    path.write_text(f"lat,lon,height_m\n{rows}\n")
    assert world(discs, "-o", folder, "--path", path, *options.split()) == 2
    assert message in capsys.readouterr().err
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_a_killed_run_does_not_block_its_folder(discs, tmp_path):
    script = (
        "import os, sys; from mopt_ros.cli import main; from mopt_ros.sim.gazebo import world; "
        "world.write_map_ground = lambda *_: os._exit(9); main(sys.argv[1:])"
    )
    command = [sys.executable, "-c", script, "world", discs, "-o", tmp_path]
    assert subprocess.run(command, check=False).returncode == 9
    assert list(tmp_path.glob(".*"))
    assert world(discs, "-o", tmp_path) == 0
    assert not list(tmp_path.glob(".*"))


def test_a_folder_of_other_files_is_refused(discs, tmp_path, capsys):
    (tmp_path / "world.sdf").write_text("mine")
    assert world(discs, "-o", tmp_path) == 2
    assert "name a new folder" in capsys.readouterr().err
    assert (tmp_path / "world.sdf").read_text() == "mine"


def test_the_agent_reads_the_map_as_the_world_did(discs, tmp_path, monkeypatch):
    monkeypatch.chdir(discs.parent)
    assert world(discs.name, "--map-bands", "3,2,1", "-o", tmp_path) == 0
    _, arguments = plan_gazebo({"world": str(tmp_path / "world.sdf")})
    assert (arguments["map"], arguments["map_bands"]) == (str(discs), "3,2,1")
    assert "map_bands" not in plan_gazebo({"world": str(tmp_path), "map": "older.tif"})[1]


def test_the_launch_takes_the_agents_arguments_from_the_world(tmp_path):
    town = Town.generate(3, 120)
    World(town, Route.around(town.frame), altitude_m=40).write(tmp_path / "first")
    folder = Path(shutil.move(tmp_path / "first", tmp_path / "moved"))
    command, arguments = plan_gazebo({"world": str(folder), "gui": "False"})
    assert command == ["gz", "sim", "-r", "-s", "--headless-rendering", str(folder / "world.sdf")]
    assert Path(arguments.pop("map")).is_file()
    assert arguments == {
        "source": "gazebo", "use_sim_time": "true", "mount": "0,-60,0", "takeoff_altitude_m": "40.0"
    }  # fmt: skip
    assert plan_gazebo({"world": str(folder), "map": "older.tif"})[1]["map"] == "older.tif"
    for given, message in (
        ({"world": str(tmp_path)}, "not the folder of a world"),
        ({"map": "older.tif"}, "no world"),
        ({"gui": "no"}, "true or false"),
    ):
        with pytest.raises(InputError, match=message):
            plan_gazebo(given)


def test_another_programs_world_is_not_overwritten(tmp_path):
    (tmp_path / "world.json").write_text('{"mine": 1}')
    assert main(["world", "-o", str(tmp_path)]) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["world.json"]


def test_a_map_with_a_rough_datum_makes_a_world(tmp_path):
    path = write_discs(tmp_path / "map.tif", "EPSG:2435", lat=30, lon=114)
    assert main(["world", str(path), "-o", str(tmp_path / "world")]) == 0


def test_a_killed_writers_files_neither_block_a_world_nor_stay(tmp_path):
    (folder := tmp_path / "world").mkdir()
    with writer("temporary_folder(folder)", folder):
        assert any(folder.iterdir())
    assert main(["world", str(write_discs(tmp_path / "map.tif")), "-o", str(folder)]) == 0
    assert not list(folder.glob(".*"))
