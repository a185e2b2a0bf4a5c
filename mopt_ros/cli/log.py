"""`mopt log`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any

from mopt_ros.cli.options import require_new
from mopt_ros.errors import InputError


def add_commands(commands: Any) -> None:
    """Adds the subcommand to argparse's subparsers."""
    summary = "export flight logs as CSV, GeoJSON or KML"
    log = commands.add_parser("log", help=summary, description=summary)
    log.set_defaults(run=_export)
    log.add_argument(
        "logs", nargs="*", type=Path, metavar="LOG", help="the newest if none is named"
    )
    log.add_argument("-o", "--output", type=Path, required=True, metavar="FIXES.kml")
    log.add_argument("--all", action="store_true", help="every entry, not each object's last")


def _export(options: argparse.Namespace) -> None:
    from mopt_ros.files.flight_log import Entry, default_log_dir, read_log
    from mopt_ros.files.results import format_of, write_fixes
    from mopt_ros.track import State

    format_of(options.output)
    logs = options.logs or sorted(default_log_dir().glob("*.jsonl"), key=_changed)[-1:]
    if not logs:
        raise InputError(f"there is no flight log in {default_log_dir()}: name one")
    require_new(options.output, *logs)
    entries: list[Entry] = []
    for path in logs:
        # An id that is prompted again stands for a new object, so the old one keeps its row.
        rows: dict[str, int] = {}
        torn = 0
        for entry in read_log(path):
            if entry is None:
                torn += 1
            elif options.all or entry.update.state is State.FIRST or entry.update.id not in rows:
                if entry.update.fix.position:
                    rows[entry.update.id] = len(entries)
                entries.append(entry)
            else:
                entries[rows[entry.update.id]] = entry
        if torn:
            print(f"{path}: {torn} torn lines were skipped", file=sys.stderr)
    extra = [
        {
            "text": one.update.text, "state": one.update.state.value, "time": one.time,
            "stamp_s": f"{one.stamp_s:.3f}", "simulated": str(one.simulated).lower(),
        }
        for one in entries
    ]  # fmt: skip
    write_fixes(options.output, ((one.update.id, one.update.fix) for one in entries), extra)
    print(
        f"{options.output}: {len(entries)} fixes from {', '.join(map(str, logs))}", file=sys.stderr
    )


def _changed(path: Path) -> float:
    return path.stat().st_mtime
