"""The `mopt` command. Subcommands import what they need when they run, for a quick start."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from mopt_ros.cli import airsim, bench, doctor, locating, log, models, paper, replay, tables, world
from mopt_ros.core.cores import use_one_blas_thread
from mopt_ros.errors import InputError, MoptError


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # As from Python 3.13 on, so that `--box -5,0,90,90` is a value and not an unknown option.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see '{self.prog} --help')")


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one subcommand. Exits with 2 for bad input, and 1 for an answer with no position."""
    use_one_blas_thread()
    parser = _Parser(
        prog="mopt", description="Finds what a drone's operator points at on a satellite map."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (locating, tables, replay, log, doctor, bench, world, airsim, models, paper):
        module.add_commands(commands)
    try:
        options = parser.parse_args(arguments)
        status = int(options.run(options) or 0)
        sys.stdout.flush()
        return status
    except MoptError as error:
        print("mopt:", " ".join(str(error).split()), file=sys.stderr)
        return 2
    except OSError as error:  # as when standard output is a full disk or a closed pipe
        print(f"mopt: {error}", file=sys.stderr)
        # Python would try the rest of the output again as it exits.
        with suppress(OSError):
            sys.stdout.close()
        return 2
    except KeyboardInterrupt:
        return 130
