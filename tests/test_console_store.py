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
from mopt_ros.console.scene import describe, download, overview
from mopt_ros.console.store import ObjectStore
from mopt_ros.errors import InputError
from mopt_ros.locate.fix import Candidate, Fix, Position, Status
from mopt_ros.locate.prompt import Prompt

STAMP = 1_800_000_000_123_456_789
CLICK = Prompt(point=(10.0, 20.0))
SEVERAL = (Candidate((0, 0, 9, 9), 0.6), Candidate((20, 20, 29, 29), 0.4))


def report(object_id, state="first", lat=48.0, status=Status.MATCHED, **more):
    fix = Fix(status, position=Position(lat, 11.0, 10.2, (1, 0, 1)), confidence=1, **more)
    return ObjectReport(object_id, STAMP, state, fix)


def picture(stamp_ns):
    return PreviewFrame(stamp_ns, 1280, 720, b"")


class Desk:
    """A board with a linked agent, and a clock that the test turns."""

    def __init__(self):
        self.now_s, self.agent, self.pictures = 0.0, mock.Mock(AgentLink), PreviewBuffer()
        self.board = ObjectStore(self.agent, self.pictures, lambda: self.now_s)
        self.beat()

    def beat(self, *objects, after_s=0.5, **more):
        self.now_s += after_s
        self.board.on_situation(AgentStatus(objects, **more))

    def answered(self, prompt=CLICK, **more):
        entry = self.board.ask(STAMP, prompt)
        self.board.on_answer(report(entry.id, **more))
        return entry

    def shown(self, entry):
        return describe(self.board, entry)

    def rows(self):
        return list(csv.DictReader(io.StringIO(download(self.board, "csv"))))


@pytest.fixture
def desk():
    return Desk()


def test_a_prompt_names_its_frame_and_waits_for_its_answer(desk):
    entry = desk.board.ask(STAMP, Prompt(CLICK.point, text=" red\x00\ncar "))
    desk.agent.prompt.assert_called_once_with(entry.id, STAMP, Prompt(CLICK.point, text="red car"))
    assert desk.shown(entry)["mark"]["stamp"] == "1800000000123456789"
    desk.beat(after_s=30)
    assert desk.shown(entry)["headline"] == "No answer from the agent yet"
    desk.board.on_answer(report(entry.id))
    shown = desk.shown(entry)
    assert (shown["degrees"], shown["error"]) == ("48.000000, 11.000000", "± 11 m")


def test_two_consoles_never_replace_each_others_objects():
    assert Desk().answered().id != Desk().answered().id


def test_a_frame_without_a_stamp_is_not_sent_as_the_newest(desk):
    assert "no stamps" in desk.shown(desk.board.ask(0, CLICK))["reason"]
    desk.agent.prompt.assert_not_called()


def test_a_silent_agent_is_an_alarm_and_gets_no_prompts(desk):
    entry = desk.answered()
    problems = ("position: stale (/fix is published by nobody)", "use_sim_time is set")
    desk.beat(report(entry.id, "tracked"), problems=problems)
    assert overview(desk.board)["problems"] == [
        {"what": "Position: stale", "detail": "/fix is published by nobody"},
        {"what": "use_sim_time is set", "detail": ""},
    ]
    desk.now_s += 5
    assert overview(desk.board)["alarm"] == "Link to the agent lost 5 s ago"
    assert desk.shown(entry)["note"] == "No link: last known position, 5 s old"
    assert "no link" in desk.shown(desk.board.ask(STAMP, CLICK))["reason"]
    with pytest.raises(InputError, match="no link"):
        desk.board.cancel(entry.number)
    assert len(desk.agent.mock_calls) == 1


@pytest.mark.parametrize(
    ("velocity", "note"),
    [((0, 2), "north at 2.0"), ((-3, 4), "north-west at 5.0"), ((1, -0.1), "east at 1.0")],
)
def test_movement_is_told_by_the_compass(desk, velocity, note):
    assert desk.shown(desk.answered(velocity_m_s=velocity))["note"] == f"Moving {note} m/s"


def test_an_ambiguous_answer_has_no_position_until_one_is_chosen(desk):
    desk.pictures.add(picture(STAMP))
    desk.board.hold(STAMP)
    for later in range(1, 200):
        desk.pictures.add(picture(STAMP + later * 10**9))
    entry = desk.answered(Prompt(text="a car"), status=Status.AMBIGUOUS, candidates=SEVERAL)
    assert entry.picture.stamp_ns == STAMP
    assert not {"place", "degrees"} & set(desk.shown(entry))
    assert desk.rows() == []
    desk.board.choose(entry.number, 1)
    desk.board.choose(entry.number, 0)  # a second viewer, a moment later
    desk.agent.prompt.assert_called_with(entry.id, STAMP, Prompt(box=(20, 20, 29, 29)))
    desk.board.on_answer(report(entry.id))
    assert [(row["id"], row["number"]) for row in desk.rows()] == [("a car", "1")]


