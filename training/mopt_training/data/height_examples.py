"""Pairs of radial strips with known disparities, from generated towns and from real imagery."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from mopt_ros.core.arrays import Array, Image
from mopt_ros.engines import Engines
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.local_frame import LocalFrame
from mopt_ros.geometry.pose import Pose, rotation_from_angles
from mopt_ros.geometry.rectify import MAX_MATCHED_PARALLAX
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.geometry.terrain import Relief, Terrain
from mopt_ros.geometry.view import View
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.locator import Locator
from mopt_ros.maps.dem import Dem
from mopt_ros.maps.satellite import SatelliteMap
from mopt_ros.registration.descriptors import STRIDE, FeatureExtractor
from mopt_ros.registration.height_model import Surface
from mopt_ros.registration.heights import strips_through
from mopt_ros.registration.radial_strips import COLUMNS, ROWS, SPOT_COLUMN, SPOT_ROW, RadialStrips
from mopt_ros.registration.registrar import Matched
from mopt_ros.registration.stereo_cues import StereoCues, stereo_cues
from mopt_ros.sim.town import Renderer, Rendering, Town, write_map
from mopt_training.data import augment
from mopt_training.data.corpus import pick
from mopt_training.data.imagery import Place
from mopt_training.data.surface_model import write_surface_model

UNKNOWN_SURFACE = -1
_FRAMES, _HIGH_SPOTS, _BORDERING_SPOTS, _OTHER_SPOTS = 10, 3, 3, 7
_TOWNS_PER_SURFACE_MODEL = 5
_SHAPE = (STRIDE * ROWS, STRIDE * COLUMNS)
_MIDDLES = np.s_[STRIDE // 2 :: STRIDE, STRIDE * SPOT_COLUMN + STRIDE // 2]


@dataclass(frozen=True, eq=False)
class HeightExample:
    """The cues, and for each row its disparity (NaN out of view) and its surface."""

    cues: StereoCues
    disparities: Array
    surfaces: Array


def town_examples(engines: Engines, places: Sequence[Place], seed: int) -> list[HeightExample]:
    """Spots in registered frames of one town: some over 10 m up, and some just off such things."""
    rng, town = np.random.default_rng([seed, 3]), Town.generate(seed)
    renderer, examples = Renderer(town, int(rng.integers(100, 200))), []
    with tempfile.TemporaryDirectory() as folder:
        map_path, dem_path, dem = Path(folder) / "map.tif", Path(folder) / "dem.tif", None
        write_map(_leaning(rng, town), map_path, rng.uniform(0.25, 0.6))
        if seed % _TOWNS_PER_SURFACE_MODEL == 0:
            write_surface_model(town, dem_path)
            dem = Dem(dem_path)
        satellite_map = SatelliteMap(map_path)
        locator = Locator(satellite_map, dem, engines)
        for _ in range(_FRAMES):
            rendering, frame = _shot(rng, renderer)
            registered = locator.register(frame, thorough=False)
            if not isinstance(registered.match, Matched) or not registered.extractor:
                continue
            for strips in _spots(rng, rendering, registered.match.alignment.view, satellite_map):
                pictures = strips.pictures(registered.predictor.rectifier, satellite_map)
                truth = _truth(town, rendering, strips)
                examples.append(
                    _described(rng, registered.extractor, places, strips, pictures, *truth)
                )
    return examples


def real_examples(
    extractor: FeatureExtractor, places: Sequence[Place], count: int
) -> list[HeightExample]:
    """Places on two dates, with their trees raised: real change is not a wall."""
    rng, examples = np.random.default_rng(4), []
    dated = [place for place in places if len(place.dates) > 1]
    for _ in range(count if dated else 0):
        place, step, cell_m = pick(rng, dated), rng.uniform(0.01, 0.022), rng.uniform(1.4, 2.6)
        strips = level_strips(cell_m, step, cell_m / step / rng.uniform(0.5, 2))
        frame, on_map = _cut(rng, place, strips)
        frame, disparities = _with_relief(rng, strips, frame)
        frame[: max(0, int(rng.uniform(-150, 200)))] = frame[int(rng.uniform(240, 450)) :] = 0
        disparities[frame[_MIDDLES][:, 0] == 0] = np.nan
        truth = disparities, np.full(ROWS, UNKNOWN_SURFACE)
        examples.append(_described(rng, extractor, places, strips, (frame, on_map), *truth))
    return examples


def level_strips(cell_m: float, step: float, drop_m: float) -> RadialStrips:
    """Strips over level ground, whose spot is the origin."""
    pose = Pose(np.array([0, -cell_m / step, drop_m]), np.eye(3))
    view = View(LocalFrame(0, 0), Camera.from_hfov(64, 64, 90), pose, Terrain())
    return RadialStrips(view, np.zeros(3), step)


def _leaning(rng: Generator, town: Town) -> Town:
    """The town as most satellites see it, from a little to one side."""
    corners_m = town.mesh.corners_m.copy()
    corners_m[..., :2] += corners_m[..., 2:] * rng.normal(0, 0.1, 2) * (rng.random() < 0.6)
    return replace(town, mesh=replace(town.mesh, corners_m=corners_m))


def _shot(rng: Generator, renderer: Renderer) -> tuple[Rendering, Frame]:
    """A view of a building from 45 to 160 m, mostly at a slant, with a drone's telemetry."""
    town = renderer.town
    built = [one for one in town.objects if one.height_m > 3 and one.kind != "tree"]
    tall = [one for one in built if one.height_m > 14]
    target_m = 0.9 * pick(rng, tall if tall and rng.random() < 0.7 else built).centre_m
    height_m = 45 * (160 / 45) ** rng.random()
    pitch_deg = rng.uniform(-60, -35) if rng.random() < 0.8 else rng.uniform(-90, -60)
    angles_deg = np.array([rng.uniform(0, 360), pitch_deg, 0])
    rotation = rotation_from_angles(*angles_deg)
    aim_m = np.append(target_m + rng.normal(0, 20, 2), 0)
    pose = Pose(aim_m + rotation[:, 2] * height_m / rotation[2, 2], rotation)
    rendering = renderer.render(Camera.from_hfov(1280, 720, rng.uniform(60, 84)), pose)
    logged_m = pose.position_m + rng.normal(0, 2, 3)
    lat, lon = town.frame.to_geodetic(logged_m).tolist()
    yaw, pitch, roll = (angles_deg + rng.normal(0, (4, 1, 0.5))).tolist()
    telemetry = Telemetry(
        lat=lat, lon=lon, height_m=float(logged_m[2]),
        yaw_deg=yaw % 360, pitch_deg=max(pitch, -90), roll_deg=roll,
    )  # fmt: skip
    return rendering, Frame(rendering.image, rendering.camera, telemetry)


