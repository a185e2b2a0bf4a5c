"""`mopt locate` and `mopt index`."""

from __future__ import annotations

import argparse
import importlib
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mopt_ros.cli.options import dem_datum, map_command, open_locator, require_new
from mopt_ros.errors import InputError
from mopt_ros.geometry.telemetry import Telemetry

if TYPE_CHECKING:
    from mopt_ros.locate.frame import Frame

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
    one = map_command(commands, "locate", _locate, "answer one prompt on one picture, as GeoJSON")
    one.add_argument("image", type=Path, metavar="IMAGE")
    one.add_argument(
        "--overlay", type=Path, metavar="PATH", help="draw frame and map with the answer"
    )
    prompt = one.add_argument_group("prompt (any mix; pixels from the top left)")
    prompt.add_argument("--point", type=_numbers(2), metavar="X,Y")
    prompt.add_argument("--box", type=_numbers(4), metavar="X0,Y0,X1,Y1")
    prompt.add_argument("--text", default="", metavar="WORDS")
    camera = one.add_argument_group("camera (each overrides the photo's EXIF and XMP)")
    camera.add_argument("--hfov", type=float, metavar="DEG", help="horizontal field of view")
    for name, (flag, unit, meaning) in _TELEMETRY_FLAGS.items():
        camera.add_argument(flag, dest=name, type=float, metavar=unit, help=meaning)

    map_command(
        commands, "index", _index, "prepare a map for frames that have no position", needs_map=True
    )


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


def _locate(options: argparse.Namespace) -> int:
    from concurrent.futures import ThreadPoolExecutor

    from mopt_ros.files.images import check_image_name, write_image
    from mopt_ros.files.photo import read_photo
    from mopt_ros.files.results import to_geojson
    from mopt_ros.locate.prompt import Prompt

    if options.overlay:
        check_image_name(options.overlay)
        require_new(options.overlay, options.image, options.map, options.dem)
    if (options.lat is None) != (options.lon is None):
        raise InputError("a position needs both --lat and --lon")
    given = Telemetry(**{name: getattr(options, name) for name in _TELEMETRY_FLAGS})
    with ThreadPoolExecutor(1) as pool:
        # A large photo takes about as long to decode as the locator to import.
        decoded = pool.submit(read_photo, options.image, given, options.hfov, dem_datum(options))
        importlib.import_module("mopt_ros.locate.locator")
    frame = decoded.result()
    prompt = Prompt(options.point, options.box, options.text).checked(
        frame.camera.width, frame.camera.height
    )
    locator = open_locator(options)
    fix = locator.locate(frame, prompt)
    print(json.dumps(to_geojson(fix)))
    if lacking := _lacking(frame):
        print(f"mopt: {options.image} does not give its {', '.join(lacking)}", file=sys.stderr)
    if options.overlay:
        from mopt_ros.files.overlay import draw_overlay

        write_image(options.overlay, draw_overlay(frame, prompt, fix, locator.map))
    return int(fix.position is None)


def _lacking(frame: Frame) -> list[str]:
    telemetry = frame.telemetry
    values = {
        "position (--lat, --lon)": telemetry.lat,
        "height (--height)": telemetry.altitude_m
        if telemetry.height_m is None
        else telemetry.height_m,
        "heading (--yaw)": telemetry.yaw_deg,
        "pitch (--pitch)": telemetry.pitch_deg,
        "field of view (--hfov)": frame.calibrated or None,
    }
    return [name for name, value in values.items() if value is None]


def _index(options: argparse.Namespace) -> int:
    print(open_locator(options).index_map())
    return 0
