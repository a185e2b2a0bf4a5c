"""`mopt replay`."""

from __future__ import annotations

import argparse
import math
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mopt_ros.cli.options import map_command, open_locator, require_new
from mopt_ros.cli.saving import saving_fixes
from mopt_ros.errors import InputError

if TYPE_CHECKING:
    from mopt_ros.replay.recording import Recording

# Each flag, the agent's parameter that it sets, its unit and its help.
_ACCURACIES = (
    ("position-accuracy", "position_accuracy_m", "M", "the position's 95%% radius, if measured"),
    ("height-accuracy", "height_accuracy_m", "M", "the height's 95%% bound, if measured"),
    ("yaw-accuracy", "yaw_accuracy_deg", "DEG", "the yaw's 95%% bound, if measured"),
    ("tilt-accuracy", "tilt_accuracy_deg", "DEG", "the tilt's 95%% bound, if measured"),
)
_FOR_BAGS = ("source", "mount", "gimbal_yaw_frame", "takeoff_altitude_m", "swap_red_blue")


def add_commands(commands: Any) -> None:
    """Adds the subcommand to argparse's subparsers."""
    command = map_command(
        commands, "replay", _replay, "follow prompted objects through a ROS 2 bag or a DJI video"
    )
    add = command.add_argument
    add("recording", type=Path, metavar="BAG|VIDEO")
    add("prompts", type=Path, metavar="PROMPTS.csv", help="id, time_s, and a point, box or text")
    add("-o", "--output", type=Path, required=True, metavar="FIXES", help=".csv, .geojson or .kml")
    add("--video", type=Path, metavar="OUT.mp4", help="also write the frames with their objects")
    add("--start", type=float, default=0.0, metavar="S", help="skip the frames before this time")
    add("--end", type=float, default=math.inf, metavar="S", help="stop at this time")
    add("--hfov", type=float, metavar="DEG", help="the horizontal field of view")
    for flag, name, unit, summary in _ACCURACIES:
        add(f"--{flag}", dest=name, type=float, metavar=unit, help=summary)

    add = command.add_argument_group("for a bag").add_argument
    add("--source", metavar="NAME", help="ros, mavros, px4, gazebo or airsim (by the topics)")
    add("--mount", metavar="YAW,PITCH,ROLL", help="of a camera that is fixed to the body")
    add("--gimbal-yaw-frame", metavar="NAME", help="earth or vehicle, if its flags are wrong")
    add("--topic", action="append", metavar="INPUT=TOPIC", help="such as image=/cam/image_raw")
    add("--msgs", action="append", type=Path, metavar="DIR", help="has .msg files the bag lacks")
    add("--takeoff-altitude", dest="takeoff_altitude_m", type=float, metavar="M", help="for gazebo")
    add("--swap-red-blue", action="store_true", default=None, help="for wrongly labelled images")

    add = command.add_argument_group("for a video").add_argument
    add("--srt", type=Path, metavar="PATH", help="DJI's subtitles, if not beside the video")
    add("--pitch", type=float, metavar="DEG", help="if the subtitles have none; -90 is down")
    add("--yaw", type=float, metavar="DEG", help="likewise, clockwise from north")


def _replay(options: argparse.Namespace) -> int:
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # we say what is wrong, and once
    from mopt_ros.files.results import format_of
    from mopt_ros.replay.annotated_video import AnnotatedVideo
    from mopt_ros.replay.prompts import PromptTable
    from mopt_ros.replay.run import replay
    from mopt_ros.replay.video_writer import check_video_name

    format_of(options.output)
    if options.video:
        check_video_name(options.video)
    for output in filter(None, (options.output, options.video)):
        require_new(output, options.recording, options.prompts, options.map, options.dem)
    if not options.recording.exists():
        raise InputError(f"cannot read {options.recording}: there is no such file or folder")
    if not options.start < options.end:
        raise InputError("--start must come before --end")
    prompts = PromptTable(options.prompts)
    with ExitStack() as stack:
        recording = _open(options, stack)
        locator = open_locator(options)
        video = AnnotatedVideo(options.video) if options.video else None
        if video:
            stack.callback(video.discard)
        on_frame, free_space = (video.add, video.discard) if video else (None, None)
        with saving_fixes(options.output, prompts.results, free_space):
            for note in replay(locator, recording, prompts, on_frame, (options.start, options.end)):
                print("note:", note, file=sys.stderr)
        if video:
            video.commit()
    return 0


def _open(options: argparse.Namespace, stack: ExitStack) -> Recording:
    from mopt_ros.geometry.telemetry import Telemetry
    from mopt_ros.replay.storage import is_bag
    from mopt_ros.replay.video_flight import VideoFlight, subtitles_beside
    from mopt_ros.sources.settings import SourceSettings

    def given(*names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(options, name)) is not None}

    path, bag = options.recording, is_bag(options.recording)
    if misplaced := given("srt", "pitch", "yaw") if bag else given(*_FOR_BAGS, "topic", "msgs"):
        flag = next(iter(misplaced)).removesuffix("_m").replace("_", "-")
        raise InputError(f"--{flag} does not apply to {'a bag' if bag else 'a video'}")
    settings = given("dem_datum", *_FOR_BAGS, *(name for _, name, _, _ in _ACCURACIES))
    if bag:
        return _open_bag(options, settings, stack)
    angles = Telemetry(yaw_deg=options.yaw, pitch_deg=options.pitch)
    subtitles = options.srt or subtitles_beside(path)
    return VideoFlight(path, subtitles, SourceSettings(**settings), options.hfov, angles)


def _open_bag(options: argparse.Namespace, given: dict[str, Any], stack: ExitStack) -> Recording:
    from mopt_ros.replay.topics import source_of
    from mopt_ros.sources.settings import SourceSettings

    try:
        from mopt_ros.replay.bag import open_bag
        from mopt_ros.replay.bag_flight import BagFlight
    except ImportError as error:
        raise InputError(f"reading bags needs {error.name}: install mopt_ros[replay]") from error

    if bad := [pair for pair in options.topic or () if "=" not in pair]:
        raise InputError(f"--topic takes INPUT=TOPIC, such as image=/cam/image_raw, not '{bad[0]}'")
    topics = dict(pair.replace(":=", "=").split("=", 1) for pair in options.topic or ())
    bag = stack.enter_context(open_bag(options.recording, options.msgs or ()))
    settings = SourceSettings(**{"source": source_of(bag.topics.values()), **given})
    flight = BagFlight(bag, settings, topics, options.hfov)
    chosen = ", ".join(f"{each.role}={topic}" for topic, each in flight.inputs.items())
    print(f"source {settings.source}: {chosen}", file=sys.stderr)
    return flight
