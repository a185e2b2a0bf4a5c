"""Which of a bag's topics is which input. Nothing is guessed that could be another quantity."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

from mopt_ros.errors import InputError
from mopt_ros.replay.storage import Topic
from mopt_ros.sources.inputs import Input, inputs_of
from mopt_ros.sources.settings import SourceSettings

# The agent's own outputs, and pictures that are not the camera's.
_NO_INPUT = re.compile(
    r"/(overlay|preview|object/navsat|camera/navsat)(/|$)|[dD]epth|/(Segmentation|Infrared)"
)


def source_of(topics: Collection[Topic]) -> str:
    """The source that a bag's topics show. Gazebo's look like any other's."""
    marks = {
        "mavros": r"/global_position/global$|/mavros/imu/data$",
        "px4": r"/out/vehicle_(attitude|global_position)$",
        "airsim": r"/odom_local_ned$",
    }
    for source, mark in marks.items():
        if any(re.search(mark, topic.name) for topic in topics):
            return source
    return "ros"


def choose_topics(
    topics: Mapping[str, Topic], settings: SourceSettings, given: Mapping[str, str]
) -> dict[str, Input]:
    """The input of each topic to read. `given` has topics by role, and "" to leave one out."""
    inputs = inputs_of(settings)
    roles = list(dict.fromkeys(each.role for each in inputs))
    if unknown := given.keys() - set(roles):
        raise InputError(f"--topic takes one of {', '.join(roles)}, not '{min(unknown)}'")
    chosen: dict[str, Input] = {}
    for role in roles:
        by_type = {each.type: each for each in reversed(inputs) if each.role == role}
        fitting = {name: topic for name, topic in topics.items() if topic.type in by_type}
        if role in given:
            names = [_given(role, given[role], fitting)] if given[role] else []
        else:
            defaults = [each.topic for each in inputs if each.role == role]
            names = _found(role, defaults, fitting, next(iter(chosen), ""))
        if len(names) > 1:
            raise InputError(
                f"the bag has several topics that could be {role}: choose one of "
                f"{', '.join(sorted(names))} with --topic {role}=TOPIC"
            )
        if role == "image" and not names:
            raise InputError(
                f"the bag has no camera images among: {', '.join(topics) or 'nothing'}"
            )
        chosen |= {name: by_type[topics[name].type] for name in names}
    return chosen


def _given(role: str, name: str, fitting: Collection[str]) -> str:
    for spelling in (name, f"/{name}", f"{name}/compressed"):
        if spelling in fitting:
            return spelling
    raise InputError(
        f"the bag has no topic {name} of the type that {role} takes; "
        f"it has {', '.join(fitting) or 'none of that type'}"
    )


def _found(role: str, defaults: list[str], topics: Mapping[str, Topic], image: str) -> list[str]:
    fitting = [name for name in topics if not _NO_INPUT.search(name)]
    if role == "image":
        # Of one camera's two topics, the one with more frames; the raw one if they have as many.
        fitting.sort(key=lambda name: (topics[name].count, not name.endswith("/compressed")))
        cameras = {name.removesuffix("/compressed"): name for name in fitting}
        return [cameras["/mopt/image"]] if "/mopt/image" in cameras else list(cameras.values())
    if role == "camera_info":
        camera = image.removesuffix("/compressed")
        beside = (f"{camera}/camera_info", f"{camera.rpartition('/')[0]}/camera_info")
        return [name for name in beside if name in fitting][:1] or fitting
    # Under any namespace, and for AirSim of any vehicle.
    ends = [re.sub(r"^(/(mavros|fmu|airsim_node/\w+)/)?", "/", topic) for topic in defaults]
    named = [name for name in fitting if f"/{name}".endswith(tuple(ends))]
    # An Imu or a Float64 by another name could be anything, but a NavSatFix is a position.
    return named or (fitting if role == "position" else [])
