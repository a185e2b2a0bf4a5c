import asyncio
import csv
import io
import json
from dataclasses import replace
from unittest import mock
from xml.etree import ElementTree

import pytest

from mopt_ros.console.coordinates import utm
from mopt_ros.console.link import AgentLink, AgentStatus, ObjectReport, PreviewFrame
from mopt_ros.console.preview import PreviewBuffer
from mopt_ros.console.store import ObjectStore
from mopt_ros.console.view_model import describe, download, overview
from mopt_ros.errors import InputError
from mopt_ros.locate.fix import Candidate, Fix, Position, Status
from mopt_ros.locate.prompt import Prompt

STAMP = 1_800_000_000_123_456_789
CLICK = Prompt(point=(10.0, 20.0))
SEVERAL = (Candidate((0, 0, 9, 9), 0.6), Candidate((20, 20, 29, 29), 0.4))


def report(object_id, state="first", lat=48.0, status=Status.MATCHED, **more):
    fix = Fix(status, position=Position(lat, 11.0, 10.2, (1, 0, 1)), confidence=1, **more)
    return ObjectReport(object_id, STAMP, state, fix)


def preview(stamp_ns):
    return PreviewFrame(stamp_ns, 1280, 720, b"")


class StoreRig:
    """An ObjectStore with a mock agent, and a clock that the test advances."""

    def __init__(self):
        self.now_s, self.agent, self.previews = 0.0, mock.Mock(AgentLink), PreviewBuffer()
        self.store = ObjectStore(self.agent, self.previews, lambda: self.now_s)
        self.beat()

    def beat(self, *objects, after_s=0.5, **more):
        self.now_s += after_s
        self.store.on_agent_status(AgentStatus(objects, **more))

    def answered(self, prompt=CLICK, **more):
        entry = self.store.ask(STAMP, prompt)
        self.store.on_answer(report(entry.id, **more))
        return entry

    def shown(self, entry):
        return describe(self.store, entry)

    def rows(self):
        return list(csv.DictReader(io.StringIO(download(self.store, "csv"))))


@pytest.fixture
def rig():
    return StoreRig()


def test_a_prompt_names_its_frame_and_waits_for_its_answer(rig):
    entry = rig.store.ask(STAMP, Prompt(CLICK.point, text=" red\x00\ncar "))
    rig.agent.prompt.assert_called_once_with(entry.id, STAMP, Prompt(CLICK.point, text="red car"))
    assert rig.shown(entry)["mark"]["stamp"] == "1800000000123456789"
    rig.beat(after_s=30)
    assert rig.shown(entry)["headline"] == "No answer from the agent yet"
    rig.store.on_answer(report(entry.id))
    shown = rig.shown(entry)
    assert (shown["degrees"], shown["error"]) == ("48.000000, 11.000000", "± 11 m")


def test_two_consoles_never_replace_each_others_objects():
    assert StoreRig().answered().id != StoreRig().answered().id


def test_a_frame_without_a_stamp_is_not_sent_as_the_newest(rig):
    assert "no stamps" in rig.shown(rig.store.ask(0, CLICK))["reason"]
    rig.agent.prompt.assert_not_called()


def test_a_silent_agent_is_an_alarm_and_gets_no_prompts(rig):
    entry = rig.answered()
    problems = ("position: stale (/fix is published by nobody)", "use_sim_time is set")
    rig.beat(report(entry.id, "tracked"), problems=problems)
    assert overview(rig.store)["problems"] == [
        {"what": "Position: stale", "detail": "/fix is published by nobody"},
        {"what": "use_sim_time is set", "detail": ""},
    ]
    rig.now_s += 5
    assert overview(rig.store)["alarm"] == "Link to the agent lost 5 s ago"
    assert rig.shown(entry)["note"] == "No link: last known position, 5 s old"
    assert "no link" in rig.shown(rig.store.ask(STAMP, CLICK))["reason"]
    with pytest.raises(InputError, match="no link"):
        rig.store.cancel(entry.number)
    assert len(rig.agent.mock_calls) == 1


@pytest.mark.parametrize(
    ("velocity", "note"),
    [((0, 2), "north at 2.0"), ((-3, 4), "north-west at 5.0"), ((1, -0.1), "east at 1.0")],
)
def test_movement_is_told_by_the_compass(rig, velocity, note):
    assert rig.shown(rig.answered(velocity_m_s=velocity))["note"] == f"Moving {note} m/s"


def test_an_ambiguous_answer_has_no_position_until_one_is_chosen(rig):
    rig.previews.add(preview(STAMP))
    rig.store.hold(STAMP)
    for later in range(1, 200):
        rig.previews.add(preview(STAMP + later * 10**9))
    entry = rig.answered(Prompt(text="a car"), status=Status.AMBIGUOUS, candidates=SEVERAL)
    assert entry.preview.stamp_ns == STAMP
    assert not {"place", "degrees"} & set(rig.shown(entry))
    assert rig.rows() == []
    rig.store.choose(entry.number, 1)
    rig.store.choose(entry.number, 0)  # a second viewer, a moment later
    rig.agent.prompt.assert_called_with(entry.id, STAMP, Prompt(box=(20, 20, 29, 29)))
    rig.store.on_answer(report(entry.id))
    assert [(row["id"], row["number"]) for row in rig.rows()] == [("a car", "1")]


