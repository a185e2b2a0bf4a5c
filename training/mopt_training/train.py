"""Trains the three shipped networks, one after the other."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from mopt_training.config import Config, Schedule
from mopt_training.data.corpus import Corpus
from mopt_training.data.pair_store import PairStore
from mopt_training.loop import Task, train
from mopt_training.networks.descriptor import Descriptor
from mopt_training.networks.pretrained import DINOV2, OWL_VIT, download
from mopt_training.processes import first_rank_first, process_group, rank
from mopt_training.tasks.descriptor import descriptor_task
from mopt_training.tasks.mopt import mopt_task
from mopt_training.tasks.ranker import ranker_task
from mopt_training.weights import load_weights, save_weights

_ENCODERS = {"descriptor": (), "ranker": (OWL_VIT,), "mopt": (DINOV2, OWL_VIT)}


def train_networks(config: Config, names: Sequence[str] = ()) -> Path:
    """Trains the named networks, or all, and returns the folder of their weights.

    MoPT reads the descriptor's votes, so it needs that network's weights in the same run.
    """
    folder = config.run_dir / "models"
    # Now, so that a missing network does not end the run after hours.
    download(*(model for name in names or _ENCODERS for model in _ENCODERS[name]))
    with process_group():
        corpus = Corpus.load(config)
        stages: dict[str, tuple[Schedule, Callable[[], Task]]] = {
            "descriptor": (config.descriptor, lambda: descriptor_task(corpus)),
            "ranker": (config.ranker, lambda: ranker_task(config, corpus)),
            "mopt": (
                config.mopt,
                lambda: mopt_task(
                    load_weights(Descriptor(), folder, "descriptor"), PairStore.load(config, corpus)
                ),
            ),
        }
        for name, (schedule, make_task) in stages.items():
            if names and name not in names:
                continue
            torch.manual_seed(config.seed)
            task = make_task()
            figures = train(task, schedule, config.seed, config.run_dir)
            with first_rank_first():
                if not rank():
                    save_weights(task.network, folder, name)
                    print(
                        json.dumps({name: {key: round(value, 4) for key, value in figures.items()}})
                    )
    return folder
