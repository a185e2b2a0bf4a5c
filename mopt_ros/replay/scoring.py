"""Scores fixes against reference positions."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.errors import InputError
from mopt_ros.files.table import read_table
from mopt_ros.geometry.boxes import box_overlaps
from mopt_ros.geometry.local_frame import distance_m
from mopt_ros.locate.fix import Fix, Status

NEAR_M, WRONG_M = 5.0, 20.0


@dataclass(frozen=True)
class Truth:
    """A reference position, and for an object its box on the map: west, south, east, north."""

    lat: float
    lon: float
    bounds: tuple[float, ...] | None = None

    def error_m(self, fix: Fix) -> float:
        """Infinite for a fix with no position."""
        return (
            math.inf
            if fix.position is None
            else distance_m(self.lat, self.lon, fix.position.lat, fix.position.lon)
        )

    def overlap(self, fix: Fix) -> float:
        """The intersection over union of the two boxes; 0 when one is missing."""
        if self.bounds is None or fix.bounds is None:
            return 0.0
        return float(box_overlaps(np.array([self.bounds]), np.array([fix.bounds]))[0, 0])


def read_truth(path: Path) -> dict[str, Truth]:
    """The references by id. A bad row is an error, since leaving it out would bend the score."""
    truth = {}
    for row in read_table(path, ["id", "lat", "lon"]):
        place = row.numbers("lat", "lon")
        if place is None or abs(place[0]) > 90:
            raise InputError(f"{row.where}: lat and lon are not a position")
        if row.text("id") in truth:
            raise InputError(f"{row.where}: the id '{row.text('id')}' is used twice")
        truth[row.text("id")] = Truth(
            place[0], place[1], row.numbers("west", "south", "east", "north")
        )
    return truth


def score(fixes: Sequence[tuple[str, Fix]], truth: Mapping[str, Truth]) -> dict[str, float | None]:
    """The figures that `docs/accuracy.md` defines. None stands for one that has no value."""
    errors_m = np.array([truth[name].error_m(fix) for name, fix in fixes])
    matched = np.array([fix.status is Status.MATCHED for _, fix in fixes], bool)
    placed = np.isfinite(errors_m)
    radii_m = np.array([fix.position.radius95_m if fix.position else 0 for _, fix in fixes])
    overlaps = np.array([truth[name].overlap(fix) for name, fix in fixes if truth[name].bounds])
    samples: dict[str, tuple[Callable[[Array], float], Array]] = {
        "median_m": (np.median, errors_m),
        "within_5_m": (np.mean, errors_m <= NEAR_M),
        "within_10_m": (np.mean, errors_m <= 2 * NEAR_M),
        "matched": (np.mean, matched),
        "wrong": (np.mean, errors_m[matched] > WRONG_M),
        "covered": (np.mean, (errors_m <= radii_m)[matched]),
        "answered": (np.mean, placed),
        "held": (np.mean, (errors_m <= radii_m)[placed]),
        "median_radius_m": (np.median, radii_m[matched]),
    }
    if overlaps.size:
        samples |= {
            "acc_25": (np.mean, overlaps >= 0.25),
            "acc_50": (np.mean, overlaps >= 0.5),
            "mean_iou": (np.mean, overlaps),
        }
    figures = {
        name: float(reduce(values)) if values.size else math.inf
        for name, (reduce, values) in samples.items()
    }
    return {"prompts": len(fixes)} | {
        name: round(value, 3) if math.isfinite(value) else None for name, value in figures.items()
    }
