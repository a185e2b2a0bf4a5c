"""One piece of ground, saved in each form that users bring, must read as the same picture."""

import functools
import http.server
import logging
import shutil
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.shutil
from PIL import Image
from rasterio import Affine
from rasterio.vrt import WarpedVRT

from mopt_ros.errors import InputError, MapError
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.local_frame import LocalFrame
from mopt_ros.maps.dem import Dem
from mopt_ros.maps.satellite import SatelliteMap

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
WORLD_M = 40_075_016.68557849
UTM = "EPSG:32610"


class Ground:
    """Smooth colours that are a formula of the place, so that no map is the reference."""

    def __init__(self, lat, lon):
        self.lat, self.lon, self.frame = lat, lon, LocalFrame.near(lat, lon)
        self.here = self.frame.to_local(lat, lon)

    def colours(self, points_m):
        east, north = np.moveaxis(points_m - self.here, -1, 0)
        waves = [np.sin(east / 5), np.sin(north / 6 + 1), np.sin(east / 17 + north / 11)]
        return 128 + 100 * np.stack(waves, axis=-1)

    def xy(self, crs):
        return pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(self.lon, self.lat)

    def placed(self, crs, pixel, left=-192, top=-192):
        x, y = self.xy(crs)
        return Affine(pixel, 0, x + left * pixel, 0, -pixel, y - top * pixel)

    def picture(self, crs, place, width=384, height=384):
        x, y = np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5)
        to_local = pyproj.Transformer.from_crs(crs, self.frame.crs, always_xy=True)
        points_m = to_local.transform(place.c + place.a * x, place.f + place.e * y)
        return self.colours(np.stack(points_m, axis=-1)).round().astype(np.uint8)

    def save(self, path, crs=UTM, pixel=0.5, left=-192, top=-192, side=384, **options):
        place = self.placed(crs, pixel, left, top)
        return save(path, self.picture(crs, place, side, side), crs, place, **options)

    def save_tiles(self, folder, name="{z}/{x}/{y}.png", zoom=18, side=256):
        tile_m, (x, y) = WORLD_M / 2**zoom, self.xy("EPSG:3857")
        first = round((x + WORLD_M / 2) / tile_m) - 1, round((WORLD_M / 2 - y) / tile_m) - 1
        for column, row in np.array(list(np.ndindex(2, 2))) + first:
            west, north = column * tile_m - WORLD_M / 2, WORLD_M / 2 - row * tile_m
            place = Affine(tile_m / side, 0, west, 0, -tile_m / side, north)
            path = folder / name.format(z=zoom, x=column % 2**zoom, y=row, up=2**zoom - 1 - row)
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(self.picture("EPSG:3857", place, side, side)).save(path, quality=95)
        return folder

    def grid(self, side_m=90, size=180):
        return Grid.centred(self.frame, self.here + np.array([3, -2]), side_m, size)

    def error(self, satellite_map, grid=None):
        """The worst pixel's, in levels of 255. A shift of 0.25 m gives 5, and a hole 28 or more."""
        grid = grid or self.grid()
        return np.abs(satellite_map.read(grid) - self.colours(grid.centres_m())).max()


GROUND = Ground(44.0512, -123.0731)


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


def save(path, values, crs, place, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    height, width, count = values.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, crs, place, values.dtype, **options
    ) as file:
        file.write(values.transpose(2, 0, 1))
    return path


@pytest.mark.parametrize(
    ("name", "driver", "options"),
    [
        ("map.tif", "COG", {"blocksize": 128}),
        ("map.gpkg", "GPKG", {"tile_format": "PNG"}),
        ("map.mbtiles", "MBTiles", {"resampling": "bilinear"}),
        ("map.jp2", "JP2OpenJPEG", {"quality": 100, "reversible": True}),
        ("map.vrt", "VRT", {}),
        ("map.png", "PNG", {"worldfile": True}),
        ("map.jpg", "JPEG", {"quality": 100, "worldfile": True}),
    ],
)
def test_a_file_of_any_format_shows_the_same_ground(tmp_path, name, driver, options):
    rasterio.shutil.copy(GROUND.save(tmp_path / "source.tif"), tmp_path / name, driver, **options)
    satellite_map = SatelliteMap(tmp_path / name)
    assert GROUND.error(satellite_map) < (8 if driver == "JPEG" else 4)
    assert GROUND.error(satellite_map, GROUND.grid(size=75)) < 8


