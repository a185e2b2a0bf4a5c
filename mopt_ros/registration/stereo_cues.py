"""What the height model reads from a pair of radial strips: match scores, colours and edges."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from mopt_ros.core.arrays import Array, Image
from mopt_ros.geometry.grid import Grid
from mopt_ros.registration.descriptors import STRIDE, TILE_PX, FeatureExtractor
from mopt_ros.registration.radial_strips import (
    COLUMNS,
    DISPARITIES,
    ROWS,
    SPOT_COLUMN,
    RadialStrips,
)

_SIDE = 7
_OFFSETS = np.arange(-_SIDE, _SIDE + 1)
_BAND = slice(SPOT_COLUMN - _SIDE, SPOT_COLUMN + _SIDE + 1)
_FADING = np.exp(-abs(_OFFSETS) / 4)
# Means over the band's columns: the middle one, those near it, and each side's, since the spot
# may lie at a building's side.
_POOLS = np.array(
    [
        _OFFSETS == 0,
        np.exp(-(_OFFSETS**2) / 4.5),
        _FADING * (_OFFSETS < 0),
        _FADING * (_OFFSETS > 0),
    ],
    np.float32,
)
_POOLS /= _POOLS.sum(axis=1, keepdims=True)
_NEAR = _POOLS[1]
# Brightness, green against magenta, and red against blue; and the least contrast of each.
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [-0.5, 1, -0.5], [0.7, 0, -0.7]], np.float32)
_LEAST_CONTRAST = np.array([0.5, 0.15, 0.15], np.float32)
_KNOTS_M = (-15, -6, -2.5, 0, 2.5, 6, 11, 18, 32, 60)

MAP_ROWS = np.arange(ROWS)[:, None] - DISPARITIES
"""The map's row for each row of the frame and each disparity; ROWS where there is none."""
MAP_ROWS[(MAP_ROWS < 0) | (MAP_ROWS >= ROWS)] = ROWS


@dataclass(frozen=True, eq=False)
class StereoCues:
    """The height model's features, scaled to about 1, and 0 where there is no picture."""

    pair: Array
    """(ROWS, disparities, n): how alike the frame's row and the map's are."""
    frame: Array
    """(ROWS, n): how each row looks by itself."""
    map: Array
    """(ROWS + 1, n): the same, and a last row for what lies beyond the strip."""
    height: Array
    """(disparities, n): a basis for the prior over heights."""


def stereo_cues(
    extractor: FeatureExtractor, strips: RadialStrips, frame_strip: Image, map_strip: Image
) -> StereoCues:
    """Runs the descriptor once, on both strips side by side."""
    tile = Grid(strips.view.frame, 0, 0, 1, TILE_PX, TILE_PX)
    vectors = extractor.of_view(np.hstack([frame_strip, map_strip]), tile).vectors
    frame = _Appearance(frame_strip, vectors[:, :COLUMNS])
    on_map = _Appearance(map_strip, vectors[:, COLUMNS:])
    pair = np.concatenate([_match_scores(frame, on_map), _likeness(frame, on_map)])
    pair *= np.outer(frame.shown, on_map.shown)
    pair = np.pad(pair, ((0, 0), (0, 0), (0, 1)))[:, np.arange(ROWS)[:, None], MAP_ROWS]
    map_cues = np.pad(on_map.cues, ((0, 1), (0, 0)))
    frame_cues = np.column_stack([frame.cues, _terrain_cues(strips) * frame.shown[:, None]])
    return StereoCues(pair.transpose(1, 2, 0), frame_cues, map_cues, _height_basis(strips))


class _Appearance:
    """One strip's descriptors, colours and gradients, by cell."""

    def __init__(self, strip: Image, vectors: Array) -> None:
        sharpness = np.linalg.norm(vectors, axis=2)
        shown = sharpness > 0
        self.vectors, self.shown = vectors, shown[:, SPOT_COLUMN]
        self.units = vectors / np.maximum(sharpness, 1e-6)[..., None]

        # Against the strip's own mean and contrast, which another sensor and day change.
        root = np.sqrt(strip, dtype=np.float32)
        colours = _by_cell(root) @ _OPPONENTS.T
        mean, spread = (part.ravel() for part in cv2.meanStdDev(colours, mask=shown.view(np.uint8)))
        contrast = spread.astype(np.float32) + _LEAST_CONTRAST
        # The middle column takes the colour of its very centre, which may be just off a wall.
        centres = root.reshape(ROWS, STRIDE, COLUMNS, STRIDE, 3)[:, 1:3, SPOT_COLUMN, 1:3]
        colours[:, SPOT_COLUMN] = centres.mean(axis=(1, 2)) @ _OPPONENTS.T
        self.colours = ((colours - mean.astype(np.float32)) / contrast * shown[..., None])[:, _BAND]
        # Adaptive support weights: columns of the middle's colour likely show the same surface.
        unlike = np.linalg.norm(self.colours - self.colours[:, _SIDE, None], axis=2)
        support = _FADING.astype(np.float32) * np.exp(-2 * unlike) * np.where(_OFFSETS, 1, 0.2)
        self.support = (support / support.sum(axis=1, keepdims=True)).astype(np.float32)

        band = np.s_[:, STRIDE * (_BAND.start - 1) : STRIDE * (_BAND.stop + 1)]
        grey = cv2.cvtColor(root[band], cv2.COLOR_RGB2GRAY) / contrast[0]
        inner = cv2.erode(np.minimum(strip[band][..., 0], 1), np.ones((3, 3), np.uint8))
        x, y = (cv2.Sobel(grey, -1, *order, scale=1 / 8) * inner for order in ((1, 0), (0, 1)))
        grain = (grey - cv2.blur(grey, (3, 3))) * inner
        # A wall's verticals run down the columns, and so outlast a blur along them.
        layers = (x, y, x * x, y * y, x * y, grain**2, cv2.blur(x, (1, 17)) ** 2)
        self.across, self.along, xx, yy, xy, grain, upright = (
            _by_cell(layer)[:, 1:-1] for layer in layers
        )
        energy = xx + yy + 0.003
        steps = np.linalg.norm(np.diff(self.colours, axis=0), axis=2)
        streaks = np.linalg.norm(self.colours - cv2.blur(self.colours, (1, 7)), axis=2)
        broad = [(xx - yy) / energy, 2 * upright / (energy + 0.01), sharpness[:, _BAND] / 10 - 1]
        cues = np.dstack([
            *broad, *(np.log(part + 0.002) / 2 + 2 for part in (xx, yy, grain)),
            abs(2 * xy) / energy, 4 * np.sqrt(upright), self.colours, abs(self.colours[..., 0]),
            *(np.sqrt(np.pad(steps, (ends, (0, 0)))) for ends in ((0, 1), (1, 0))),
            np.sqrt(streaks),
        ]) * shown[:, _BAND, None]  # fmt: skip
        sides = _POOLS[2:].mean(axis=0) @ cues[..., : len(broad)]
        alike = (self.support[:, None] @ cues[..., : len(broad)])[:, 0]
        self.cues = np.column_stack(
            [(_POOLS[:2] @ cues).reshape(ROWS, -1), sides, alike, self.shown]
        )
        self.cues *= self.shown[:, None]


