"""Flies the trials, fits the acceptance model, and writes it into the run's folder."""

from __future__ import annotations

import argparse
import json
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import trange

from mopt_ros.core.atomic import replacing
from mopt_ros.engines import Engines, find_bundle
from mopt_ros.registration.acceptance import FILE, FORMAT
from mopt_training.acceptance.fit import accepted, fit_acceptance
from mopt_training.acceptance.trials import Trial, trials
from mopt_training.acceptance.worlds import world_pair
from mopt_training.cache import cached
from mopt_training.config import read_config
from mopt_training.data.imagery import Place, read_places

_TRIALS_A_WORLD, _FOLDS = 20, 4


def main() -> None:
    """A run that is stopped goes on where it was."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path, help="as for mopt train")
    parser.add_argument("--bundle", type=Path, help="models other than the shipped ones")
    parser.add_argument("--pairs", type=int, default=70, help="how many pairs of worlds")
    options = parser.parse_args()
    config, engines = read_config(options.config), Engines(find_bundle(options.bundle))
    os.environ["XDG_CACHE_HOME"] = str(config.run_dir / "cache")  # for the worlds' indexes
    places = read_places(config.imagery)
    groups = [
        cached(
            config.run_dir, "trials", (engines.bundle.id, config.seed, number),
            partial(_fly, engines, places, config.seed, number),
        )
        for number in trange(options.pairs, desc="pairs of worlds")
    ]  # fmt: skip
    model = fit_acceptance([trial for group in groups for trial in group])
    with replacing(config.run_dir / FILE) as path:
        path.write_text(json.dumps({"format": FORMAT, **asdict(model)}, indent=1) + "\n")
    print(f"{config.run_dir / FILE}; on held-out worlds: {dict(_cross_validated(groups))}")


def _fly(engines: Engines, places: Sequence[Place], seed: int, number: int) -> list[Trial]:
    rng = np.random.default_rng([seed, number])
    worlds = world_pair(rng, number, places)
    both = (worlds, worlds[::-1])
    return [trial for pair in both for trial in trials(rng, engines, *pair, _TRIALS_A_WORLD)]


def _cross_validated(groups: Sequence[list[Trial]]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for fold in range(_FOLDS):
        others = (group for number, group in enumerate(groups) if number % _FOLDS != fold)
        model = fit_acceptance([trial for group in others for trial in group])
        for trial in (trial for group in groups[fold::_FOLDS] for trial in group):
            counts["trials"] += 1
            counts["with a right alignment"] += any(one.is_right for one in trial.alignments)
            if found := accepted(model, trial):
                counts["accepted rightly" if found.is_right else "accepted wrongly"] += 1
    return counts


if __name__ == "__main__":
    main()
