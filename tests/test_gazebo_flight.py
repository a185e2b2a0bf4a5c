"""The parts of `make sim` that need no Gazebo."""

import math
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml

from mopt_ros.geometry.local_frame import LocalFrame
from mopt_ros.locate.prompt import Prompt
from mopt_ros.sim.gazebo.bridge_node import CONVERSIONS
from mopt_ros.sim.gazebo.drone import Drone
from mopt_ros.sim.gazebo.prompts import SurveyedPrompt, sample_prompts
from mopt_ros.sim.gazebo.route import Route
from mopt_ros.sim.gazebo.survey import SurveyedObject, choose_targets
from mopt_ros.sim.gazebo.verdict import Result, ScoredFix, checks
from mopt_ros.sim.town import DEMO_SEED, Town, TownObject
from mopt_ros.sources.inputs import inputs_of
from mopt_ros.sources.settings import SourceSettings

BRIDGED = yaml.safe_load((Path(__file__).parents[1] / "config/gazebo_bridge.yaml").read_bytes())


def test_the_bridge_joins_the_drones_topics_to_the_agents():
    wanted = {(each.topic, each.type) for each in inputs_of(SourceSettings(source="gazebo"))}
    wanted = {pair for pair in wanted if "compressed" not in pair[0]}
    given = {(entry["ros_topic_name"], entry["ros_type_name"]) for entry in BRIDGED}
    assert given == wanted | {("/clock", "rosgraph_msgs/msg/Clock")}
    sdf = Drone().sdf(Route.around(LocalFrame(0, 0)))
    for entry in BRIDGED:
        assert entry["direction"] == "GZ_TO_ROS"
        assert (entry["gz_type_name"], entry["ros_type_name"]) in CONVERSIONS
        assert entry["gz_topic_name"] == "/clock" or f">{entry['gz_topic_name']}</" in sdf


def test_a_fix_on_the_equator_is_relayed_though_gazebo_leaves_zeros_out():
    _, convert = CONVERSIONS["gz.msgs.NavSat", "sensor_msgs/msg/NavSatFix"]
    fix = convert({"header": {"stamp": {"sec": "3"}}, "longitudeDeg": 9, "frameId": "a::b"})
    assert (fix.latitude, fix.longitude, fix.altitude, fix.status.status) == (0, 9, 0, 0)
    assert (fix.header.stamp.sec, fix.header.frame_id) == (3, "a/b")


def test_objects_of_one_name_are_all_surveyed_or_none():
    town = Town.generate(DEMO_SEED)
    targets = choose_targets(town)
    assert len(targets) <= 255
    whole = Counter(
        (each.town_object.kind, each.town_object.colour) for each in targets if not each.spot
    )
    houses = Counter((each.kind, each.colour) for each in town.objects if each.kind == "house")
    assert whole["house", "red"] == houses["house", "red"] > 1
    for spot in (each for each in targets if each.spot):
        assert np.abs(spot.faces_m - spot.place_m).max() < 0.5


def test_words_are_used_only_for_a_whole_object_that_they_alone_name():
    def target(number, colour, spot=False):
        town_object = TownObject(number, "house", colour, np.zeros((4, 2)), 5, True)
        return SurveyedObject(town_object, spot, np.zeros((1, 4, 3)), np.zeros(3))

    targets = [target(1, "red"), target(2, "red"), target(3, "blue"), target(4, "grey", True)]
    labels = np.zeros((100, 200), np.uint8)
    labels[:20, :20], labels[40:60, 30:55], labels[70:90, 100:120] = 1, 2, 3
    labels[10:12, 150:154] = 4
    prompts = sample_prompts(labels, targets, 3, np.random.default_rng(0))
    assert {surveyed.label: surveyed.prompt for surveyed in prompts} == {
        2: Prompt(box=(30, 40, 55, 60)),
        3: Prompt(text="the blue house"),
        4: Prompt(point=(152, 11)),
    }


KINDS = ("click", "box", "text")
ALL, CLICKS, BOXES, TEXTS = range(12), range(0, 12, 3), range(1, 12, 3), range(2, 12, 3)
NONE = {"status": "none", "error_m": math.inf, "radius95_m": math.nan, "disagreement_m": math.nan}


def failures(numbers, changed=(), **change):
    """The failed conditions of a flight of good answers, of which some are changed."""
    good = ScoredFix("matched", "", 0.5, 10, 17.4, 100)
    results = [
        Result(
            "down",
            10,
            SurveyedPrompt(n, n, "", (0, 0, 1, 1), KINDS[n % 3], Prompt()),
            replace(good, **change) if n in changed else good,
        )
        for n in numbers
    ]
    return [text for passed, text in checks(results) if not passed]


def test_a_good_flight_passes_even_with_an_ambiguous_text():
    assert failures(ALL) == failures(ALL, [2], status="ambiguous", error_m=60) == []


@pytest.mark.parametrize(
    ("changed", "change", "failure"),
    [
        (TEXTS, NONE, "text: 0 of 4 matched"),
        (TEXTS, {"status": "ambiguous"}, "text: 0 of 4 matched"),
        (TEXTS[:2], {"status": "telemetry"}, "text: 2 of 4 matched"),
        (CLICKS[:1], NONE, "click: 3 of 4 matched"),
        (BOXES[:1], {"status": "telemetry"}, "box: 3 of 4 matched"),
        *((kind, {"error_m": 2.0}, "median error 2.00 m") for kind in (CLICKS, BOXES, TEXTS)),
        ([0], {"error_m": 10.1, "radius95_m": 12}, "matched fixes 10.10 m"),
        (ALL, {"radius95_m": 0.01}, "covers 0 of 12"),
        (BOXES[:2], {"radius95_m": 0.4}, "covers 10 of 12"),
        (ALL, {"radius95_m": 20}, "median radius 20.0 m"),
        ([0], {"radius95_m": 500}, "widest 500.0 m"),
        ([5], {"radius95_m": math.nan}, "widest"),
        (range(7), {"disagreement_m": 30}, "ray-cast"),
        (ALL, {"disagreement_m": math.nan}, "ray-cast"),
    ],
)
def test_each_condition_can_fail_the_flight(changed, change, failure):
    (failed,) = failures(ALL, changed, **change)
    assert failure in failed


def test_a_flight_needs_enough_objects_and_every_kind_of_prompt():
    assert failures(range(9)) == ["prompts about 9 objects (at least 10)"]
    (failed,) = failures([n for n in range(18) if n % 3 != 2])
    assert failed.startswith("text: 0 of 0")
    assert len(failures([])) == len(checks([]))
