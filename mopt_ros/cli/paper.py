"""`mopt paper train` and `mopt paper ablate`."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from mopt_ros.cli.models import file_errors, training_module


def add_commands(commands: Any) -> None:
    """Adds `paper` and its two subcommands to argparse's subparsers."""
    paper = commands.add_parser(
        "paper", help="train and test the model exactly as the paper has it"
    )
    actions = paper.add_subparsers(required=True, metavar="ACTION")
    for name, run, purpose in (
        (
            "train",
            _train,
            "train, or go on from the checkpoints, and score each prompt combination",
        ),
        ("ablate", _ablate, "run the ablations of the paper's Tables 2 to 5"),
    ):
        action = actions.add_parser(name, help=purpose)
        action.set_defaults(run=run)
        action.add_argument("config", type=Path, metavar="CONFIG.toml")


def _train(options: argparse.Namespace) -> None:
    config = training_module("paper.config").read_paper_config(options.config)
    with file_errors(config.run_dir):
        training_module("paper.experiment").train_paper(config)


def _ablate(options: argparse.Namespace) -> None:
    config = training_module("paper.config").read_paper_config(options.config)
    with file_errors(config.run_dir):
        training_module("paper.ablations").ablate(config)