def test_heartbeats_that_cross_an_answer_do_not_undo_it(rig):
    entry = rig.answered()
    rig.beat()
    assert entry.followed
    rig.store.on_answer(report(entry.id, "cancelled"))
    rig.beat(report(entry.id, "tracked"))
    assert [row["state"] for row in rig.rows()] == ["cancelled"]


def test_a_lost_object_keeps_the_time_at_which_it_was_lost(rig):
    entry = rig.answered()
    rig.beat(report(entry.id, "tracked"))
    for later_s in 1, 150:
        lost = replace(report(entry.id, "lost"), stamp_ns=STAMP + later_s * 10**9)
        rig.beat(lost, after_s=later_s)
    assert rig.shown(entry)["note"] == "Last known position, 2 min old"
    assert rig.rows()[0]["time"] == "2027-01-15T08:00:01.123+00:00"


def test_answers_that_come_again_change_nothing(rig):
    entry = rig.answered()
    rig.store.rename(entry.number, "Walker")
    rig.beat(report(entry.id, "tracked", lat=48.5))
    rig.store.on_answer(report(entry.id))
    assert [(row["id"], float(row["lat"])) for row in rig.rows()] == [("Walker", 48.5)]


@pytest.mark.parametrize("heartbeat_first", [False, True])
def test_a_restarted_agent_neither_loses_a_position_nor_takes_over_its_name(rig, heartbeat_first):
    rig.store.on_answer(report("prompt-1"))
    rig.store.rename(1, "Walker")
    rig.beat(after_s=20)
    if heartbeat_first:
        rig.beat(report("prompt-1", "tracked", lat=49))
    rig.store.on_answer(report("prompt-1", lat=49))
    assert [(row["id"], float(row["lat"]), row["state"]) for row in rig.rows()] == [
        ("Walker", 48, "ended"),
        ("Object 2", 49, "tracked"),
    ]


def test_a_restarted_console_gives_the_objects_their_numbers_again(rig):
    third = [rig.answered() for _ in range(3)][-1]
    later = StoreRig()
    later.beat(report(third.id, "tracked"))
    later.store.on_answer(report(third.id))
    later.answered()
    assert list(later.store.entries) == [3, 4]


def test_removing_can_be_undone_and_leaves_nothing_followed_unseen(rig):
    entry = rig.store.ask(STAMP, CLICK)
    rig.store.remove(entry.number)
    rig.store.on_answer(report(entry.id))
    rig.agent.cancel.assert_called_once_with(entry.id)
    assert (rig.rows(), overview(rig.store)["removed"]) == ([], 1)
    rig.store.restore()
    assert len(rig.rows()) == 1


def test_refusals_do_not_pile_up_or_push_positions_out(rig):
    kept = rig.answered()
    for number in range(500):
        rig.store.on_answer(replace(report(f"bad-{number}"), fix=Fix.refused("empty")))
    assert len(rig.store.entries) == 21
    assert rig.store.entries[1] is kept


def test_names_stay_text_in_every_download(rig):
    name = '=HYPERLINK("x") <b>Müller</b>'
    rig.store.rename(rig.answered().number, name)
    (row,) = rig.rows()
    assert (row["id"], row["time"]) == (f"'{name}", "2027-01-15T08:00:00.123+00:00")
    assert json.loads(download(rig.store, "geojson"))["features"][0]["properties"]["id"] == name
    kml = ElementTree.fromstring(download(rig.store, "kml"))
    assert "<b>" not in kml.findtext(".//{*}Placemark/{*}name")


def test_a_slow_viewer_gets_the_newest_picture_and_no_backlog():
    async def watch():
        previews = PreviewBuffer()
        assert not previews.watched
        assert await previews.after(None, wait_s=0) is None
        assert previews.watched
        for stamp_ns in range(1, 100):
            previews.add(preview(stamp_ns))
        assert (await previews.after(1)).stamp_ns == 99
        asyncio.get_running_loop().call_soon(previews.add, preview(5))  # a bag starts over
        assert (await previews.after(99)).stamp_ns == 5

    asyncio.run(watch())


@pytest.mark.parametrize(
    ("lat", "lon", "text"),
    [
        (43.642567, -79.387139, "17T 630084 4833439"),  # the CN Tower
        (0, 3, "31N 500000 0"),
        (-0.000009, 3, "31M 500000 9999999"),
        (60, 5, "32V "),
        (78, 15, "33X 500000 "),
        (78, 8, "31X "),
        (-17, 180, "1K "),
    ],
)
def test_utm(lat, lon, text):
    assert utm(lat, lon).startswith(text)


def test_the_poles_have_no_utm():
    assert utm(85, 0) == utm(-81, 0) == ""
