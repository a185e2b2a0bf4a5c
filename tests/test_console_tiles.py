import math

import cv2
import numpy as np
import pyproj
import pytest
import rasterio

from mopt_ros.console.tiles import TileRenderer
from mopt_ros.maps.satellite import SatelliteMap


def map_with_a_red_spot(path, lat, lon, epsg):
    """400 m of grey at half a metre, with a red square of 4 m on the place."""
    east, north = pyproj.Proj(f"EPSG:{epsg}")(lon, lat)
    pixels = np.full((3, 800, 800), 60, np.uint8)
    pixels[0, 296:304, 496:504] = 255
    transform = rasterio.Affine(0.5, 0, east - 250, 0, -0.5, north + 150)
    with rasterio.open(path, "w", "GTiff", 800, 800, 3, epsg, transform, "uint8") as file:
        file.write(pixels)
    return TileRenderer(SatelliteMap(path))


def web_mercator(lat, lon, zoom):
    """Pixels from the world's north-west corner, by PROJ."""
    x, y = pyproj.Proj("EPSG:3857")(lon, lat)
    return (0.5 + np.array([x, -y]) / (2 * math.pi * 6378137)) * 256 * 2**zoom


def decoded(tile):
    return cv2.imdecode(np.frombuffer(tile, np.uint8), cv2.IMREAD_UNCHANGED)


@pytest.mark.parametrize(
    ("lat", "lon", "epsg"),
    [(48.1, 11.9, 32632), (-33.9, -70.6, 32719), (78.2, 15.6, 3413), (-16.8, -179.9995, 32760)],
)
def test_a_place_is_drawn_where_web_mercator_has_it(tmp_path, lat, lon, epsg):
    tiles = map_with_a_red_spot(tmp_path / "map.tif", lat, lon, epsg)
    (south, west), (north, east) = tiles.bounds
    assert south < lat < north
    assert (lon - west) % 360 < east - west < 0.05
    finest = tiles.layer_options["maxNativeZoom"]
    for zoom in finest, finest - 1:
        corner, pixel = np.divmod(web_mercator(lat, lon, zoom), 256)
        bgr = decoded(tiles.tile(zoom, *corner.astype(int).tolist())).astype(float)
        red = cv2.moments((bgr[..., 2] - bgr[..., 0] - 20).clip(0))
        centre = np.array([red["m10"], red["m01"]]) / red["m00"] + 0.5
        assert centre == pytest.approx(pixel, abs=0.4)


def test_tiles_are_clear_beyond_the_map_and_only_its_zooms_are_drawn(tmp_path):
    tiles = map_with_a_red_spot(tmp_path / "map.tif", 48.1, 11.9, 32632)
    zoom = tiles.layer_options["minNativeZoom"]
    x, y = (web_mercator(48.1, 11.9, zoom) // 256).astype(int).tolist()
    assert {0, 255} <= set(np.unique(decoded(tiles.tile(zoom, x, y))[..., 3]))
    for far in (x + 5, y), (0, 0), (2**zoom - 1, 2**zoom - 1):
        assert not decoded(tiles.tile(zoom, *far))[..., 3].any()
    for wrong in (0, 0, 0), (10**9, 0, 0), (zoom, -1, 0), (zoom, 0, 2**zoom):
        assert tiles.tile(*wrong) is None