@pytest.mark.parametrize("form", ["plain", "overviews", "jpeg"])
@pytest.mark.parametrize("size", [60, 25, 12])
def test_a_fine_map_is_shrunk_without_a_shift(tmp_path, form, size):
    options = {"compress": "jpeg", "jpeg_quality": 100, "tiled": True} if form == "jpeg" else {}
    path = GROUND.save(tmp_path / "map.tif", UTM, 0.04, -401, -387, 811, **options)
    if form == "overviews":
        with rasterio.open(path, "r+") as file:
            file.build_overviews([2, 4, 8, 16], rasterio.enums.Resampling.average)
    assert GROUND.error(SatelliteMap(path), GROUND.grid(20, size)) < 1.5 + 40 / size


def test_a_world_file_needs_a_crs_which_is_taken_in_any_spelling(tmp_path):
    place = GROUND.placed("EPSG:2992", 1.5)
    Image.fromarray(GROUND.picture("EPSG:2992", place)).save(path := tmp_path / "map.png")
    # A world file gives the centre of the first pixel.
    (tmp_path / "map.pgw").write_text(f"1.5\n0\n0\n-1.5\n{place.c + 0.75}\n{place.f - 0.75}\n")
    with pytest.raises(MapError, match="has no CRS: name it with --map-crs"):
        SatelliteMap(path)
    wkt = pyproj.CRS(2992).to_wkt("WKT1_ESRI")
    (tmp_path / "oregon.wkt").write_text(wkt, "utf-8-sig")
    for crs in ("EPSG:2992", "epsg:2992", "2992", wkt, str(tmp_path / "oregon.wkt")):
        assert GROUND.error(SatelliteMap(path, crs)) < 3
    for crs in ("Oregon", "gone.wkt", "EPSG:99"):
        with pytest.raises(InputError, match="is not a code"):
            SatelliteMap(path, crs)
    (tmp_path / "map.prj").write_text(wkt)
    assert GROUND.error(SatelliteMap(path)) < 3
    with pytest.raises(MapError, match="a CRS of its own"):
        SatelliteMap(path, UTM)


def test_bands_that_are_not_declared_are_said_and_can_be_named(tmp_path, caplog):
    place = GROUND.placed(UTM, 0.5)
    values = GROUND.picture(UTM, place)[..., [2, 1, 0, 0]].astype(np.uint16) * 8 + 300
    path = save(tmp_path / "map.tif", values, UTM, place)
    named = SatelliteMap(path, bands="3, 2, 1").read(GROUND.grid())
    assert not caplog.text
    stretched = (GROUND.colours(GROUND.grid().centres_m()) - 28) * 255 / 200
    assert np.abs(named - stretched).max() < 4
    assert (SatelliteMap(path).read(GROUND.grid()) == named[..., ::-1]).all()
    assert "first three are taken" in caplog.text
    with pytest.raises(MapError, match="no band 5"):
        SatelliteMap(path, bands="5,2,1")
    with pytest.raises(InputError, match="counted from 1"):
        SatelliteMap(path, bands="0,1,2")


@pytest.mark.parametrize("kind", ["alpha", "mask", "nodata", "nan"])
def test_masked_pixels_are_black_and_do_not_darken_the_others(tmp_path, kind):
    place, valid = GROUND.placed(UTM, 0.5), np.tile(np.arange(384) < 192, (384, 1))
    values, options = np.full((384, 384, 3), (200, 100, 0), np.uint8), {}
    if kind == "alpha":
        values = np.dstack([values, valid * np.uint8(255)])
    elif kind == "nodata":
        values[~valid], options = 0, {"nodata": 0}
    elif kind == "nan":
        values = np.where(valid[..., None], values, np.nan).astype(np.float32)
    path = save(tmp_path / "map.tif", values, UTM, place, **options)
    if kind == "mask":
        with rasterio.open(path, "r+") as file:
            file.write_mask(valid)
    satellite_map = SatelliteMap(path)
    for grid in (GROUND.grid(), GROUND.grid(size=30), GROUND.grid(size=10)):
        image = satellite_map.read(grid)[..., 0]
        assert (image > 0).mean() == pytest.approx(42 / 90, abs=0.04)
        assert np.ptp(image[image > 0]) <= 4
    assert satellite_map.shows(GROUND.frame, GROUND.here - 3)
    assert not satellite_map.shows(GROUND.frame, GROUND.here + 3)
    if kind != "nan":
        assert satellite_map.coverage(GROUND.grid(180, 16)) == pytest.approx(0.5, abs=0.07)


