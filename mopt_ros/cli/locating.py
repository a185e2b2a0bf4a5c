"""`mopt locate`, `mopt index`, `mopt batch` and `mopt eval`."""

from __future__ import annotations

import argparse
import json
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mopt_ros.errors import InputError
from mopt_ros.geometry.telemetry import Telemetry

if TYPE_CHECKING:
    from mopt_ros.locate.locator import Locator

_TELEMETRY_FLAGS = {
    "lat": ("--lat", "DEG", "latitude on WGS 84"),
    "lon": ("--lon", "DEG", "longitude on WGS 84"),
    "height_m": ("--height", "M", "above take-off"),
    "altitude_m": ("--altitude", "M", "in the DEM's datum; used with --dem"),
    "yaw_deg": ("--yaw", "DEG", "clockwise from true north"),
    "pitch_deg": ("--pitch", "DEG", "-90 is straight down"),
    "roll_deg": ("--roll", "DEG", "0 if not given"),
    "position_accuracy_m": ("--position-accuracy", "M", "95%% radius"),
    "height_accuracy_m": ("--height-accuracy", "M", "95%% bound"),
    "yaw_accuracy_deg": ("--yaw-accuracy", "DEG", "95%% bound"),
    "tilt_accuracy_deg": ("--tilt-accuracy", "DEG", "95%% bound on pitch and roll"),
}


def add_commands(commands: Any) -> None:
    """Adds the subcommands to argparse's subparsers."""
    one = _command(commands, "locate", _locate, "answer one prompt on one picture, as GeoJSON")
    one.add_argument("image", type=Path, metavar="IMAGE")
    one.add_argument(
        "--overlay", type=Path, metavar="PATH", help="draw frame and map with the answer"
    )
    prompt = one.add_argument_group("prompt (any mix; pixels from the top left)")
    prompt.add_argument("--point", type=_numbers(2), metavar="X,Y")
    prompt.add_argument("--box", type=_numbers(4), metavar="X0,Y0,X1,Y1")
    prompt.add_argument("--text", default="", metavar="WORDS")
    camera = one.add_argument_group("camera")
    camera.add_argument("--hfov", type=float, metavar="DEG", help="horizontal field of view")
    for name, (flag, unit, meaning) in _TELEMETRY_FLAGS.items():
        camera.add_argument(flag, dest=name, type=float, metavar=unit, help=meaning)

    _command(commands, "index", _index, "prepare a map for frames that have no position")

    many = _command(commands, "batch", _batch, "answer a table of prompts, each frame on its own")
    scored = _command(commands, "eval", _evaluate, "answer a table of prompts and score the fixes")
    for command in (many, scored):
        command.add_argument("frames", type=Path, metavar="FRAMES.csv")
        command.add_argument("prompts", type=Path, metavar="PROMPTS.csv")
    many.add_argument("-o", "--output", type=Path, required=True, metavar="FIXES.csv")
    scored.add_argument("truth", type=Path, metavar="TRUTH.csv")
    parts = ("point", "box", "text")
    scored.add_argument(
        "--use", nargs="+", choices=parts, default=parts, help="only these parts of each prompt"
    )


def _command(
    commands: Any, name: str, run: Callable[[argparse.Namespace], int], summary: str
) -> Any:
    command = commands.add_parser(name, help=summary, description=summary)
    command.set_defaults(run=run)
    command.add_argument(
        "--map", type=Path, required=True, metavar="PATH", help="georeferenced satellite map"
    )
    command.add_argument("--dem", type=Path, metavar="PATH", help="heights of the ground")
    command.add_argument(
        "--dem-datum", default="sea_level", metavar="NAME", help="sea_level or ellipsoid"
    )
    command.add_argument(
        "--map-accuracy", type=float, metavar="M", help="the map's own error, as a 95%% radius (10)"
    )
    command.add_argument(
        "--bundle", type=Path, metavar="DIR", help="models other than the shipped ones"
    )
    command.add_argument(
        "--backend", default="auto", metavar="NAME", help="auto, tensorrt or onnxruntime"
    )
    return command


def _numbers(count: int) -> Callable[[str], tuple[float, ...]]:
    def parse(text: str) -> tuple[float, ...]:
        try:
            values = tuple(float(part) for part in text.split(","))
        except ValueError:
            values = ()
        if len(values) != count:
            raise argparse.ArgumentTypeError(f"'{text}' is not {count} numbers with commas between")
        return values

    return parse


def _open_locator(options: argparse.Namespace) -> Locator:
    from mopt_ros.locate.locator import DEFAULT_MAP_ACCURACY_M, Locator

    accuracy_m = DEFAULT_MAP_ACCURACY_M if options.map_accuracy is None else options.map_accuracy
    return Locator.open(
        options.map,
        options.dem,
        bundle=options.bundle,
        backend=options.backend,
        map_accuracy_m=accuracy_m,
        dem_datum=options.dem_datum,
    )


def _require_new(output: Path, *inputs: Path | None) -> None:
    if any(path and path.exists() and output.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is one of the inputs, and would be lost: name another output")


def _locate(options: argparse.Namespace) -> int:
    from mopt_ros.files.images import check_image_name, read_image, write_image
    from mopt_ros.files.overlay import draw_overlay
    from mopt_ros.files.results import to_geojson
    from mopt_ros.locate.frame import Frame
    from mopt_ros.locate.prompt import Prompt

    if options.overlay:
        check_image_name(options.overlay)
        _require_new(options.overlay, options.image, options.map, options.dem)
    telemetry = Telemetry(
        **{field.name: getattr(options, field.name) for field in fields(Telemetry)}
    )
    frame = Frame.with_hfov(read_image(options.image), options.hfov, telemetry)
    prompt = Prompt(options.point, options.box, options.text).checked(
        frame.camera.width, frame.camera.height
    )
    locator = _open_locator(options)
    fix = locator.locate(frame, prompt)
    print(json.dumps(to_geojson(fix)))
    if options.overlay:
        write_image(options.overlay, draw_overlay(frame, prompt, fix, locator.map))
    return int(fix.position is None)


def _index(options: argparse.Namespace) -> int:
    print(_open_locator(options).index_map())
    return 0


def _batch(options: argparse.Namespace) -> int:
    from mopt_ros.batch import locate_all
    from mopt_ros.files.atomic import replacing
    from mopt_ros.files.flight import FrameTable, read_prompt_rows
    from mopt_ros.files.results import write_fixes

    _require_new(options.output, options.frames, options.prompts, options.map, options.dem)
    frames, rows = FrameTable(options.frames), read_prompt_rows(options.prompts)
    locator = _open_locator(options)
    # Opened first, so that a folder that cannot be written is found before the work and not after.
    with replacing(options.output) as partial:
        fixes = locate_all(locator, frames, rows)
        write_fixes(partial, fixes)
    counts = Counter(fix.status.value for _, fix in fixes)
    summary = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    print(f"{options.output}: {summary or 'no prompts'}", file=sys.stderr)
    return 0


def _evaluate(options: argparse.Namespace) -> int:
    from mopt_ros.batch import locate_all
    from mopt_ros.files.flight import FrameTable, read_prompt_rows
    from mopt_ros.scoring import read_truth, score

    frames, rows, truth = (
        FrameTable(options.frames),
        read_prompt_rows(options.prompts),
        read_truth(options.truth),
    )
    for row in rows:
        if row.text("id") not in truth:
            raise InputError(
                f"{row.where}: {options.truth} has no row for the id '{row.text('id')}'"
            )
    print(
        json.dumps(
            score(locate_all(_open_locator(options), frames, rows, options.use), truth), indent=2
        )
    )
    return 0
