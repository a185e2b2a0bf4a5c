"""Runs the search on frames with known poses, and records each alignment as right or wrong."""

from __future__ import annotations

import itertools
import math
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from mopt_ros.engines import Engines
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.pose import Pose, rotation_from_angles
from mopt_ros.geometry.pyramid import Pyramid
from mopt_ros.geometry.rectify import Rectifier
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.geometry.terrain import Terrain
from mopt_ros.geometry.uncertainty import isotropic_covariance
from mopt_ros.geometry.view import View
from mopt_ros.maps.satellite import SatelliteMap
from mopt_ros.registration.alignment import SAME_PLACE_M, Aligner, Alignment
from mopt_ros.registration.evidence import Evidence
from mopt_ros.registration.prior import prior_from_telemetry
from mopt_ros.registration.registrar import Registrar
from mopt_training.acceptance.worlds import FRAME, World
from mopt_training.data import augment

# Far more are false than in flight, since they teach the most. The search is cut short for most.
_KINDS = {
    "sound": 0.42, "elsewhere": 0.34, "elsewhere in full": 0.05, "position": 0.03, "heading": 0.03,
    "height": 0.03, "pitch": 0.02, "zoom": 0.02, "no position": 0.04, "no heading": 0.02,
}  # fmt: skip
# Between these errors an alignment is neither right nor wrong, and is left out.
_RIGHT_M, _WRONG_M = SAME_PLACE_M, 2 * SAME_PLACE_M


@dataclass(frozen=True)
class Labelled:
    """One alignment of a trial, and the search's round in which it was found."""

    evidence: Evidence
    log_prior: float
    is_right: bool
    round: int


@dataclass(frozen=True)
class Trial:
    """One frame's separate alignments."""

    world: str
    kind: str
    alignments: tuple[Labelled, ...]


def trials(
    rng: Generator, engines: Engines, world: World, other: World, count: int
) -> Iterator[Trial]:
    """Frames of `world`, and of the `other` one, against the map of `world`."""
    with tempfile.TemporaryDirectory() as folder:
        world.write_map(Path(folder) / "map.tif")
        satellite_map = SatelliteMap(Path(folder) / "map.tif")
        accuracy_m = float(rng.choice([3, 10]))
        registrar = Registrar(engines, satellite_map, None, isotropic_covariance(accuracy_m))
        for kind in rng.choice(list(_KINDS), count, p=list(_KINDS.values())).tolist():
            is_elsewhere = kind.startswith("elsewhere") or (
                kind == "no position" and rng.random() < 0.4
            )
            flown = other if is_elsewhere else world
            truth, telemetry = _draw_view(rng, min(world.size_m, flown.size_m), kind, accuracy_m)
            image = flown.render(truth.camera, truth.pose)
            image = augment.degrade(rng, augment.relight(rng, image, 0.7), 1.0)
            camera = truth.camera.zoomed(1 / rng.uniform(1.6, 4) if kind == "zoom" else 1)
            prior = prior_from_telemetry(telemetry, camera, True, None, (FRAME.lat, FRAME.lon))
            aligner = Aligner(registrar.extractor, Rectifier(Pyramid(image)), satellite_map)
            thorough = kind not in ("sound", "elsewhere")
            found: list[tuple[Alignment, Labelled]] = []
            rounds = registrar.rounds(aligner, [prior], False, thorough)
            for number, (views, tilt_rad) in enumerate(rounds):
                for alignment in filter(
                    None, map(aligner.align, views, itertools.repeat(tilt_rad))
                ):
                    error_m = math.inf if is_elsewhere else _error_m(alignment, truth)
                    is_new = all(alignment.differs_from(one) for one, _ in found)
                    if error_m < _RIGHT_M or (error_m > _WRONG_M and is_new):
                        evidence = aligner.with_edges(alignment).evidence
                        log_prior = registrar.log_prior([prior], alignment)
                        label = Labelled(evidence, log_prior, error_m < _RIGHT_M, number)
                        found.append((alignment, label))
                if any(label.is_right for _, label in found):
                    break
            yield Trial(world.kind, kind, tuple(label for _, label in found))


def _draw_view(
    rng: Generator, size_m: float, kind: str, accuracy_m: float
) -> tuple[View, Telemetry]:
    """A true view, and what telemetry of that kind says of it."""
    pitch = -90.0 if rng.random() < 0.5 and kind != "zoom" else rng.uniform(-75, -35)
    camera = Camera.from_hfov(640, int(rng.choice([360, 480])), rng.uniform(60, 88))
    height_m = math.exp(rng.uniform(math.log(22), math.log(120)))
    if kind == "zoom":
        camera, height_m = camera.zoomed(2.5), rng.uniform(60, 150)
    yaw = rng.uniform(0, 360)
    rotation = rotation_from_angles(yaw, pitch, 0)
    seen_m = rng.uniform(-0.36, 0.36, 2) * size_m
    place_m = seen_m + rotation[:2, 2] / rotation[2, 2] * height_m
    truth = View(FRAME, camera, Pose(np.append(place_m, height_m), rotation), Terrain())

    errors = rng.standard_t(6, 6) * (*[math.hypot(3, accuracy_m / 2.8)] * 2, 0.08, 5.5, 2, 1.5)
    if kind == "position":
        errors[:2] += rng.normal(size=2) * math.exp(rng.uniform(math.log(50), math.log(600)))
    lat, lon = FRAME.to_geodetic(place_m + errors[:2]).tolist()
    telemetry = Telemetry(
        lat, lon, height_m * math.exp(errors[2]), None, (yaw + errors[3]) % 360, pitch + errors[4],
        errors[5],
    )  # fmt: skip
    changes = {
        "heading": {"yaw_deg": (yaw + rng.uniform(25, 335)) % 360},
        "height": {"height_m": height_m * rng.choice([0.4, 0.55, 1.7, 2.5, 4])},
        "pitch": {"pitch_deg": rng.choice([-8.0, -90 if pitch > -70 else -45])},
        "no position": {"lat": None},
        "no heading": {"yaw_deg": None},
    }
    return truth, replace(telemetry, **changes.get(kind, {}))


def _error_m(alignment: Alignment, truth: View) -> float:
    """The median error on the ground, over the blocks that the alignment has."""
    view = alignment.view
    places_m = view.terrain.draped(alignment.flow.matches()[0])
    pixels = view.world_to_pixel(places_m)
    inside = view.camera.contains(pixels)
    true_m = truth.pixel_to_level(pixels[inside], 0)
    gaps_m = FRAME.adopted(places_m[inside, :2], view.frame) - true_m
    return float(np.median(np.linalg.norm(gaps_m, axis=1))) if inside.any() else math.inf