def test_a_folder_of_files_has_no_seams_even_between_crss(tmp_path, caplog):
    for number, (left, top) in enumerate([(-150, -150), (-150, 0), (0, -150)]):
        GROUND.save(tmp_path / f"north/{number}.TIF", left=left, top=top, side=150)
    GROUND.save(tmp_path / "other.tif", "EPSG:2992", 2.0, left=-10, top=-10, side=150)
    save(tmp_path / "dem.tif", np.zeros((99, 99, 1), "float32"), UTM, GROUND.placed(UTM, 0.3, 0, 0))
    Image.new("RGB", (9, 9)).save(tmp_path / "preview.jpg")
    for junk in ("._other.tif", "notes.txt", "cut.tif"):
        (tmp_path / junk).write_text("junk")
    satellite_map = SatelliteMap(tmp_path)
    assert GROUND.error(satellite_map) < 4
    assert GROUND.error(satellite_map, GROUND.grid(size=60)) < 12
    assert satellite_map.raster.resolution_m == pytest.approx(0.5, abs=0.01)
    assert satellite_map.raster.centre == pytest.approx((GROUND.lat, GROUND.lon), abs=1e-4)
    assert satellite_map.coverage(GROUND.grid(300, 32)) == pytest.approx(0.27, abs=0.04)
    warned = [record.message for record in caplog.records if record.levelno >= logging.WARNING]
    assert ["cut.tif" in warned[0], "preview.jpg" in warned[1], len(warned)] == [True, True, 2]


def test_a_folder_is_listed_once_and_again_when_it_changes(tmp_path, monkeypatch):
    for row, column in np.ndindex(6, 6):
        last = GROUND.save(
            tmp_path / f"{row}{column}.tif", left=column * 40 - 120, top=row * 40 - 120, side=40
        )
    first = SatelliteMap(tmp_path)
    with monkeypatch.context() as patch:
        patch.delattr("mopt_ros.maps.folder.headers_of")
        assert GROUND.error(SatelliteMap(tmp_path)) < 3
    copy = shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-copy"))
    assert SatelliteMap(copy).raster.fingerprint == first.raster.fingerprint
    GROUND.save(last, left=1000, top=0, side=40)
    changed = SatelliteMap(tmp_path)
    assert changed.shows(GROUND.frame, GROUND.here + np.array([510, -10]))
    assert changed.raster.fingerprint != first.raster.fingerprint


@pytest.mark.parametrize(
    ("name", "side"),
    [
        ("{z}/{x}/{y}.png", 256),
        ("{z}/{x}/{up}.png", 256),
        ("{z}/{y}/{x}.png", 256),
        ("{z}/{x}/{y}@2x.jpg", 512),
    ],
)
def test_tiles_are_placed_however_they_are_numbered(tmp_path, name, side):
    satellite_map = SatelliteMap(GROUND.save_tiles(tmp_path, name, side=side))
    assert GROUND.error(satellite_map) < 8
    assert GROUND.error(satellite_map, GROUND.grid(size=22)) < 16


def test_a_missing_tile_is_filled_from_a_coarser_zoom(tmp_path):
    GROUND.save_tiles(tmp_path)
    first, second, *_ = sorted(tmp_path.rglob("*.png"))
    first.unlink()
    second.write_text("<html>Too many requests</html>")
    assert not SatelliteMap(tmp_path).read(GROUND.grid(200))[:, :20].any()
    GROUND.save_tiles(tmp_path, zoom=17)
    satellite_map = SatelliteMap(GROUND.save_tiles(tmp_path, zoom=9))
    assert GROUND.error(satellite_map) < 8
    assert not satellite_map.shows(GROUND.frame, GROUND.here + 1000)


