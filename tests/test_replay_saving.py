"""Runs that are interrupted, or whose side outputs fail, keep their fixes."""

import csv
import errno
import io
import signal
import sys
import threading

import cv2
import pytest

from mopt_ros.cli import main
from mopt_ros.errors import EngineError, InputError
from mopt_ros.files import results
from mopt_ros.files.flight import FrameTable
from mopt_ros.replay.video_flight import VideoFlight
from mopt_ros.replay.video_writer import VideoWriter

REPLAY = "replay v.avi prompts.csv --hfov 70"
BATCH = "batch frames.csv prompts.csv"


@pytest.fixture
def run(flown, bundle, tmp_path, monkeypatch):
    """Runs a command on three frames, with a prompt on the first and one on the last."""
    monkeypatch.chdir(tmp_path)
    frame = flown.shot(0, pitch_deg=-60).frame
    pose, bgr = frame.telemetry, frame.image[..., ::-1]
    video = cv2.VideoWriter("v.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, (1280, 720))
    table = "file,time_s,lat,lon,height_m,yaw_deg,pitch_deg,hfov_deg\n"
    for number in range(3):
        video.write(bgr)
        cv2.imwrite(f"{number}.jpg", bgr)
        table += f"{number}.jpg,{number / 10},{pose.lat},{pose.lon},{pose.height_m},"
        table += f"{pose.yaw_deg},-60,70\n"
    video.release()
    (tmp_path / "frames.csv").write_text(table)
    (tmp_path / "v.SRT").write_text(
        f"1\n00:00:00,000 --> 00:00:01,000\n[latitude: {pose.lat}] [longitude: {pose.lon}] "
        f"[rel_alt: {pose.height_m}] [gb_yaw: {pose.yaw_deg} gb_pitch: -60.0]\n"
    )
    (tmp_path / "prompts.csv").write_text(
        "id,file,time_s,x,y\nearly,0.jpg,0,700,400\nlate,2.jpg,0.2,700,400\n"
    )
    return lambda line: main([*line.split(), "--map", str(flown.map_path), "-o", "out/fixes.csv"])


def saved(tmp_path, name="fixes.csv"):
    return list(csv.DictReader(io.StringIO((tmp_path / "out" / name).read_text())))


def before_the_last_frame(monkeypatch, action):
    from_video, from_table = VideoFlight._frame, FrameTable.frame
    monkeypatch.setattr("mopt_ros.cli.tables._MAX_WORKERS", 1)

    def video_frame(self, bgr, time_s):
        return action() if time_s > 0.15 else from_video(self, bgr, time_s)

    def table_frame(self, name):
        return action() if name == "2.jpg" else from_table(self, name)

    monkeypatch.setattr(VideoFlight, "_frame", video_frame)
    monkeypatch.setattr(FrameTable, "frame", table_frame)


@pytest.mark.parametrize(
    ("command", "number"),
    [
        (f"{REPLAY} --video out/seen.mp4", signal.SIGINT),
        (REPLAY, signal.SIGTERM),
        (BATCH, signal.SIGTERM),
        (f"{BATCH} --track", signal.SIGINT),
    ],
)
def test_an_interrupted_run_keeps_its_fixes_and_says_so(
    run, tmp_path, monkeypatch, capsys, command, number
):
    ended = threading.Event()

    def interrupt():
        signal.pthread_kill(threading.main_thread().ident, number)
        ended.wait(60)  # a slow frame, which saving must not wait for
        raise InputError("too late")

    before_the_last_frame(monkeypatch, interrupt)
    # A shell starts background jobs with SIGINT ignored.
    previous = signal.signal(number, signal.default_int_handler)
    try:
        assert run(command) == 130
    finally:
        ended.set()
        signal.signal(number, previous)
    early, late = saved(tmp_path)
    assert (early["status"], "interrupted" in early["reason"]) == ("matched", command != BATCH)
    assert (late["status"], late["reason"]) == ("none", "not answered: the run was interrupted")
    assert "fixes.csv is incomplete" in capsys.readouterr().err
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["fixes.csv"]


def test_a_failed_run_keeps_its_fixes_and_spares_an_earlier_file(run, tmp_path, monkeypatch):
    def fail():
        raise EngineError("the GPU is gone")

    before_the_last_frame(monkeypatch, fail)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/fixes.csv").write_text("earlier")
    assert run(BATCH) == 2
    assert (tmp_path / "out/fixes.csv").read_text() == "earlier"
    early, late = saved(tmp_path, "fixes.partial.csv")
    assert (early["status"], late["reason"]) == ("matched", "not answered: the run failed")


@pytest.mark.parametrize("fault", ["full disk", "encoder"])
def test_a_video_that_fails_costs_no_fix(run, tmp_path, monkeypatch, capsys, fault):
    write_fixes = results.write_fixes

    def write_if_there_is_room(path, rows):
        if list(tmp_path.rglob("*.mp4")):
            raise InputError(f"cannot write {path}: No space left on device")
        write_fixes(path, rows)

    def fail(*_):
        raise cv2.error("no encoder")

    if fault == "encoder":
        monkeypatch.setattr(VideoWriter, "add", fail)
    else:
        monkeypatch.setattr(results, "write_fixes", write_if_there_is_room)
    assert run(f"{REPLAY} --video out/seen.mp4") == 2
    assert "cannot write out/seen.mp4" in capsys.readouterr().err.splitlines()[-1]
    assert [row["status"] for row in saved(tmp_path)] == ["matched"] * 2
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["fixes.csv"]


def test_a_closed_pipe_for_progress_costs_no_fix(run, tmp_path, monkeypatch):
    class ClosedPipe(io.StringIO):
        def write(self, text):
            raise OSError(errno.EPIPE, "Broken pipe")

    monkeypatch.setattr(sys, "stderr", ClosedPipe())
    assert run(BATCH) == 0
    assert [row["status"] for row in saved(tmp_path)] == ["matched"] * 2
