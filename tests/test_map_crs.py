"""Maps and DEMs lie where GDAL puts them, or are refused with the remedy."""

import re

import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.warp
from PIL import Image
from rasterio.vrt import WarpedVRT

from mopt_ros.errors import MapError
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.local_frame import LocalFrame
from mopt_ros.maps.dem import Dem
from mopt_ros.maps.satellite import SatelliteMap

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def wkt(code, dialect="WKT1_GDAL", without=()):
    text = pyproj.CRS(code).to_wkt(dialect)
    for node in without:
        text = re.sub(rf",{node}\[.*?\]", "", text)
    return text


def with_shift(code, shift, without=("AUTHORITY",)):
    text = wkt(code, without=("TOWGS84", *without))
    return re.sub(r"(SPHEROID\[[^][]*(\[.*?\])?\])", rf"\1,TOWGS84[{shift}]", text)


def write(folder, crs, lat, lon, pixel=0.5, form="prj", placed_as=None):
    """A grey picture with a bright square, which GDAL puts at the place."""
    placed_as = rasterio.CRS.from_user_input(placed_as or crs)
    (x,), (y,) = rasterio.warp.transform("EPSG:4326", placed_as, [lon], [lat])
    values = np.full((200, 200), 60, np.uint8)
    values[90:110, 90:110] = 250
    west, north = x - 100 * pixel, y + 100 * pixel
    if form == "prj":
        Image.fromarray(values).save(path := folder / "map.png")
        world = (pixel, 0, 0, -pixel, west + pixel / 2, north - pixel / 2)
        path.with_suffix(".pgw").write_text("\n".join(f"{one:.12f}" for one in world))
        path.with_suffix(".prj").write_text(crs, "utf-8-sig")
        return path
    place, path = rasterio.Affine(pixel, 0, west, 0, -pixel, north), folder / "map.tif"
    with rasterio.open(path, "w", "GTiff", 200, 200, 1, crs, place, "uint8") as file:
        file.write(values, 1)
    return path


def grid_at(lat, lon):
    return Grid.centred(LocalFrame(lat, lon), np.zeros(2), 40, 160)


def square_m(values, grid):
    assert values.max() > 200
    return np.average(grid.centres_m().reshape(-1, 2), 0, (values - 60.0).clip(0).ravel())


CASES = {
    "ESRI's WKT, in US feet": (wkt(2232, "WKT1_ESRI"), 38.9, -105.0, 1.5),
    "ESRI's WKT of an old datum": (wkt(27700, "WKT1_ESRI"), 52.0, -1.0, 0.5),
    "WKT 2, northing first": (wkt(31467, "WKT2_2019"), 50.0, 9.0, 0.5),
    "southing and westing": (wkt(2065, "WKT2_2019"), 50.0, 15.0, 0.5),
    "westing and southing": (wkt(2053), -26.0, 29.0, 0.5),
    "polar": (wkt(32661, "WKT2_2019"), 85.0, 20.0, 0.5),
    "grads from Paris": (wkt(4807), 48.0, 2.0, 5e-6),
    "Lambert from Paris": (wkt(27572), 48.0, 2.0, 0.5),
    "NAD27 with no grid": (wkt(26710), 44.0, -123.0, 0.5),
    "with heights": (wkt("EPSG:26910+5703"), 44.0, -123.0, 0.5),
    "TOWGS84 of a known datum": (with_shift(23032, "-87,-98,-121,0,0,0,0"), 50.0, 9.0, 0.5),
    "TOWGS84 and a code": (with_shift(23032, "-87,-98,-121,0,0,0,0", ()), 56.0, 9.0, 0.5),
    "TOWGS84 alone": ("+proj=utm +zone=32 +ellps=intl +towgs84=-87,-98,-121", 50.0, 9.0, 0.5),
    "GRS 80 alone": ("+proj=utm +zone=32 +ellps=GRS80", 50.0, 9.0, 0.5),
    "a modern datum with no shift": (wkt(4547), 30.0, 114.0, 0.5),
    "a county system": (wkt("ESRI:103768", "WKT1_ESRI"), 45.0, -93.1, 1.5),
    "a PROJ4 extension": (wkt(3857, without=["AUTHORITY"]), 32.0, 35.0, 0.5),
    "a sphere with the null grid": ("+proj=merc +R=6378137 +nadgrids=@null", 32.0, 35.0, 0.5),
    "a plain sphere": ("+proj=sinu +R=6371007.181", 32.0, 5.0, 0.5),
    "Mercator on the ellipsoid": (wkt(3395), 32.0, 35.0, 0.5),
}


