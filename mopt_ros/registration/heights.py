"""How high a prompted spot is along its ray: a posterior from stereo against the map."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.grid import Grid
from mopt_ros.geometry.rectify import Rectifier
from mopt_ros.geometry.uncertainty import SIGMAS_95_LINE, Estimate
from mopt_ros.geometry.view import View
from mopt_ros.maps.satellite import SatelliteMap
from mopt_ros.registration.alignment import Alignment
from mopt_ros.registration.descriptors import STRIDE, FeatureExtractor
from mopt_ros.registration.flow import BLOCK
from mopt_ros.registration.height_model import shipped_height_model
from mopt_ros.registration.radial_strips import DISPARITIES, SPOT_ROW, RadialStrips
from mopt_ros.registration.stereo_cues import stereo_cues


@dataclass(frozen=True)
class HeightSettings:
    """The hand-set numbers. Those that were tuned were tuned on generated towns."""

    least_parallax: float = 0.05
    """Nearer to the nadir, 60 m of height move a spot by under 3 m."""
    confirming_vote: float = 3.0
    """Inliers this strong all around a spot put it on the terrain, and save the stereo's time.
    Half of the spots on the ground pass, and 1 in 100 high ones that stereo would have found."""
    highest_m: float = 60.0
    highest_share: float = 0.6
    """Of the camera's height. The strips' rows are few, so more reach means coarser cells."""
    finest_pixel_m: float = 0.2
    finest_map_pixels: float = 0.6
    """Finer strips show the map's blur, and see less of the spot's surroundings."""
    widest_step: float = 0.05
    """Near the nadir this keeps the strips within a third of a turn."""
    exponent: float = 0.8
    """Tempers the posterior, so that 95% hold in towns that the fit has not seen."""
    mode_m: float = 5.0
    """The answer is the mean of the likeliest stretch of the ray, about this far each way."""
    lifting_weight: float = 0.3
    """Of high modes in that choice, since people are sought on the ground beside buildings. The
    radius takes the chances as they are."""
    perched_weight: float = 0.15
    """Of heights that a thing could have only by standing on another, which few do."""
    mopt_reach_m: float = 9.0
    """MoPT finds heights this near to the level that the frame is laid on."""
    mopt_floor: float = 0.02
    """The least of MoPT's likelihood, against its peak, since it too is wrong at times."""
    wall_slope: float = 1.0
    building_m: float = 60.0
    """A DEM this steep in a square this wide has walls in it: soil does not stand at 45 degrees."""


SETTINGS = HeightSettings()


@dataclass(frozen=True)
class HeightEstimate:
    """How far above the fitted ground a spot is, and the doubt; both 0 within MoPT's reach."""

    height_m: float = 0.0
    sigma_m: float = 0.0


@dataclass(frozen=True, eq=False)
class HeightPosterior:
    """The probability of each disparity of the strips' spot."""

    strips: RadialStrips
    chances: Array

    @cached_property
    def height_m(self) -> float:
        """The mean of the likeliest mode, over the place where the ray meets the terrain."""
        gaps = (self._heights_m - self._heights_m[:, None]) * self.strips.parallax / SETTINGS.mode_m
        modes = np.exp(-(gaps**2) / 2) * self.chances
        weights = np.where(self._heights_m > SETTINGS.mopt_reach_m, SETTINGS.lifting_weight, 1)
        return float(np.average(self._heights_m, weights=modes[(modes @ weights).argmax()]))

    @cached_property
    def sigma_m(self) -> float:
        """That of the Gaussian about `height_m` whose 95% reach as far as the posterior's."""
        gaps_m = abs(self._heights_m - self.height_m)
        order = gaps_m.argsort()
        return float(np.interp(0.95, self.chances[order].cumsum(), gaps_m[order])) / SIGMAS_95_LINE

    @property
    def point_m(self) -> Array:
        """The (3,) point of the ray at `height_m`."""
        ground_m, camera_m = self.strips.ground_m, self.strips.view.pose.position_m
        point_m: Array = ground_m + (camera_m - ground_m) * self.height_m / self.strips.drop_m
        return point_m

    @property
    def is_high(self) -> bool:
        """Whether MoPT needs the frame laid on a higher level."""
        return self.height_m > SETTINGS.mopt_reach_m

    @property
    def rise(self) -> HeightEstimate:
        """What tracking needs to know."""
        if self.is_high:
            return HeightEstimate(self.height_m, self.sigma_m)
        may_be_high = SIGMAS_95_LINE * self.sigma_m > SETTINGS.mopt_reach_m
        return HeightEstimate(0.0, self.sigma_m * may_be_high)

    def given(self, spot: Estimate, tallest_m: float) -> HeightPosterior:
        """By Bayes' rule with MoPT's output, whose place says nothing beyond its reach.

        `tallest_m` is the most that the prompted thing's own size allows, if it is on the ground.
        """
        strips = self.strips
        outwards = strips.view.parallax_per_m(strips.ground_m) / strips.parallax
        gaps_m = (strips.places_m(SPOT_ROW - DISPARITIES) - spot.place_m) @ outwards
        variance_m2 = outwards @ spot.covariance_m2 @ outwards + strips.cell_m**2 / 4
        likelihood = np.exp(-(gaps_m**2) / (2 * variance_m2)) + SETTINGS.mopt_floor
        from_level_m = abs(self._heights_m - self.height_m * self.is_high)
        near = from_level_m < SETTINGS.mopt_reach_m + strips.cell_m / strips.parallax
        likelihood /= np.average(likelihood[near], weights=self.chances[near])
        chances = self.chances * np.where(near, likelihood, 1)
        chances[self._heights_m > max(SETTINGS.mopt_reach_m, tallest_m)] *= SETTINGS.perched_weight
        return replace(self, chances=chances / chances.sum())

    @cached_property
    def _heights_m(self) -> Array:
        return self.strips.heights_m(DISPARITIES)