def _spots(
    rng: Generator, rendering: Rendering, view: View, satellite_map: SatelliteMap
) -> Iterator[RadialStrips]:
    pixels = rng.uniform(0, (view.camera.width, view.camera.height), (1000, 2))
    heights_m = rendering.points_m(pixels)[:, 2]
    beside_m = rendering.points_m(pixels + rng.normal(0, 15, pixels.shape))[:, 2]
    high = pixels[heights_m > 10][:_HIGH_SPOTS]
    bordering = pixels[(heights_m < 2) & (beside_m > 10)][:_BORDERING_SPOTS]
    for pixel in (*high, *bordering, *pixels[-_OTHER_SPOTS:]):
        # The towns are flat, so a false terrain stands in for hills that a DEM lacks.
        grid = Grid.centred(view.frame, view.pose.position_m, 1200, 64)
        bumps = augment.smooth_noise(rng, (64, 64), int(rng.integers(10, 32)))[..., 0]
        relief = Relief(grid, bumps * max(0, rng.uniform(-4, 4)), np.ones_like(bumps))
        bent = replace(view, terrain=replace(view.terrain, relief=view.terrain.relief or relief))
        ground_m = bent.pixel_to_world(pixel[None])[0]
        parallax = np.linalg.norm(bent.parallax_per_m(ground_m))
        if 0.08 < parallax < MAX_MATCHED_PARALLAX and satellite_map.shows(view.frame, ground_m):
            yield strips_through(bent, ground_m, satellite_map)


def _truth(town: Town, rendering: Rendering, strips: RadialStrips) -> tuple[Array, Array]:
    rows, view = np.arange(ROWS), strips.view
    pixels, onward = (
        view.world_to_pixel(view.terrain.draped(strips.places_m(rows + step))) for step in (0, 0.02)
    )
    points_m = rendering.points_m(pixels)
    steps_m = rendering.points_m(onward) - points_m
    x, y = (
        np.nan_to_num(pixels).astype(int).clip(0, (view.camera.width - 1, view.camera.height - 1)).T
    )
    is_crown = np.array([False, *(one.kind in ("tree", "bush") for one in town.objects)])
    surfaces = np.select(
        [
            is_crown[rendering.object_ids[y, x]],
            abs(steps_m[:, 2]) > 3 * np.linalg.norm(steps_m[:, :2], axis=1),
            points_m[:, 2] > 1.9,
        ],
        [Surface.CROWN, Surface.WALL, Surface.ROOF],
        Surface.GROUND,
    )
    return rows - strips.rows_of(view.frame.adopted(points_m[:, :2], town.frame)), surfaces


