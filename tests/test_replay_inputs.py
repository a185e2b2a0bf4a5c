"""DJI's subtitles, videos, prompts by time, and the annotated video."""

import math

import cv2
import numpy as np
import pytest

from mopt_ros.errors import InputError
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.replay.prompts import PromptTable
from mopt_ros.replay.recording import RecordedFrame
from mopt_ros.replay.subtitles import Subtitles
from mopt_ros.replay.video_flight import VideoFlight
from mopt_ros.replay.video_writer import VideoWriter
from mopt_ros.sources.settings import SourceSettings
from mopt_ros.sources.telemetry import telemetry_of

PLACE = "[latitude: -33.5] [longitude: 70.25]"


def srt(path, *texts, step_s=1.0):
    cues = (
        f"{number + 1}\n00:00:{number * step_s:06.3f} --> 00:00:59.000\n".replace(".", ",") + text
        for number, text in enumerate(texts)
    )
    path.write_text("\n\n".join(cues), "utf-8-sig", newline="\r\n")
    return path


def telemetry_at(path, time_s=0):
    return telemetry_of([Subtitles(path).at(time_s)], SourceSettings())


@pytest.mark.parametrize(
    ("text", "height_m", "angles"),
    [
        (f'<font size="28">[iso: 100] {PLACE} [rel_alt: 19.6 abs_alt: 729.6] </font>', 19.6, None),
        ("[latitude : -33.5] [longtitude : 70.25] [altitude: 74.7] ", None, None),
        (
            f"{PLACE} [rel_alt: 9 abs_alt: 5] [gb_yaw: -35 gb_pitch: -60 gb_roll: 0]",
            9,
            (325, -60, 0),
        ),
        (f"{PLACE} [gb_yaw: 20.0 gb_pitch: -90.0 gb_roll: 180.0]", None, (200, -90, 0)),
        ("HOME(70.1,-33.1) 2017.08.05 14:11:51\nGPS(70.25,-33.5,16) BAROMETER:1.9\n", 1.9, None),
        ("GPS(-33.5,70.25,0.0M) BAROMETER:30.5M\n", 30.5, None),
        (
            (
                "F/5.6, GPS (70.25, -33.5, 15), HOME (70.1, -33.1, -57.98m), D 698.70m, H 85.80m, "
                "H.S 2.00m/s, F.PRY (2.7°, -7.0°, 10.1°), G.PRY (-24.0°, 1.0°, 110.0°)"
            ),
            85.8,
            (110, -24, 1),
        ),
    ],
)
def test_each_aircrafts_subtitles(tmp_path, text, height_m, angles):
    found = telemetry_at(srt(tmp_path / "a.SRT", text))
    assert (found.lat, found.lon, found.height_m, found.altitude_m) == (
        -33.5,
        70.25,
        height_m,
        None,
    )
    assert (found.yaw_deg, found.pitch_deg, found.roll_deg) == pytest.approx(angles or (None,) * 3)


def test_the_absolute_altitude_is_only_a_rough_one(tmp_path):
    found = telemetry_at(srt(tmp_path / "a.SRT", f"{PLACE} [rel_alt: 19.6 abs_alt: 729.6]"))
    assert (found.altitude_m, found.rough_altitude_m) == (None, 729.6)


def test_subtitles_are_interpolated_and_what_is_cut_off_or_has_no_fix_is_unknown(tmp_path):
    path = srt(
        tmp_path / "a.srt",
        "[latitude: 10.0] [longitude: 20.0] [gb_yaw: 170.0 gb_pitch: -45.0]",
        "[latitude: 10.1] [longitude: 20.0] [gb_yaw: -170.0 gb_pitch: -45.0]",
        "[latitude: 0.000000] [longitude: 0.000000] [rel_alt: 5.0]",
        "[latitude: 10.3] [longitude: 2",
    )
    assert (telemetry_at(path, 0.5).lat, telemetry_at(path, 0.5).yaw_deg) == pytest.approx(
        (10.05, 180)
    )
    assert [telemetry_at(path, time_s) for time_s in (2, 3, 9)] == [
        Telemetry(height_m=5),
        *[Telemetry()] * 2,
    ]
    with pytest.raises(InputError, match="no DJI telemetry"):
        Subtitles(srt(path, "Good morning: 9 o'clock"))


def video(path, count, rate=10):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), rate, (128, 72))
    for number in range(count):
        writer.write(np.full((72, 128, 3), (0, 0, 5 * number), np.uint8))
    writer.release()
    return path


def hfov_deg(frame):
    return math.degrees(2 * math.atan(frame.camera.width / 2 / frame.camera.fx))


