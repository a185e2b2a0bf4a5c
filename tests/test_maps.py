import numpy as np
import pyproj
import pytest
import rasterio
from rasterio import Affine
from rasterio.control import GroundControlPoint

from mopt_ros.errors import MapError
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.local_frame import LocalFrame
from mopt_ros.maps.dem import Dem
from mopt_ros.maps.satellite import SatelliteMap

LAT, LON = 44.0512, -123.0731
FRAME = LocalFrame.near(LAT, LON)
HERE = FRAME.to_local(LAT, LON)
GRID = Grid.centred(FRAME, HERE + np.array([7, -4]), 80, 160)


def placement(crs, pixel, turn=0):
    """Puts the corner between pixels 199 and 200, both ways, at LAT, LON."""
    x, y = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(LON, LAT)
    steps = (
        Affine.translation(x, y),
        Affine.rotation(turn),
        Affine.scale(pixel, -pixel),
        Affine.translation(-200, -200),
    )
    return Affine(
        *np.linalg.multi_dot([np.reshape(tuple(step), (3, 3)) for step in steps]).ravel()[:6]
    )


def write(path, bands, crs="EPSG:32610", transform=None, **profile):
    if "gcps" not in profile:
        profile["transform"] = transform or placement(crs, 0.5)
    count, height, width = bands.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, crs, dtype=bands.dtype, **profile
    ) as file:
        file.write(bands)
    return path


def marked(count=3, dtype="uint8", ground=60, mark=250):
    bands = np.full((count, 400, 400), ground, dtype)
    bands[:, 190:210, 190:210] = mark
    return bands


def miss_m(path, grid=GRID):
    weights = SatelliteMap(path).read(grid)[..., 0].astype(float)
    weights = (weights - np.median(weights[weights > 0])).clip(0)
    return np.linalg.norm(np.average(grid.centres_m().reshape(-1, 2), 0, weights.ravel()) - HERE)


@pytest.mark.parametrize(
    ("crs", "pixel", "turn"),
    [
        ("EPSG:32610", 0.5, 0),
        ("EPSG:4326", 5e-6, 0),
        ("EPSG:3857", 0.6, 0),
        ("EPSG:2992", 1.5, 0),
        ("EPSG:32610", 0.4, 33),
    ],
)
@pytest.mark.parametrize("grid", [GRID, GRID.coarsened(4), GRID.refined(3)])
def test_one_place_is_one_place_in_any_crs_and_at_any_resolution(tmp_path, crs, pixel, turn, grid):
    path = write(tmp_path / "map.tif", marked(), crs, placement(crs, pixel, turn))
    assert miss_m(path, grid) < 0.1


def test_a_map_is_placed_by_its_control_points(tmp_path):
    a, _, c, _, e, f = tuple(placement("EPSG:32610", 0.5))[:6]
    gcps = [
        GroundControlPoint(row, col, c + a * col, f + e * row)
        for row in (0, 400)
        for col in (0, 400)
    ]
    assert miss_m(write(tmp_path / "map.tif", marked(), gcps=gcps)) < 0.1


def test_grey_and_deep_maps_come_out_as_bytes(tmp_path):
    assert miss_m(write(tmp_path / "grey.tif", marked(1))) < 0.1
    deep = write(tmp_path / "deep.tif", marked(4, "uint16", 900, 3800))
    assert miss_m(deep) < 0.2
    assert SatelliteMap(deep).read(GRID).max() == 255


def test_a_palette_gives_its_colours(tmp_path):
    path = write(tmp_path / "map.tif", marked(1, ground=1, mark=2))
    with rasterio.open(path, "r+") as file:
        file.write_colormap(1, {1: (10, 90, 20), 2: (200, 30, 40)})
    assert SatelliteMap(path).read(GRID)[0, 0].tolist() == [10, 90, 20]


def test_only_missing_data_is_black(tmp_path):
    satellite_map = SatelliteMap(
        write(tmp_path / "map.tif", marked(ground=0, mark=255), nodata=255)
    )
    assert not satellite_map.shows(FRAME, HERE)
    assert satellite_map.shows(FRAME, HERE + 30)
    assert not satellite_map.shows(FRAME, HERE + 300)
    assert satellite_map.coverage(Grid.centred(FRAME, HERE, 400, 100)) == pytest.approx(
        0.25, abs=0.02
    )


def test_a_huge_map_is_read_by_window(tmp_path):
    path, side = tmp_path / "huge.tif", 200_000  # 120 GB if it were loaded
    profile = {
        "tiled": True,
        "blockxsize": 1024,
        "blockysize": 1024,
        "sparse_ok": True,
        "BIGTIFF": "YES",
    }
    with rasterio.open(
        path,
        "w",
        "GTiff",
        side,
        side,
        3,
        "EPSG:32610",
        placement("EPSG:32610", 0.5),
        "uint8",
        **profile,
    ) as file:
        file.write(marked(), window=((0, 400), (0, 400)))
    assert miss_m(path) < 0.1


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_unusable_maps_name_their_fault(tmp_path):
    (tmp_path / "notes.tif").write_text("not a picture")
    write(tmp_path / "photo.tif", marked(), None, Affine.identity())
    write(tmp_path / "mixed.tif", marked(), "EPSG:4326", placement("EPSG:32610", 0.5))
    faults = {
        "gone": "does not exist",
        "notes": "cannot read",
        "photo": "not georeferenced",
        "mixed": "do not fit its CRS",
    }
    for name, fault in faults.items():
        with pytest.raises(MapError, match=fault):
            SatelliteMap(tmp_path / f"{name}.tif")


def test_a_map_that_was_cut_off_is_called_damaged(tmp_path):
    path = write(tmp_path / "map.tif", marked())
    path.write_bytes(path.read_bytes()[:100_000])
    with pytest.raises(MapError, match="damaged"):
        SatelliteMap(path).read(GRID)


def test_a_dem_gives_heights_and_knows_its_voids(tmp_path):
    # Pixels of 10 m, rising 1 m for each to the east.
    heights = np.tile(500 + np.arange(400, dtype="float32"), (1, 400, 1))
    heights[:, 140:160, 140:160] = -9999
    terrain = Dem(
        write(tmp_path / "dem.tif", heights, transform=placement("EPSG:32610", 10))
    ).terrain(FRAME, HERE)
    assert terrain.height_m(np.array([HERE, HERE + np.array([100, 0])])) == pytest.approx(
        [699.5, 709.5], abs=0.05
    )
    void = HERE + np.array([-500, 500])
    assert terrain.is_surveyed(HERE)
    assert not terrain.is_surveyed(void)
    assert terrain.height_m(void) == pytest.approx(650, abs=12)


def test_a_dem_in_feet_gives_metres(tmp_path):
    path = write(tmp_path / "dem.tif", np.full((1, 400, 400), 1000, "int16"))
    with rasterio.open(path, "r+") as file:
        file.units = ["ft"]
    assert Dem(path).terrain(FRAME, HERE).height_m(HERE) == pytest.approx(304.8, abs=0.01)


def test_heights_on_a_grid_of_feet_must_name_their_unit(tmp_path):
    path = write(tmp_path / "dem.tif", np.full((1, 400, 400), 1000, "int16"), "EPSG:2992")
    with pytest.raises(MapError, match="does not say what its heights are in"):
        Dem(path)


def test_a_picture_is_no_dem(tmp_path):
    with pytest.raises(MapError, match="colour picture"):
        Dem(write(tmp_path / "map.tif", marked()))
