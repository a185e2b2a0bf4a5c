"""`mopt log`: exports flight logs."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any

from mopt_ros.cli.options import require_new
from mopt_ros.errors import InputError

_RECENT_S = 12 * 3600


def add_commands(commands: Any) -> None:
    """Adds the subcommand to argparse's subparsers."""
    summary = "export flight logs as CSV, GeoJSON or KML"
    log = commands.add_parser("log", help=summary, description=summary)
    log.set_defaults(run=_export)
    log.add_argument(
        "logs", nargs="*", type=Path, metavar="LOG", help="by default, the last 12 hours' flights"
    )
    log.add_argument("-o", "--output", type=Path, required=True, metavar="FIXES.kml")
    log.add_argument("--all", action="store_true", help="every entry, not each object's last")


def _export(options: argparse.Namespace) -> None:
    from mopt_ros.files.flight_log import LogEntry, default_log_dir, read_log
    from mopt_ros.files.results import format_of, write_fixes

    format_of(options.output)
    logs = options.logs or _recent(default_log_dir())
    if not logs:
        raise InputError(f"there is no flight log in {default_log_dir()}: name one")
    require_new(options.output, *logs)
    kept: dict[object, LogEntry] = {}
    for path in logs:
        torn = 0
        for line, entry in enumerate(read_log(path)):
            if entry is None:
                torn += 1
            else:
                kept[path, line if options.all else entry.prompt] = entry
        if torn:
            print(f"{path}: {torn} torn lines were skipped", file=sys.stderr)
    entries = list(kept.values())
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


def _recent(folder: Path) -> list[Path]:
    """The logs of the 12 hours up to the newest, since a restart in flight begins a new one."""
    changed = {path: path.stat().st_mtime for path in sorted(folder.glob("*.jsonl"))}
    newest = max(changed.values(), default=0)
    return [path for path, time_s in changed.items() if newest - time_s < _RECENT_S]
