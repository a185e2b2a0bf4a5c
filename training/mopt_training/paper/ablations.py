"""The ablations of the paper's Tables 2 to 5."""

from __future__ import annotations

from mopt_ros.errors import InputError
from mopt_training.paper.config import PaperConfig
from mopt_training.paper.evaluation import Scores
from mopt_training.paper.experiment import Experiment, Variant
from mopt_training.paper.tables import ablation_table
from mopt_training.processes import process_group, rank


def ablate(config: PaperConfig) -> None:
    """Trains the full model and up to five variants, all from one seed, and prints the tables."""
    if config.pretraining is None or not config.loss.token_weight:
        raise InputError("the ablations need a [pretraining] table and a token_weight above 0")
    with process_group():
        experiment = Experiment(config)
        full = experiment.scores(Variant())
        # As in the paper, a model for one kind of prompt sees no other in pre-training either.
        single: Scores = {
            one: experiment.scores(Variant(f"{one[0]}-only", (one,)))[one]
            for one in full
            if len(one) == 1
        }
        scratch = experiment.scores(Variant("no-pretraining", pretrained=False))
        plain = experiment.scores(Variant("no-token-loss", contrastive=False))
        tables = {
            "Table 2: combinations of prompts": experiment.table(full),
            "Table 3: trained on one kind of prompt": ablation_table(full, single),
            "Table 4: without pre-training": ablation_table(full, scratch),
            "Table 5: without the token loss": ablation_table(full, plain),
        }
        if not rank():
            print("\n\n".join(f"{title}\n\n{table}" for title, table in tables.items()))
