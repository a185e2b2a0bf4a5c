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
from mopt_ros.sim.gazebo.prompts import SurveyedPrompt, draw_questions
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
    whole = Counter((each.thing.kind, each.thing.colour) for each in targets if not each.spot)
    houses = Counter((each.kind, each.colour) for each in town.objects if each.kind == "house")
    assert whole["house", "red"] == houses["house", "red"] > 1
    for spot in (each for each in targets if each.spot):
        assert np.abs(spot.faces_m - spot.place_m).max() < 0.5


def test_words_are_used_only_for_a_whole_object_that_they_alone_name():
    def target(number, colour, spot=False):
        thing = TownObject(number, "house", colour, np.zeros((4, 2)), 5, True)
        return SurveyedObject(thing, spot, np.zeros((1, 4, 3)), np.zeros(3))

    targets = [target(1, "red"), target(2, "red"), target(3, "blue"), target(4, "grey", True)]
    labels = np.zeros((100, 200), np.uint8)
    labels[:20, :20], labels[40:60, 30:55], labels[70:90, 100:120] = 1, 2, 3
    labels[10:12, 150:154] = 4
    questions = draw_questions(labels, targets, 3, np.random.default_rng(0))
    assert {question.label: question.prompt for question in questions} == {
        2: Prompt(box=(30, 40, 55, 60)),
        3: Prompt(text="the blue house"),
        4: Prompt(point=(152, 11)),
    }


@pytest.mark.parametrize(
    ("count", "changed", "change", "failure"),
    [
        (12, 0, {}, None),
        (12, 1, {"status": "ambiguous", "error_m": 60}, None),
        (9, 0, {}, "about 9 objects"),
        (12, 1, {"error_m": 10.1}, "matched fixes 10.10 m"),
        (12, 7, {"error_m": 2.0}, "median error 2.00 m"),
        (12, 6, {"status": "none", "error_m": math.inf}, "median error inf"),
        (12, 7, {"disagreement_m": 30}, "ray-cast"),
        (12, 12, {"disagreement_m": math.nan}, "ray-cast"),
    ],
)
def test_each_condition_can_fail_the_flight(count, changed, change, failure):
    good = ScoredFix("matched", "", 0.5, 10, 17.4, 100)
    results = [
        Result(
            "down",
            10,
            SurveyedPrompt(n, n, "", (0, 0, 1, 1), ("click", "box", "text")[n % 3], Prompt()),
            replace(good, **change) if n < changed else good,
        )
        for n in range(count)
    ]
    failures = [text for passed, text in checks(results) if not passed]
    assert [failure in text for text in failures] == [True] * bool(failure)