@pytest.mark.parametrize("form", ["degrees", "mercator", "tiles", "halves"])
def test_a_map_may_cross_the_antimeridian(tmp_path, form):
    fiji = Ground(-16.8, 179.99995)
    if form == "tiles":
        fiji.save_tiles(tmp_path)
    elif form == "halves":
        fiji.save(tmp_path / "west.tif", "EPSG:4326", 5e-6, -290, -150, 300)
        Ground(-16.8, 179.99995 - 360).save(tmp_path / "east.tif", "EPSG:3832", 0.5, 0, -150, 300)
    else:
        fiji.save(tmp_path / "map.tif", *(("EPSG:4326", 5e-6), ("EPSG:3857", 0.5))[form[0] == "m"])
    satellite_map = SatelliteMap(tmp_path)
    assert fiji.error(satellite_map) < 4
    assert satellite_map.shows(fiji.frame, fiji.here + 30)
    assert np.ptp(fiji.frame.to_local(*satellite_map.raster.outline().T), axis=0).max() < 400
    assert abs(satellite_map.raster.centre[1]) > 179.99


def test_a_folder_of_heights_has_no_seams(tmp_path):
    # Pixels of 30 m, rising 3 m for each to the east.
    heights = np.tile(500 + 3 * np.arange(100, dtype="int16"), (100, 1))[..., None]
    for left in (0, 50):
        place = GROUND.placed(UTM, 30, left - 50, -50)
        save(tmp_path / f"{left}.tif", heights[:, left : left + 50], UTM, place)
    GROUND.save(tmp_path / "map.tif")
    terrain = Dem(tmp_path).terrain(GROUND.frame, GROUND.here)
    east_m = np.linspace(-60, 60, 25)
    points_m = GROUND.here + np.stack([east_m, 0 * east_m], axis=1)
    assert terrain.height_m(points_m) == pytest.approx(648.5 + east_m / 10, abs=0.1)
    assert all(map(terrain.is_surveyed, points_m))


def test_threads_read_the_same_as_one(tmp_path):
    path = GROUND.save(
        tmp_path / "map.tif", pixel=0.2, left=-400, top=-400, side=800, compress="lzw"
    )
    grids = [GROUND.grid(20 + step * 4, 16 + step % 4 * 40) for step in range(24)]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(SatelliteMap(path).read, grids))
    assert all(map(np.array_equal, together, map(SatelliteMap(path).read, grids)))


def test_an_empty_folder_is_named(tmp_path):
    with pytest.raises(MapError, match="holds no raster"):
        SatelliteMap(tmp_path)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a map on loopback, which no proxy stands before, and notes each request."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    # Some calls into GDAL hold Python's lock, and would wait for this server for ever.
    monkeypatch.setenv("GDAL_HTTP_TIMEOUT", "1")
    body, requests = GROUND.save(tmp_path / "served.tif").read_bytes(), []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            first, last = self.headers.get("Range", f"=0-{len(body)}").split("=")[1].split("-")
            part = body[int(first) : int(last) + 1]
            self.send_response(206 if "Range" in self.headers else 200)
            self.send_header("Content-Length", str(len(part)))
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(body)}")
            self.end_headers()
            self.wfile.write(part * (self.command == "GET"))

        do_HEAD = do_GET  # noqa: N815

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=functools.partial(running.serve_forever, 0.01)).start()
        yield f"http://127.0.0.1:{running.server_port}/map.tif", requests
        running.shutdown()


def vrt(source):
    place = ", ".join(map(str, GROUND.placed(UTM, 0.5).to_gdal()))
    return f"""<VRTDataset rasterXSize="384" rasterYSize="384">
      <SRS>{UTM}</SRS><GeoTransform>{place}</GeoTransform>
      <VRTRasterBand dataType="Byte" band="1"><SimpleSource>
        <SourceFilename relativeToVRT="1">{source}</SourceFilename>
      </SimpleSource></VRTRasterBand></VRTDataset>"""


