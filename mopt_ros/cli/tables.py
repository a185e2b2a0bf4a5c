"""`mopt batch` and `mopt eval`."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mopt_ros.cli.options import dem_datum, map_command, open_locator, print_summary, require_new
from mopt_ros.errors import InputError

if TYPE_CHECKING:
    from mopt_ros.files.flight import FrameTable
    from mopt_ros.files.table import Row
    from mopt_ros.locate.fix import Fix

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
    many.set_defaults(use=_PARTS)
    many.add_argument("-o", "--output", type=Path, required=True, metavar="FIXES.csv")
    scored.add_argument("truth", type=Path, metavar="TRUTH.csv")
    scored.add_argument(
        "--use", nargs="+", choices=_PARTS, default=_PARTS, help="only these parts of each prompt"
    )


def _batch(options: argparse.Namespace) -> int:
    from mopt_ros.core.atomic import replacing
    from mopt_ros.files.flight import FrameTable, read_prompt_rows
    from mopt_ros.files.results import format_fixes, format_of

    require_new(options.output, options.frames, options.prompts, options.map, options.dem)
    frames, rows = FrameTable(options.frames, dem_datum(options)), read_prompt_rows(options.prompts)
    kind = format_of(options.output)
    # Opened first, so that a folder that cannot be written is found before the work and not after.
    with replacing(options.output) as partial:
        fixes = _answers(options, frames, rows)
        partial.write_bytes(format_fixes(fixes, kind).encode())
    print_summary(options.output, fixes)
    return 0


def _evaluate(options: argparse.Namespace) -> int:
    from mopt_ros.files.flight import FrameTable, read_prompt_rows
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
    print(json.dumps(score(_answers(options, frames, rows), truth), indent=2))
    return 0


def _answers(
    options: argparse.Namespace, frames: FrameTable, rows: list[Row]
) -> list[tuple[str, Fix]]:
    from mopt_ros.core.cores import core_count
    from mopt_ros.files.flight import frame_name
    from mopt_ros.replay.batch import locate_all, track_all

    if options.track:
        return track_all(open_locator(options), frames, rows, options.use)
    # Frames side by side use the cores far better than one network spread over them.
    cores = core_count()
    workers = max(1, min(cores, _MAX_WORKERS, len(set(map(frame_name, rows)))))
    return locate_all(open_locator(options, cores // workers), frames, rows, options.use, workers)
