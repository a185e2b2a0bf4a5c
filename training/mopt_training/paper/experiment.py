"""Trains the paper's model, or a variant of it, through pre-training and training."""

from __future__ import annotations

from dataclasses import dataclass

import torch

from mopt_training.loop import train
from mopt_training.networks.pretrained import DINOV2, OWL_VIT, download
from mopt_training.paper.config import PaperConfig
from mopt_training.paper.evaluation import Scores, copied_boxes, evaluate
from mopt_training.paper.frozen import FrozenEncoders
from mopt_training.paper.network import PaperMopt
from mopt_training.paper.predictor import save_model
from mopt_training.paper.prompts import COMBINATIONS, Combination
from mopt_training.paper.sources import read_stages
from mopt_training.paper.store import Store
from mopt_training.paper.tables import score_table
from mopt_training.paper.task import paper_task
from mopt_training.processes import process_group, rank


@dataclass(frozen=True)
class Variant:
    """One ablation: the prompts, pre-training and loss that a model is trained with."""

    name: str = "full"
    combinations: tuple[Combination, ...] = COMBINATIONS
    pretrained: bool = True
    contrastive: bool = True


class Experiment:
    """Trains and tests variants on the data of one config, whose features are cached."""

    def __init__(self, config: PaperConfig) -> None:
        self._config = config
        download(DINOV2, OWL_VIT)  # Before the data, which takes minutes to read or generate.
        encoders = FrozenEncoders(config.model)
        self._stages = {
            name: (stage, Store.load(pairs, encoders, config.run_dir))
            for name, (stage, pairs) in read_stages(config).items()
        }
        self.store = self._stages["training"][1]

    def scores(self, variant: Variant) -> Scores:
        """Trains a variant, from its checkpoints if any, and tests it. The full model is saved."""
        config = self._config
        loss = config.loss.model_copy(update={} if variant.contrastive else {"token_weight": 0.0})
        torch.manual_seed(config.seed)
        network = PaperMopt(config.model)
        earlier = None
        for name, (stage, store) in self._stages.items():
            if name == "pretraining" and not variant.pretrained:
                continue
            count = stage.objects_per_pair
            settings = config.model.model_dump() | loss.model_dump()
            settings |= {
                "objects_per_pair": count,
                "data set": store.digest,
                "pretraining": earlier,
            }
            task = paper_task(
                f"{variant.name}-{name}",
                network,
                store,
                variant.combinations,
                count,
                loss,
                settings,
            )
            train(task, stage.schedule, config.seed, config.run_dir)
            earlier = settings | stage.schedule.model_dump(exclude={"checkpoint_every"})
        if variant == Variant() and not rank():
            save_model(network, config.model, config.run_dir / "models")
        return evaluate(network, self.store)

    def table(self, scores: Scores) -> str:
        """The scores of all combinations, beside what copying the box achieves."""
        return score_table(scores, copied_boxes(self.store.splits[True]))


def train_paper(config: PaperConfig) -> None:
    """Trains the full model into `run_dir`/models, and prints its scores."""
    with process_group():
        experiment = Experiment(config)
        scores = experiment.scores(Variant())
        if not rank():
            print(experiment.table(scores))