def height_posterior(
    extractor: FeatureExtractor, rectifier: Rectifier, satellite_map: SatelliteMap,
    match: Alignment, pixel: Array, ground_m: Array,
) -> HeightPosterior | None:  # fmt: skip
    """For a pixel whose ray meets the terrain at `ground_m`; None where that needs no check."""
    parallax = math.hypot(*match.view.parallax_per_m(ground_m))
    if parallax < SETTINGS.least_parallax or _inlier_vote(match, pixel) > SETTINGS.confirming_vote:
        return None
    strips = strips_through(match.view, ground_m, satellite_map)
    cues = stereo_cues(extractor, strips, *strips.pictures(rectifier, satellite_map))
    marginals = shipped_height_model().marginals(cues, range(SPOT_ROW, SPOT_ROW + 1))[0]
    chances = marginals.sum(axis=0, dtype=np.float64) ** SETTINGS.exponent
    return HeightPosterior(strips, chances / chances.sum())


def roof_point_m(view: View, ground_m: Array, heights: HeightPosterior | None) -> Array | None:
    """The spot's (3,) point if MoPT must see the frame on a level through it, else None.

    That is so for a high spot, and among a surface model's walls, which would tear the picture.
    """
    if heights and heights.is_high:
        return heights.point_m
    if (relief := view.terrain.relief) is None:
        return None
    around = Grid.centred(view.frame, ground_m, SETTINGS.building_m, 12)
    slopes = np.gradient(relief.sample(relief.heights_m, around.centres_m()), around.resolution_m)
    return ground_m if np.hypot(*slopes).max() > SETTINGS.wall_slope else None


def strips_through(view: View, ground_m: Array, satellite_map: SatelliteMap) -> RadialStrips:
    """The finest strips that reach the greatest height sought, and that the map has detail for."""
    east_m, north_m, drop_m = view.pose.position_m - ground_m
    share = SETTINGS.highest_m / max(drop_m, SETTINGS.highest_m / SETTINGS.highest_share)
    pixel_m = max(
        SETTINGS.finest_pixel_m, SETTINGS.finest_map_pixels * satellite_map.raster.resolution_m
    )
    step = max(
        -math.log1p(-share) / DISPARITIES[-1], STRIDE * pixel_m / math.hypot(east_m, north_m)
    )
    return RadialStrips(view, ground_m, min(step, SETTINGS.widest_step))


def _inlier_vote(match: Alignment, pixel: Array) -> float:
    """The mean vote of the fit's blocks around a pixel, in which outliers count as 0."""
    flow = match.flow
    laid_m = np.nan_to_num(match.flow_view.pixel_to_world(pixel[None])[0], nan=math.inf)
    apart = flow.blocks[match.agreeing] + 0.5 - flow.cells.world_to_pixel(laid_m) / BLOCK
    weights = np.exp(-(apart**2).sum(axis=1) / 2) / math.tau
    return float(weights @ flow.votes.max(axis=(1, 2))[match.agreeing])
