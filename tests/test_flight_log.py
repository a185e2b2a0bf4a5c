import csv
import json
import os
import resource
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from mopt_ros.cli import main
from mopt_ros.errors import InputError
from mopt_ros.files import flight_log
from mopt_ros.files.flight_log import FlightLog, read_log
from mopt_ros.geometry.datum import Datum
from mopt_ros.locate.fix import Candidate, Fix, Position, Status
from mopt_ros.track import State, Update

FIX = Fix(
    Status.MATCHED, "", Position(48, 11, 3, (4, 1, 2), 500, Datum.SEA_LEVEL), 0.5, (1, 2, 3, 4),
    ((48, 11), (48, 11.001), (48.001, 11)), (5, 6, 7, 8), (Candidate((5, 6, 7, 8), 1),), None, 9,
    (6, 7), (1, -1),
)  # fmt: skip
# As format 1 has it. Later versions must go on reading this.
FORMAT_1 = """{"kind": "mopt_ros flight log", "format": 1, "map": "map.tif", "source": "ros"}
{"time": "2027-01-04T12:00:00.000+00:00", "stamp_s": 5.0, "prompt": 1, \
"id": "a", "text": "a van", "state": \
"first", "simulated": false, "fix": {"status": "matched", "reason": "", "position": {"lat": 48, \
"lon": 11, "radius95_m": 3, "covariance_m2": [4, 1, 2], "altitude_m": 500, "altitude_datum": \
"sea_level"}, "confidence": 0.5, "bounds": [1, 2, 3, 4], "outline": [[48, 11], [48, 11.001], \
[48.001, 11]], "frame_box": [5, 6, 7, 8], "candidates": [{"frame_box": [5, 6, 7, 8], "score": 1}], \
"camera": null, "disagreement_m": 9, "frame_point": [6, 7], "velocity_m_s": [1, -1]}}
"""


def at(lat, name="a", state=State.TRACKED, is_news=False):
    return Update(name, state, replace(FIX, position=replace(FIX.position, lat=lat)), "", is_news)


def first(name="a", lat=48):
    return at(lat, name, State.FIRST, is_news=True)


def written(folder, updates):
    log = FlightLog(folder, {})
    for update in updates:
        log.add(update, 5.0, simulated=False)
    log.close()
    return log.path


def test_format_1_is_read_whole_and_a_later_one_is_refused(tmp_path):
    (path := tmp_path / "log").write_text(FORMAT_1)
    (entry,) = read_log(path)
    assert (entry.update, entry.stamp_s) == (Update("a", State.FIRST, FIX, "a van"), 5)
    path.write_text(FORMAT_1.replace('"format": 1', '"format": 2'))
    with pytest.raises(InputError, match="format 2"):
        list(read_log(path))
    path.write_text("id,lat\n1,2\n")
    with pytest.raises(InputError, match="not a flight log"):
        list(read_log(path))


def test_news_is_always_written_and_tracked_fixes_sparingly(tmp_path, monkeypatch):
    lost = at(50, state=State.LOST, is_news=True)
    assert [one.update for one in read_log(written(tmp_path / "1", [first(), at(49), lost]))] == [
        first(),
        lost,
    ]
    monkeypatch.setattr(flight_log, "_TRACKED_PERIOD_S", 0)
    entries = read_log(written(tmp_path / "2", [first(), at(48), at(49), at(49)]))
    assert [one.update.fix.position.lat for one in entries] == [48, 49]


def run_child(script, folder):
    prelude = f"import os, sys; sys.path.insert(0, {os.path.dirname(__file__)!r})\n"  # noqa: PTH120
    prelude += (
        f"from test_flight_log import *; from pathlib import Path; folder = Path({str(folder)!r})\n"
    )
    return subprocess.run([sys.executable, "-c", prelude + script], check=False).returncode


def add_until_killed(folder):
    log = FlightLog(folder, {})
    for number in range(50):
        log.add(first(str(number)), 5.0, simulated=False)
    os.kill(os.getpid(), signal.SIGKILL)


def add_past_a_full_disk(folder):
    log, (_, most) = FlightLog(folder, {}), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, most))
    for number in range(50):
        log.add(first(str(number)), 5.0, simulated=False)
    assert "cannot write the flight log" in log.problem
    resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
    log.sync()
    assert not log.problem


@pytest.mark.parametrize(
    ("name", "status", "torn"), [("add_until_killed", -9, 0), ("add_past_a_full_disk", 0, 1)]
)
def test_no_answer_is_lost(tmp_path, name, status, torn):
    assert run_child(f"{name}(folder)", tmp_path) == status
    entries = list(read_log(next(tmp_path.iterdir())))
    assert [one.update.id for one in entries if one] == list(map(str, range(50)))
    assert entries.count(None) == torn


def test_the_export_has_each_objects_last_fix(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert main(["log", "-o", str(tmp_path / "a.csv")]) == 2
    doubtful = Update("a", State.FIRST, replace(FIX, status=Status.AMBIGUOUS))
    ended = at(49, state=State.CANCELLED, is_news=True)
    updates = [first(), first("=b", 40), doubtful, ended, first(lat=30)]
    path = written(flight_log.default_log_dir(), updates)
    path.write_bytes(path.read_bytes() + b'{"time": "20\0\0')
    for name in ("a.csv", "a.geojson", "a.kml"):
        assert main(["log", "-o", str(tmp_path / name)]) == 0
    assert "1 torn lines" in capsys.readouterr().err
    rows = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert [(row["id"], row["lat"][:2], row["state"]) for row in rows] == [
        ("a", "49", "cancelled"),
        ("'=b", "40", "first"),
        ("a", "48", "first"),
        ("a", "30", "first"),
    ]
    assert json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert main(["log", str(path), "--all", "-o", str(tmp_path / "a.csv")]) == 0
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 6
