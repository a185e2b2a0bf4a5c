"""`mopt batch` and `mopt eval`."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mopt_ros.cli.options import dem_datum, map_command, open_locator, require_new
from mopt_ros.cli.saving import saving_fixes
from mopt_ros.errors import InputError

if TYPE_CHECKING:
    from mopt_ros.replay.batch import Batch

_PARTS = ("point", "box", "text")
_MAX_WORKERS = 6  # More would wait for each other in Python.


def add_commands(commands: Any) -> None:
    """Adds the subcommands to argparse's subparsers."""
    many = map_command(commands, "batch", _batch, "answer a table of prompts")
    scored = map_command(
        commands, "eval", _evaluate, "answer a table of prompts and score the fixes"
    )
    for command in (many, scored):
        command.add_argument(
            "frames", type=Path, metavar="FRAMES.csv", help="or a folder of photos"
        )
        command.add_argument("prompts", type=Path, metavar="PROMPTS.csv")
        command.add_argument(
            "--track", action="store_true", help="follow each object through the later frames"
        )
    many.add_argument("-o", "--output", type=Path, required=True, metavar="FIXES.csv")
    scored.add_argument("truth", type=Path, metavar="TRUTH.csv")
    scored.add_argument(
        "--use", nargs="+", choices=_PARTS, default=_PARTS, help="only these parts of each prompt"
    )


def _batch(options: argparse.Namespace) -> int:
    from mopt_ros.files.flight import FrameTable, read_prompt_rows
    from mopt_ros.files.results import format_of
    from mopt_ros.replay.batch import Batch

    require_new(options.output, options.frames, options.prompts, options.map, options.dem)
    frames, rows = FrameTable(options.frames, dem_datum(options)), read_prompt_rows(options.prompts)
    format_of(options.output)
    batch = Batch(frames, rows)
    run = _runner(batch, options)
    with saving_fixes(options.output, batch.results):
        run()
    return 0


def _evaluate(options: argparse.Namespace) -> int:
    from mopt_ros.files.flight import FrameTable, read_prompt_rows
    from mopt_ros.replay.batch import Batch
    from mopt_ros.replay.scoring import read_truth, score

    frames, rows, truth = (
        FrameTable(options.frames, dem_datum(options)),
        read_prompt_rows(options.prompts),
        read_truth(options.truth),
    )
    for row in rows:
        if row.text("id") not in truth:
            raise InputError(
                f"{row.where}: {options.truth} has no row for the id '{row.text('id')}'"
            )
    batch = Batch(frames, rows, options.use)
    _runner(batch, options)()
    print(json.dumps(score(batch.results.rows(), truth), indent=2))
    return 0


def _runner(batch: Batch, options: argparse.Namespace) -> Callable[[], None]:
    """Opens the map and the models, and returns the call that answers the batch."""
    from mopt_ros.core.cores import core_count

    if options.track:
        return partial(batch.track, open_locator(options))
    # Frames side by side use the cores far better than one network spread over them.
    cores = core_count()
    workers = max(1, min(cores, _MAX_WORKERS, len(batch.prompts)))
    return partial(batch.locate, open_locator(options, cores // workers), workers)
