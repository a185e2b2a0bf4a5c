"""`mopt train`, `mopt export` and `mopt build-engines`."""

from __future__ import annotations

import argparse
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from mopt_ros.errors import MoptError


def add_commands(commands: Any) -> None:
    """Adds the three subcommands to argparse's subparsers."""
    train = commands.add_parser("train", help="train the networks, or go on from their checkpoints")
    train.set_defaults(run=_train)
    train.add_argument("config", type=Path, metavar="CONFIG.toml")
    train.add_argument(
        "--only",
        nargs="+",
        choices=("descriptor", "ranker", "mopt"),
        default=(),
        help="these networks",
    )

    export = commands.add_parser("export", help="join weights and public encoders into a bundle")
    export.set_defaults(run=_export)
    export.add_argument(
        "--models", type=Path, metavar="DIR", help="weights other than the shipped ones"
    )
    export.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="in place of the cache folder"
    )

    engines = commands.add_parser(
        "build-engines", help="build and check TensorRT engines on this GPU"
    )
    engines.set_defaults(run=_build_engines)
    engines.add_argument(
        "--bundle", type=Path, metavar="DIR", help="models other than the shipped ones"
    )


def training_module(name: str) -> ModuleType:
    """Imports a module of `mopt_training`; MoptError if the `train` extra is not installed."""
    try:
        return importlib.import_module(f"mopt_training.{name}")
    except ModuleNotFoundError as error:
        raise MoptError(
            f"this needs {error.name}: run pip install '.[train]' in a checkout, on a workstation"
        ) from error


@contextmanager
def file_errors(run_dir: Path) -> Iterator[None]:
    """Reports a failed read or write of a training run, as on a full disk, in one line."""
    try:
        yield
    except OSError as error:
        raise MoptError(f"{error.filename or run_dir}: {error.strerror or error}") from error


def _train(options: argparse.Namespace) -> None:
    config = training_module("config").read_config(options.config)
    with file_errors(config.run_dir):
        print(training_module("train").train_networks(config, options.only))


def _export(options: argparse.Namespace) -> None:
    from mopt_ros.engines import default_bundle_dir, shipped_models_dir

    if options.models and not options.output:
        raise MoptError("--models needs -o DIR, since the cache folder is for the shipped weights")
    directory = options.output or default_bundle_dir()
    training_module("export").export(directory, options.models or shipped_models_dir())
    print(directory)


def _build_engines(options: argparse.Namespace) -> None:
    from mopt_ros.engines import build_engines, find_bundle

    for line in build_engines(find_bundle(options.bundle)):
        print(line, flush=True)