def test_a_videos_frames_get_their_own_subtitles_and_zoom(tmp_path):
    lenses = [(240, 10_000), (240, 20_000), (480, 20_000)]
    texts = [
        f"[focal_len : {focal}] [dzoom_ratio: {zoom}, delta:0],{PLACE} [rel_alt: {number}.0]"
        for number, (focal, zoom) in enumerate(lenses)
    ]
    files = video(tmp_path / "a.avi", 3), srt(tmp_path / "a.SRT", *texts, step_s=0.1)
    flight = VideoFlight(*files, SourceSettings(), 90, Telemetry(pitch_deg=-45))
    frames = [recorded.decode() for recorded in flight.frames()]
    assert [frame.telemetry.height_m for frame in frames] == pytest.approx([0, 1, 2])
    np.testing.assert_allclose(frames[2].image[9, 9], (10, 0, 0), atol=3)
    assert [hfov_deg(frame) for frame in frames] == pytest.approx([90, 53.13, 53.13], abs=0.01)
    assert [frame.calibrated for frame in frames] == [True, False, False]
    assert (frames[0].telemetry.pitch_deg, flight.notes()) == (-45, [])
    guessed = next(VideoFlight(*files, SourceSettings()).frames()).decode()
    assert (hfov_deg(guessed), guessed.calibrated) == (pytest.approx(71.6, abs=0.1), False)


def test_a_video_that_is_cut_off_says_so(tmp_path):
    path = video(tmp_path / "a.avi", 50)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    flight = VideoFlight(path, None, SourceSettings())
    assert 20 < len(list(flight.frames())) < 50
    assert "cut off" in flight.notes()[-1]
    path.write_text("words")
    with pytest.raises(InputError, match="neither a ROS 2 bag nor a video"):
        VideoFlight(path, None, SourceSettings())


def assigned(tmp_path, table, times_s):
    (tmp_path / "prompts.csv").write_text(table)
    prompts = PromptTable(tmp_path / "prompts.csv")
    timeline = prompts.assign(RecordedFrame(time_s, 100 + time_s, None) for time_s in times_s)
    found = {each.id: recorded.time_s for recorded, made in timeline for each in made}
    return found, {name: fix.reason for name, fix in prompts.results.fixes.items()}


def test_a_prompt_is_on_the_frame_that_was_on_the_screen(tmp_path):
    times = {"a": 0, "b": 0.03, "c": 1.5, "d": 2, "e": "1:01.0", "gap": 30, "late": 62, "bad": "x"}
    table = "id,time_s,text\n" + "".join(f"{name},{time},car\n" for name, time in times.items())
    found, refusals = assigned(tmp_path, table, [0, 0.033, 0.067, 2.04, 61])
    assert found == {"a": 0, "b": 0.033, "c": 0.067, "d": 2.04, "e": 61}
    assert "no frame at 30.00 s" in refusals["gap"]
    assert "the last frame is at 61.00 s" in refusals["late"]
    assert "row 9: time_s is 'x'" in refusals["bad"]
    assert assigned(tmp_path, "id,stamp_s,x,y\na,102,1,1\n", [0, 2, 4])[0] == {"a": 2}


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ("id,file,x,y\na,a.jpg,1,1", "time_s or stamp_s"),
        ("id,time_s\na,1", "no prompts"),
    ],
)
def test_a_table_that_cannot_be_meant_is_refused(tmp_path, table, complaint):
    with pytest.raises(InputError, match=complaint):
        assigned(tmp_path, table, [0])


def test_a_repeated_id_costs_its_own_row(tmp_path):
    given, refusals = assigned(tmp_path, "id,time_s,text\na,0,car\na,0,bus", [0])
    assert given == {"a": 0}
    assert ["row 3: the id 'a' is used twice" in reason for reason in refusals.values()] == [True]


@pytest.mark.parametrize("name", ["a.mp4", "a.avi"])
def test_the_annotated_video_keeps_the_flights_time(tmp_path, name):
    writer = VideoWriter(tmp_path / name)
    for time_s in (*np.arange(12) / 10, 2):
        writer.add(time_s, np.full((72, 128 + 2 * (time_s > 1), 3), time_s * 100, np.uint8))
    assert writer.finish()
    timeline = list(VideoFlight(tmp_path / name, None, SourceSettings()).frames())
    assert [recorded.time_s for recorded in timeline] == pytest.approx(np.arange(21) / 10)
    shown = [timeline[number].decode().image[5, 100, 0] for number in (5, 19, 20)]
    assert shown == pytest.approx([50, 110, 200], abs=6)