def _cut(rng: Generator, place: Place, strips: RadialStrips) -> list[Image]:
    """The same strip, in any direction, from two dates."""
    rows, columns = (np.indices(_SHAPE) + 0.5) / STRIDE - 0.5
    east, north = np.moveaxis(strips.places_m(rows, columns) / place.resolution_m, -1, 0)
    middle = complex(*rng.uniform(0.4, 0.6, 2) * len(place.dates[0]))
    at = middle + (east + 1j * (north + 25)) * np.exp(2j * np.pi * rng.random())
    x, y = at.real.astype(np.float32), at.imag.astype(np.float32)
    return [
        np.maximum(
            cv2.remap(place.dates[date], x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT), 1
        )
        for date in rng.permutation(len(place.dates))[:2]
    ]


def _with_relief(rng: Generator, strips: RadialStrips, flat: Image) -> tuple[Image, Array]:
    """The strip at a slant, with hills and with its dark green as trees; and its disparities."""
    red, green, blue = np.moveaxis(cv2.blur(flat, (3, 3)).astype(np.float32), -1, 0)
    trees = ((2 * green > red + blue + 4) & (green < green.mean())).astype(np.float32)
    canopy = cv2.GaussianBlur(trees, (0, 0), 2) * cv2.GaussianBlur(trees, (0, 0), 6) ** 0.5
    canopy *= rng.uniform(2, 12) * (1 + 0.25 * augment.smooth_noise(rng, _SHAPE, 24)[..., 0])
    # The fitted terrain runs part of the way up the trees.
    heights_m = canopy - rng.uniform(0, 0.8) * cv2.GaussianBlur(canopy, (0, 0), 25)
    heights_m += augment.smooth_noise(rng, _SHAPE, 3)[..., 0] * rng.uniform(0, 2.5)
    rows, columns = np.indices(_SHAPE, np.float32)
    shown_at = np.maximum.accumulate(rows + STRIDE * heights_m / (strips.step * strips.drop_m))
    sources = np.column_stack([np.interp(rows[:, 0], one, rows[:, 0]) for one in shown_at.T])
    slanted = cv2.remap(flat, columns, sources.astype(np.float32), cv2.INTER_LINEAR)
    return slanted, (rows - sources)[_MIDDLES] / STRIDE


def _described(
    rng: Generator, extractor: FeatureExtractor, places: Sequence[Place], strips: RadialStrips,
    pictures: tuple[Image, Image], disparities: Array, surfaces: Array,
) -> HeightExample:  # fmt: skip
    frame, on_map = pictures
    if rng.random() < 0.75:
        # Cars, earthworks and new yards: busy ground that the map lacks.
        is_level = np.isin(surfaces, (Surface.GROUND, UNKNOWN_SURFACE))
        patched = np.where(
            is_level.repeat(STRIDE)[:, None, None], _patched(rng, frame, places), frame
        )
        frame = _changed(rng, patched, frame[..., :1] > 0, 0.5)
        on_map = np.roll(on_map, int(rng.normal(0, 1.2)), axis=1)
        older = augment.reshuffle_grain(rng, on_map) if rng.random() < 0.5 else on_map
        on_map = _changed(rng, _patched(rng, older, places), on_map[..., :1] > 0, 0.9)
    cues = stereo_cues(extractor, strips, frame, on_map)
    disparities = np.where(cues.frame.any(axis=1), disparities, np.nan)
    halves = StereoCues(*(part.astype(np.float16) for part in astuple(cues)))
    return HeightExample(halves, disparities, surfaces)


def _patched(rng: Generator, strip: Image, places: Sequence[Place]) -> Image:
    """Now and then with a piece of real ground pasted in near the spot."""
    if rng.random() < 0.6:
        return strip
    centre = STRIDE * rng.normal((SPOT_COLUMN, SPOT_ROW - 4), (4, 10))
    corners = cv2.boxPoints((centre.tolist(), rng.uniform(15, 100, 2).tolist(), rng.uniform(0, 90)))
    mask = cv2.fillConvexPoly(np.zeros(_SHAPE, np.uint8), corners.astype(np.int32), (1,))
    donor = augment.plain_ground(rng, pick(rng, places).dates[0], _SHAPE[0])[:, : _SHAPE[1]]
    if rng.random() < 0.6:
        donor = cv2.resize(pick(rng, places).dates[0][:, :128], _SHAPE[::-1])
    return cv2.copyTo(np.ascontiguousarray(donor), mask, strip.copy())


def _changed(rng: Generator, strip: Image, shown: Array, strength: float) -> Image:
    if rng.random() < 0.4:
        strip = augment.recolour_regions(rng, strip)
    strip = augment.degrade(rng, augment.relight(rng, strip, strength), 1.5 * strength)
    changed: Image = np.maximum(strip, 1) * shown
    return changed