def test_heartbeats_that_cross_an_answer_do_not_undo_it(desk):
    entry = desk.answered()
    desk.beat()
    assert entry.followed
    desk.board.on_answer(report(entry.id, "cancelled"))
    desk.beat(report(entry.id, "tracked"))
    assert [row["state"] for row in desk.rows()] == ["cancelled"]


def test_a_lost_object_keeps_the_time_at_which_it_was_lost(desk):
    entry = desk.answered()
    desk.beat(report(entry.id, "tracked"))
    for later_s in 1, 150:
        lost = replace(report(entry.id, "lost"), stamp_ns=STAMP + later_s * 10**9)
        desk.beat(lost, after_s=later_s)
    assert desk.shown(entry)["note"] == "Last known position, 2 min old"
    assert desk.rows()[0]["time"] == "2027-01-15T08:00:01.123+00:00"


def test_answers_that_come_again_change_nothing(desk):
    entry = desk.answered()
    desk.board.rename(entry.number, "Walker")
    desk.beat(report(entry.id, "tracked", lat=48.5))
    desk.board.on_answer(report(entry.id))
    assert [(row["id"], float(row["lat"])) for row in desk.rows()] == [("Walker", 48.5)]


@pytest.mark.parametrize("heartbeat_first", [False, True])
def test_a_restarted_agent_neither_loses_a_position_nor_takes_over_its_name(desk, heartbeat_first):
    desk.board.on_answer(report("prompt-1"))
    desk.board.rename(1, "Walker")
    desk.beat(after_s=20)
    if heartbeat_first:
        desk.beat(report("prompt-1", "tracked", lat=49))
    desk.board.on_answer(report("prompt-1", lat=49))
    assert [(row["id"], float(row["lat"]), row["state"]) for row in desk.rows()] == [
        ("Walker", 48, "ended"),
        ("Object 2", 49, "tracked"),
    ]


def test_a_restarted_console_gives_the_objects_their_numbers_again(desk):
    third = [desk.answered() for _ in range(3)][-1]
    later = Desk()
    later.beat(report(third.id, "tracked"))
    later.board.on_answer(report(third.id))
    later.answered()
    assert list(later.board.entries) == [3, 4]


def test_removing_can_be_undone_and_leaves_nothing_followed_unseen(desk):
    entry = desk.board.ask(STAMP, CLICK)
    desk.board.remove(entry.number)
    desk.board.on_answer(report(entry.id))
    desk.agent.cancel.assert_called_once_with(entry.id)
    assert (desk.rows(), overview(desk.board)["removed"]) == ([], 1)
    desk.board.restore()
    assert len(desk.rows()) == 1


def test_refusals_do_not_pile_up_or_push_positions_out(desk):
    kept = desk.answered()
    for number in range(500):
        desk.board.on_answer(replace(report(f"bad-{number}"), fix=Fix.refused("empty")))
    assert len(desk.board.entries) == 21
    assert desk.board.entries[1] is kept


def test_names_stay_text_in_every_download(desk):
    name = '=HYPERLINK("x") <b>Müller</b>'
    desk.board.rename(desk.answered().number, name)
    (row,) = desk.rows()
    assert (row["id"], row["time"]) == (f"'{name}", "2027-01-15T08:00:00.123+00:00")
    assert json.loads(download(desk.board, "geojson"))["features"][0]["properties"]["id"] == name
    kml = ElementTree.fromstring(download(desk.board, "kml"))
    assert "<b>" not in kml.findtext(".//{*}Placemark/{*}name")


def test_a_slow_viewer_gets_the_newest_picture_and_no_backlog():
    async def watch():
        pictures = PreviewBuffer()
        assert not pictures.watched
        assert await pictures.after(None, wait_s=0) is None
        assert pictures.watched
        for stamp_ns in range(1, 100):
            pictures.add(picture(stamp_ns))
        assert (await pictures.after(1)).stamp_ns == 99
        asyncio.get_running_loop().call_soon(pictures.add, picture(5))  # a bag starts over
        assert (await pictures.after(99)).stamp_ns == 5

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