def test_a_file_that_points_at_the_network_is_refused_without_a_request(tmp_path, server):
    url, requests = server
    files = {
        "service.xml": f"<GDAL_WMS><Service name='TMS'><ServerUrl>{url}</ServerUrl></Service>"
        "<DataWindow><TileLevel>18</TileLevel></DataWindow></GDAL_WMS>",
        "curl.vrt": vrt(f"/vsicurl/{url}"),
        "plain.vrt": vrt(url),
        "zipped.vrt": vrt(f"/vsizip//vsicurl/{url}/a.tif"),
        "nested.vrt": vrt("curl.vrt"),
        "of_service.vrt": vrt("service.xml"),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
        for kind in (SatelliteMap, Dem):
            with pytest.raises(MapError, match=r"web service|not a file on this machine"):
                kind(tmp_path / name)
    assert not requests


def overviews_at(name):
    return (
        f'<PAMDataset><Metadata domain="OVERVIEWS"><MDI key="OVERVIEW_FILE">{name}</MDI>'
        "</Metadata></PAMDataset>"
    )


@pytest.mark.parametrize("opened", ["map.tif", "mosaic.vrt"])
@pytest.mark.parametrize("sidecar", ["ovr", "OVR", "msk", "aux.xml"])
@pytest.mark.parametrize("prefix", ["", "/vsicurl/"])
def test_a_sidecar_on_the_network_is_refused(tmp_path, server, prefix, sidecar, opened):
    url, requests = server
    GROUND.save(tmp_path / "map.tif")
    (tmp_path / "mosaic.vrt").write_text(vrt("map.tif"))
    half = vrt(prefix + url).replace('"384"', '"192"')
    text = overviews_at(prefix + url) if sidecar == "aux.xml" else half
    (tmp_path / f"map.tif.{sidecar}").write_text(text)
    with pytest.raises(MapError, match="not a file on this machine"):
        SatelliteMap(tmp_path / opened).read(GROUND.grid(size=60))
    assert not requests


@pytest.mark.parametrize("variable", ["no_proxy", "NO_PROXY"])
@pytest.mark.parametrize("prefix", ["", "/vsicurl/", "/vsicurl_streaming/"])
def test_a_host_that_no_check_has_seen_is_not_reached(
    tmp_path, server, monkeypatch, prefix, variable
):
    url, requests = server
    monkeypatch.delenv(variable.swapcase())
    with zipfile.ZipFile(tmp_path / "map.zip", "w") as archive:
        archive.writestr("inner.vrt", vrt(prefix + url))
    (tmp_path / "map.vrt").write_text(vrt(f"/vsizip/{tmp_path}/map.zip/inner.vrt"))
    with suppress(MapError):
        SatelliteMap(tmp_path / "map.vrt").read(GROUND.grid(size=60))
    assert not requests
    assert subprocess.check_output(["printenv", variable], text=True) == "127.0.0.1\n"


def test_a_warped_map_downloads_no_datum_grid(tmp_path, server, monkeypatch):
    url, requests = server
    with rasterio.open(GROUND.save(tmp_path / "old.tif"), "r+") as old:
        old.crs = "EPSG:26710"
    with rasterio.open(tmp_path / "old.tif") as old, WarpedVRT(old, crs=UTM) as warped:
        rasterio.shutil.copy(warped, tmp_path / "map.vrt", driver="VRT")
    monkeypatch.setenv("PROJ_NETWORK", "ON")
    monkeypatch.setenv("PROJ_NETWORK_ENDPOINT", url)
    monkeypatch.setenv("PROJ_USER_WRITABLE_DIRECTORY", str(tmp_path))
    script = """if True:
        from mopt_ros.maps.satellite import Grid, LocalFrame, SatelliteMap, np
        ground = SatelliteMap("map.vrt")
        grid = Grid.centred(LocalFrame(*ground.raster.centre), np.zeros(2), 20, 20)
        assert ground.read(grid).all()
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=60)
    assert not requests


def test_a_url_that_the_user_names_is_read(server):
    url, requests = server
    assert GROUND.error(SatelliteMap(url)) < 3
    assert requests
