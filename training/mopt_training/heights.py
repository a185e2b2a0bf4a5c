"""Fits the height model to its marginal likelihood: `python -m mopt_training.heights IMAGERY`."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import trange

from mopt_ros.engines import Engines, find_bundle
from mopt_ros.maps.satellite import SatelliteMap
from mopt_ros.registration.descriptors import FeatureExtractor
from mopt_ros.registration.height_model import FILE_NAME, MOVES, HeightModel, Surface
from mopt_ros.registration.radial_strips import DISPARITIES, ROWS, SPOT_ROW
from mopt_ros.registration.stereo_cues import StereoCues
from mopt_ros.sim.town import Town, write_map
from mopt_training.data.height_examples import (
    UNKNOWN_SURFACE,
    HeightExample,
    real_examples,
    town_examples,
)
from mopt_training.data.imagery import read_places
from mopt_training.data.towns import FIRST_SEED

_TOWNS, _REAL_EXAMPLES, _STEPS, _BATCH = 56, 2000, 2000, 24
# Rows near the spot have about as much of the strip before them as the spot has, so they teach too.
_ROWS, _ROWS_SIGMA = range(30, ROWS), 14
# The surfaces are taught only so that each state keeps its meaning.
_SURFACE_WEIGHT = 0.2


def fit_heights(examples: Sequence[HeightExample], steps: int = _STEPS) -> HeightModel:
    """By AdamW, from no weights and the moves that upright buildings allow."""
    rng = np.random.default_rng(0)
    weights: list[Any] = [
        torch.zeros(
            getattr(examples[0].cues, part.name).shape[-1], len(Surface), requires_grad=True
        )
        for part in fields(StereoCues)
    ]
    weights.append(torch.zeros(examples[0].cues.frame.shape[-1], 1, requires_grad=True))
    moves: Any = _first_moves().requires_grad_()
    groups = [{"params": weights, "weight_decay": 0.02}, {"params": [moves], "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98))
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, [0.02, 0.08], steps, pct_start=0.1, cycle_momentum=False
    )
    weights = [*weights, moves]
    for _ in trange(steps, desc="heights", mininterval=10):
        batch = [examples[index] for index in rng.integers(len(examples), size=_BATCH)]
        optimiser.zero_grad()
        height_loss(HeightModel(*weights), batch).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1)
        optimiser.step()
        schedule.step()
    return HeightModel(*(part.detach().numpy() for part in weights))


def height_loss(model: HeightModel, batch: Sequence[HeightExample]) -> Tensor:
    """The cross-entropy of the rows' disparities, and a little of their surfaces'."""

    def stacked(owners: Sequence[object], name: str) -> Any:
        return torch.from_numpy(np.stack([getattr(one, name) for one in owners])).float()

    cues = StereoCues(
        *(stacked([one.cues for one in batch], part.name) for part in fields(StereoCues))
    )
    marginals = torch.as_tensor(model.marginals(cues, _ROWS, torch))
    disparities, surfaces = (stacked(batch, name)[:, _ROWS] for name in ("disparities", "surfaces"))
    within = disparities.nan_to_num().clamp(DISPARITIES[0], DISPARITIES[-1])
    # Shared between the two nearest states, so that the posterior's mean is finer than a cell.
    targets = (1 - (within[..., None] - torch.from_numpy(DISPARITIES)).abs()).clamp(min=0)
    losses = -(targets * (marginals.sum(2) + 1e-6).log()).sum(2)
    of_surface = marginals.sum(3).gather(2, surfaces.long().clamp(min=0)[..., None])[..., 0]
    losses -= _SURFACE_WEIGHT * (of_surface + 1e-4).log() * (surfaces != UNKNOWN_SURFACE)
    shares = torch.exp(-(((torch.tensor(_ROWS) - SPOT_ROW) / _ROWS_SIGMA) ** 2) / 2)
    shares = shares * disparities.isfinite()
    loss: Tensor = (losses * shares).sum() / shares.sum()
    return loss


def _first_moves() -> Tensor:
    ground, wall, roof, crown = Surface
    moves = torch.full((len(MOVES), len(Surface), len(Surface)), -5.0)
    level, up, down, short_drop, any_drop, jump = moves
    level[ground, ground] = level[roof, roof] = up[wall, wall] = 0
    for move in (level, up):
        move[crown, crown], move[ground, wall], move[wall, roof] = -1, -2, -2
    for move in (up, down):
        move[ground, ground] = move[roof, roof] = -2.5
    short_drop[[roof, crown]] = any_drop[[roof, crown]] = jump[:, crown] = -2
    return moves


def main() -> None:
    """Writes the coefficients for the shipped descriptor, or that of a bundle."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imagery", type=Path, nargs="+", help="folders of overhead pictures")
    parser.add_argument("--bundle", type=Path, help="models other than the shipped ones")
    parser.add_argument("-o", "--output", type=Path, default=Path(FILE_NAME))
    options = parser.parse_args()
    torch.set_flush_denormal(True)  # Unlikely states would slow every product down.
    engines = Engines(find_bundle(options.bundle), "auto", torch.get_num_threads())
    places = [place for place in read_places(options.imagery) if not place.held_out]
    examples = []
    for seed in trange(FIRST_SEED, FIRST_SEED + _TOWNS, desc="towns", mininterval=10):
        examples += town_examples(engines, places, seed)
    with tempfile.TemporaryDirectory() as folder:
        # The extractor wants a map, though the strips bring their own.
        write_map(Town.generate(FIRST_SEED, 100), Path(folder) / "map.tif")
        extractor = FeatureExtractor(engines, SatelliteMap(Path(folder) / "map.tif"))
        examples += real_examples(extractor, places, _REAL_EXAMPLES)
    options.output.write_text(fit_heights(examples).to_json())


if __name__ == "__main__":
    main()
