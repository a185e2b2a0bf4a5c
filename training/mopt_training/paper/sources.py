"""From a stage of the config to its pairs."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from mopt_ros.errors import InputError
from mopt_training.cache import cache_path
from mopt_training.data.corpus import Corpus
from mopt_training.paper.config import PaperConfig, Stage
from mopt_training.paper.generated import write_pairs
from mopt_training.paper.grounding import simulated_pair
from mopt_training.paper.pairs import Pair
from mopt_training.paper.readers.cvogl import read_cvogl
from mopt_training.paper.readers.geotext import read_geotext
from mopt_training.paper.readers.refcocog import read_refcocog
from mopt_training.paper.readers.table import read_pair_table
from mopt_training.processes import first_rank_first

_READERS = {
    "table": read_pair_table,
    "generated": read_pair_table,
    "cvogl": read_cvogl,
    "refcocog": read_refcocog,
    "geotext": read_geotext,
}


def read_stages(config: PaperConfig) -> dict[str, tuple[Stage, list[Pair]]]:
    """The settings and pairs of "pretraining", if there is one, and of "training"."""
    corpus = None
    stages = {}
    listed = {"pretraining": config.pretraining, "training": config.training}
    for number, (name, stage) in enumerate(listed.items()):
        if stage is None:
            continue
        path = stage.path or _generated_table(config, name, stage)
        if stage.format == "generated" and config.corpus and not path.exists():
            corpus = corpus or Corpus.load(config.corpus)
            seed, size = (config.seed, number), config.model.image_px
            with first_rank_first():
                if not path.exists():
                    write_pairs(path, corpus, seed, stage.pairs, stage.test_pairs, size)
        pairs = _READERS[stage.format](path)
        if name == "pretraining":
            rng = np.random.default_rng(config.seed)
            pairs = list(filter(None, (simulated_pair(rng, pair) for pair in pairs)))
        for held_out, split in ((False, "train"), (True, "test")):
            if not any(pair.held_out == held_out for pair in pairs):
                raise InputError(f"{path} has no objects for {name} in its {split} split")
        stages[name] = stage, pairs
    return stages


def _generated_table(config: PaperConfig, name: str, stage: Stage) -> Path:
    ground = config.corpus and config.corpus.model_dump(
        include={"imagery", "labelled_tiles", "towns", "views_per_town"}
    )
    key = (config.seed, config.model.image_px, stage.pairs, stage.test_pairs, ground)
    return cache_path(config.run_dir, name, key, "pairs") / "pairs.csv"