@pytest.mark.parametrize("form", ["prj", "tif"])
@pytest.mark.parametrize(("crs", "lat", "lon", "pixel"), CASES.values(), ids=CASES)
def test_a_map_lies_where_gdal_warps_it(tmp_path, form, crs, lat, lon, pixel):
    path, grid = write(tmp_path, crs, lat, lon, pixel, form), grid_at(lat, lon)
    place = rasterio.Affine(0.25, 0, grid.west_m, 0, -0.25, grid.north_m)
    target = {"crs": grid.frame.crs, "transform": place, "width": 160, "height": 160}
    with (
        rasterio.open(path) as file,
        WarpedVRT(file, file.crs or crs, resampling=1, **target) as warped,
    ):
        expected_m = square_m(warped.read(1), grid)
    found_m = square_m(SatelliteMap(path, accuracy_m=20).read(grid)[..., 0], grid)
    assert found_m == pytest.approx(expected_m, abs=0.1)


OLD_WEB_MERCATORS = {
    "EPSG:3785": wkt(3785),
    "with no extension": wkt(3785, without=["EXTENSION"]),
    "with no code either": wkt(3785, without=["EXTENSION", "AUTHORITY"]),
    "ESRI:102113": wkt("ESRI:102113", "WKT1_ESRI"),
    "ESRI's EPSG:3857": wkt(3857, "WKT1_ESRI"),
    "EPSG:3857 with no extension or code": wkt(3857, without=["EXTENSION", "AUTHORITY"]),
    "Google's": wkt(900913, without=["EXTENSION", "AUTHORITY"]),
}


@pytest.mark.parametrize("form", ["prj", "tif"])
@pytest.mark.parametrize("crs", OLD_WEB_MERCATORS.values(), ids=OLD_WEB_MERCATORS)
def test_every_spelling_of_web_mercator_is_web_mercator(tmp_path, form, crs):
    path, grid = write(tmp_path, crs, 32, 35, form=form, placed_as="EPSG:3857"), grid_at(32, 35)
    assert square_m(SatelliteMap(path).read(grid)[..., 0], grid) == pytest.approx((0, 0), abs=0.1)
    assert Dem(path).terrain(grid.frame, np.zeros(2)).is_surveyed(np.zeros(2))


@pytest.mark.parametrize("kind", [SatelliteMap, Dem])
@pytest.mark.parametrize(
    ("crs", "placed_as", "fault"),
    [
        (wkt(2435), None, r"Beijing 1954, comes to WGS 84 only within \d\d.*gdalwarp"),
        ("+proj=utm +zone=50 +ellps=intl", None, "no known shift.*-s_srs"),
        ("+proj=utm +zone=50 +ellps=krass +towgs84=0,0,0", None, "no known shift"),
        ("+proj=merc +R=6378137 +towgs84=0,0,0", None, r"only within 18\d\d\d"),
        ("+proj=utm +zone=50 +ellps=krass +nadgrids=gone.gsb", "EPSG:32650", "grid gone.gsb"),
        ('LOCAL_CS["site",UNIT["metre",1]]', "EPSG:32650", "not tied to the Earth"),
    ],
)
def test_a_datum_with_no_usable_shift_is_refused(tmp_path, kind, crs, placed_as, fault):
    with pytest.raises(MapError, match=fault):
        kind(write(tmp_path, crs, 30, 114, placed_as=placed_as))


def test_a_shift_that_contradicts_the_published_ones_is_refused(tmp_path):
    with pytest.raises(MapError, match=r"ED50, comes to WGS 84 only within 8\d"):
        SatelliteMap(write(tmp_path, with_shift(23032, "0,0,0,0,0,0,0"), 50, 9))


def test_a_datum_must_be_as_good_as_the_map_or_as_a_dems_pixel(tmp_path):
    path = write(tmp_path, wkt(30169), 36, 140)  # Tokyo: 9 m without its grid.
    for kind in SatelliteMap, Dem:
        kind(path)
        with pytest.raises(MapError, match=r"give --map-accuracy \d .* or reproject"):
            kind(path, accuracy_m=0.9)
    Dem(write(tmp_path, wkt(30169), 36, 140, pixel=30), accuracy_m=0.9)


@pytest.mark.parametrize(("unit", "metres"), [("Foot_US", 18.288), ("cm", 0.6), ("metre", 60)])
def test_a_dems_unit_is_read_in_any_spelling(tmp_path, unit, metres):
    with rasterio.open(path := write(tmp_path, "EPSG:32632", 50, 9, 10, "tif"), "r+") as file:
        file.units = [unit]
    aside_m = np.array([500.0, 0])
    assert Dem(path).terrain(LocalFrame(50, 9), aside_m).height_m(aside_m) == pytest.approx(metres)