def _by_cell(layer: Array) -> Array:
    return cv2.resize(layer, None, fx=1 / STRIDE, fy=1 / STRIDE, interpolation=cv2.INTER_AREA)


def _pooled(values: Array, pools: Array = _POOLS) -> Array:
    """(..., columns, ROWS, ROWS) to (..., pools, ROWS, ROWS)."""
    means: Array = pools @ values.reshape(*values.shape[:-2], -1)
    return means.reshape(*means.shape[:-1], ROWS, ROWS)


def _match_scores(frame: _Appearance, on_map: _Appearance) -> Array:
    """(n, frame's row, map's row) of the descriptors' log-likelihood ratios and cosines."""
    # A cell's play to each side, for the fit's error and the lean of the map's own roofs.
    keys = on_map.units.transpose(1, 2, 0)[SPOT_COLUMN + _OFFSETS + np.array([[-1], [0], [1]])]
    shown = (keys[:, :, :1] != 0).astype(np.float32)
    odds = np.exp(frame.vectors[:, _BAND].swapaxes(0, 1) @ keys) * shown
    counts = np.maximum(shown.sum(axis=(0, 3), keepdims=True), 1)
    odds /= odds.sum(axis=0).sum(axis=2, keepdims=True) / counts + 1e-9
    # The floors cap what one changed cell can veto.
    by_column = np.log(0.1 + 0.9 * odds) * shown
    ratios = _pooled(by_column)
    alike = np.einsum("ic,cij->ij", frame.support, by_column[1])
    at_any_shift = _pooled(np.log(0.3 + 0.7 * odds.mean(axis=0)) * shown[1])
    cosines = _pooled(frame.units[:, _BAND].swapaxes(0, 1) @ keys[1], _POOLS[:2])
    return np.concatenate([ratios[1], ratios.max(axis=0)[1:], [alike], at_any_shift, 3 * cosines])


def _likeness(frame: _Appearance, on_map: _Appearance) -> Array:
    """(n, frame's row, map's row) of differences in colour and correlations of gradients."""
    gaps = np.minimum(abs(frame.colours.T[..., None] - on_map.colours.T[:, :, None]), 2)
    weights = _POOLS[1:].sum(axis=0)

    def normalised(gradients: Array) -> Array:
        unit: Array = gradients / np.sqrt(gradients**2 @ weights + 0.003)[:, None]
        return unit

    edges = [
        normalised(frame.along) * weights @ normalised(on_map.along).T,
        normalised(frame.across) * weights @ normalised(on_map.across).T,
        np.outer(*(np.tanh(4 * abs(strip.along) @ _NEAR) for strip in (frame, on_map))),
        np.ones((ROWS, ROWS), np.float32),
    ]
    return np.concatenate([_pooled(gaps, _NEAR), gaps[:, _SIDE], edges])


def _terrain_cues(strips: RadialStrips) -> Array:
    """(ROWS, 3): whether the terrain climbs, falls, or is hidden, as in a surface model."""
    points_m = strips.view.terrain.draped(strips.places_m(np.arange(ROWS)))
    parallaxes = np.linalg.norm(strips.view.parallax_per_m(points_m), axis=1)
    rows = np.log(parallaxes) / strips.step
    climbs = np.gradient(rows) - 1
    hidden = np.maximum.accumulate(rows) - rows
    return np.tanh([climbs.clip(0), -climbs.clip(None, 0), hidden], dtype=np.float32).T


def _height_basis(strips: RadialStrips) -> Array:
    heights_m = strips.heights_m(DISPARITIES)
    hats = [np.interp(heights_m, _KNOTS_M, knot) for knot in np.eye(len(_KNOTS_M))]
    scales = np.log(np.broadcast_arrays(np.gradient(heights_m), strips.cell_m / 2, strips.parallax))
    basis = [*hats, DISPARITIES == 0, abs(DISPARITIES) == 1, *scales, np.ones_like(heights_m)]
    return np.column_stack(basis).astype(np.float32)
