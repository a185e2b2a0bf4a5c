"""What the subcommands that work on a map have in common."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mopt_ros.errors import InputError

if TYPE_CHECKING:
    from mopt_ros.geometry.datum import Datum
    from mopt_ros.locate.fix import Fix
    from mopt_ros.locate.locator import Locator


def map_command(
    commands: Any, name: str, run: Callable[[argparse.Namespace], int], summary: str, *,
    needs_map: bool = False,
) -> Any:  # fmt: skip
    """Adds a subcommand with the options that `open_locator` reads."""
    command = commands.add_parser(name, help=summary, description=summary)
    command.set_defaults(run=run)
    about = "satellite map: a file or a folder" + "; without one, a ray-cast" * (not needs_map)
    command.add_argument("--map", type=Path, required=needs_map, metavar="PATH", help=about)
    command.add_argument(
        "--map-crs", default="", metavar="CRS", help="for a map with none: a code, WKT or a file"
    )
    command.add_argument(
        "--map-bands", default="", metavar="R,G,B", help="the map's colour bands, counted from 1"
    )
    command.add_argument(
        "--dem", type=Path, metavar="PATH", help="heights of the ground: a file or a folder"
    )
    command.add_argument(
        "--dem-datum", default="sea_level", metavar="NAME", help="sea_level or ellipsoid"
    )
    command.add_argument(
        "--map-accuracy", type=float, metavar="M", help="the map's own error, as a 95%% radius (10)"
    )
    add_model_options(command)
    return command


def add_model_options(command: Any) -> None:
    """Adds `--bundle` and `--backend`."""
    command.add_argument(
        "--bundle", type=Path, metavar="DIR", help="models other than the shipped ones"
    )
    command.add_argument(
        "--backend", default="auto", metavar="NAME", help="auto, tensorrt or onnxruntime"
    )


def open_locator(options: argparse.Namespace, threads: int | None = None) -> Locator:
    """The locator on the options' map. `threads` is as for `Locator.open`."""
    from mopt_ros.locate.locator import Locator
    from mopt_ros.maps.crs import DEFAULT_ACCURACY_M

    if options.map is None and (options.map_crs or options.map_bands):
        raise InputError("--map-crs and --map-bands describe a map: give it with --map")
    accuracy_m = DEFAULT_ACCURACY_M if options.map_accuracy is None else options.map_accuracy
    return Locator.open(
        options.map,
        options.dem,
        bundle=options.bundle,
        backend=options.backend,
        map_accuracy_m=accuracy_m,
        dem_datum=options.dem_datum,
        map_crs=options.map_crs,
        map_bands=options.map_bands,
        threads=threads,
    )


def dem_datum(options: argparse.Namespace) -> Datum | None:
    """The datum of the options' DEM; None without a DEM."""
    from mopt_ros.geometry.datum import Datum

    return Datum.named(options.dem_datum) if options.dem else None


def print_summary(output: Path, fixes: Iterable[tuple[str, Fix]]) -> None:
    """Says how many of the written fixes have each status."""
    counts = Counter(fix.status.value for _, fix in fixes)
    summary = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    print(f"{output}: {summary or 'no prompts'}", file=sys.stderr)


def require_new(output: Path, *inputs: Path | None) -> None:
    """InputError if writing `output` would destroy one of the inputs."""
    if any(path and path.exists() and output.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is one of the inputs, and would be lost: name another output")
