"""Which frame a stamp names, and which telemetry belongs to it."""

import gc
import math
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from source_messages import (
    GREY,
    image,
    imu,
    info,
    jpeg,
    mavros_gimbal,
    navsat,
    px4_position,
    recorder_of,
)
from std_msgs.msg import Float64

from mopt_ros.errors import InputError
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.sources.sensor_buffer import SensorBuffer
from mopt_ros.sources.settings import SourceSettings


def recording(stamps_s, **settings):
    """Frames whose stamps are on another clock than their arrivals."""
    kept = recorder_of(**settings)
    for stamp_s in stamps_s:
        kept.add("image", image(stamp_s), 1000 + stamp_s)
    return kept


def telemetry_at(kept, stamp_s):
    return kept.capture(stamp_s).decode().telemetry


def heading(yaw_deg):
    half = math.radians(90 - yaw_deg) / 2
    return 0, 0, math.sin(half), math.cos(half)


def test_stamps_choose_among_the_kept_frames():
    kept = recording(range(1, 12))
    assert [kept.capture(stamp_s).time_s for stamp_s in (0, 5, 7.03)] == [11, 5, 7]
    assert kept.capture(11) is kept.capture(0)
    with pytest.raises(InputError, match=r"3\.0 s older than the kept frames"):
        kept.capture(2)
    for stamp_s in (7.5, 12, math.nan):
        with pytest.raises(InputError, match="no frame has"):
            kept.capture(stamp_s)


def test_frames_are_bounded_in_bytes_and_are_let_go():
    kept = recording([1], keep_frames_mb=2.5 * GREY.size / 1e6)
    first = weakref.ref(kept.capture(1))
    for stamp_s in (1.5, 2, 2.5):
        kept.add("image", image(stamp_s), 1000 + stamp_s)
    assert kept.capture(2).time_s == 2
    with pytest.raises(InputError, match=r"older.*keep_frames_mb"):
        kept.capture(1.5)
    gc.collect()
    assert first() is None


def test_the_last_eight_held_frames_stay_with_their_telemetry():
    kept = recorder_of()
    for stamp_s in range(1, 11):
        kept.add("position", navsat(stamp_s, lat=stamp_s), stamp_s)
        kept.add("image", image(stamp_s), stamp_s)
        kept.hold(stamp_s)
        kept.hold(1)
    later = navsat(0)
    for step in range(10_000):
        later.header.stamp.sec = 20 + step
        kept.add("position", later, 20 + step)
    kept.add("image", image(20_000), 20_000)
    assert [telemetry_at(kept, stamp_s).lat for stamp_s in (1, 4, 10)] == [1, 4, 10]
    with pytest.raises(InputError, match="older"):
        kept.capture(3)


def test_a_frame_on_both_topics_counts_once():
    kept = recorder_of()
    order = [
        ("image", 1),
        ("image", 1.1),
        ("jpeg", 1),
        ("jpeg", 1.1),
        ("jpeg", 1.2),
        ("image", 1.2),
    ]
    order += [("image", 3), ("jpeg", 1.3), ("jpeg", 3)]
    new = [
        kept.add("image", image(stamp_s), 5)
        if kind == "image"
        else kept.add("image/compressed", jpeg(stamp_s=stamp_s), 5)
        for kind, stamp_s in order
    ]
    assert [frame.time_s for frame in new if frame] == [1, 1.1, 1.2, 3]
    assert (kept.capture(1.3).time_s, kept.epoch) == (1.3, 0)


def test_unstamped_frames_go_by_their_arrival():
    kept = recorder_of()
    for arrival_s in (50, 51):
        kept.add("position", navsat(arrival_s - 40, lat=arrival_s), arrival_s)
    frame = kept.add("image", image(0), 50.25)
    assert (frame.time_s, frame.decode().telemetry.lat) == (50.25, 50.25)
    assert kept.add("image/compressed", jpeg(), 50.3) is None
    assert kept.add("image/compressed", jpeg(), 55).time_s == 55


def test_telemetry_is_interpolated_to_a_late_frame_from_what_has_arrived():
    kept = recorder_of()
    kept.add("position", navsat(10, 48, 179.9999), 1010)
    kept.add("attitude", imu(10, heading(350)), 1010)
    kept.add("height", Float64(data=80.0), 1010)
    frame = kept.add("image", image(10.375), 1010.45)
    assert frame.decode().telemetry.lat == 48
    kept.add("position", navsat(10.5, 48.0004, -179.9999), 1010.5)
    kept.add("attitude", imu(10.5, heading(30)), 1010.5)
    kept.add("height", Float64(data=84.0), 1010.5)
    found = frame.decode().telemetry
    assert (found.lat, found.lon) == pytest.approx((48.0003, -179.99995), abs=1e-9)
    assert (found.yaw_deg, found.height_m) == pytest.approx((20, 83))


def test_a_gimbal_passes_straight_down_smoothly():
    kept = recorder_of(source="mavros")
    for arrival_s, pitch_deg in ((10, -80), (10.5, -100)):
        half = math.radians(pitch_deg) / 2
        kept.add("gimbal", mavros_gimbal(3, (0, math.sin(half), 0, math.cos(half)), 64), arrival_s)
    found = kept.add("image", image(10.25), 10.25).decode().telemetry
    assert (math.remainder(found.yaw_deg, 360), found.pitch_deg, found.roll_deg) == pytest.approx(
        (0, -90, 0), abs=1e-6
    )


@pytest.mark.parametrize("boot_s", [-995, 0, 1.7e9])
def test_px4_time_need_not_be_the_cameras(boot_s):
    kept = recorder_of(source="px4")
    for time_s in range(1000, 1004):
        kept.add("position", px4_position(boot_s + time_s, lat=time_s - 960), time_s)
    assert kept.add("image", image(1001.5), 1001.5).decode().telemetry.lat == pytest.approx(41.5)


def test_a_stated_accuracy_allows_for_the_flight_since_the_last_message():
    kept = recorder_of()
    for stamp_s, north_m in ((9, 0), (10, 12)):
        kept.add("position", navsat(stamp_s, 48 + north_m / 111_320, sigmas=[0.01] * 3), stamp_s)
    found = kept.add("image", image(10.5), 10.5).decode().telemetry
    assert found.position_accuracy_m == pytest.approx(6.02, abs=0.01)


def test_telemetry_that_stops_is_unknown_and_named_until_it_returns():
    kept = recorder_of()
    kept.add("position", navsat(1), 1001)
    kept.add("height", Float64(data=9.0), 1001)
    frame = kept.add("image", image(5), 1005)
    assert (frame.decode().telemetry, frame.stale) == (Telemetry(), ("position", "height"))
    assert kept.problems(1005) == {
        "position": "stale: last heard 4.0 s ago",
        "attitude": "never heard",
        "height": "stale: last heard 4.0 s ago",
    }
    kept.add("position", navsat(5.5, 49), 1005.5)
    assert (frame.decode().telemetry.lat, frame.stale) == (49, ("height",))
    assert kept.problems(1009)["image"] == "stale: last heard 4.0 s ago"


def test_zoom_changes_the_camera_from_its_frame_on():
    kept = recorder_of()
    kept.add("camera_info", info(1, focal=100.0), 1001)
    for stamp_s in (2, 3, 4):
        kept.add("image", image(stamp_s), 1000 + stamp_s)
    kept.add("camera_info", info(3, focal=400.0), 1003.01)
    assert [kept.capture(stamp_s).decode().camera.fx for stamp_s in (2, 3, 4)] == [100, 400, 400]


@pytest.mark.parametrize("telemetry_first", [True, False])
@pytest.mark.parametrize("sim_time", [True, False])
def test_time_that_jumps_back_starts_afresh(telemetry_first, sim_time):
    kept = recorder_of()
    for stamp_s in (1, 2, 3):
        kept.add("position", navsat(stamp_s, 10), stamp_s)
        kept.add("attitude", imu(stamp_s, heading(0)), stamp_s)
        old = kept.add("image", image(stamp_s), stamp_s)
    kept.hold(3)
    again = [("position", navsat(1, 20)), ("image", image(1))]
    for name, message in again[:: 1 if telemetry_first else -1]:
        kept.add(name, message, 1 if sim_time else 3.1)
    assert (kept.epoch, telemetry_at(kept, 0)) == (1, Telemetry(20, 11))
    assert old.decode().telemetry.lat == 10
    with pytest.raises(InputError, match="no frame has"):
        kept.capture(3)


def test_a_simulators_first_stamp_of_zero_is_no_jump():
    kept = recorder_of()
    for stamp_s in (0, 0.1):
        kept.add("height", Float64(data=9.0), 0.3 + stamp_s)
        kept.add("position", navsat(stamp_s), 0.3 + stamp_s)
        frame = kept.add("image", image(stamp_s), 0.3 + stamp_s)
        assert (kept.epoch, frame.decode().telemetry) == (0, Telemetry(48, 11, 9))


def test_what_is_missing_or_broken_is_named():
    kept = SensorBuffer(SourceSettings())
    assert list(kept.problems(0)) == ["image", "camera_info", "position", "attitude", "height"]
    with pytest.raises(InputError, match="image or image/compressed"):
        kept.capture(0)
    frame = kept.add("image", image(1, encoding="16UC1", frame_id="eye"), 1)
    fisheye = info()
    fisheye.distortion_model = "equidistant"
    for message, complaint, role in (
        (None, "no CameraInfo", "camera_info"),
        (fisheye, "equidistant", "camera_info"),
        (info(), "16UC1", "image"),
    ):
        if message:
            kept.add("camera_info", message, 1)
        with pytest.raises(InputError, match=complaint):
            frame.decode()
        assert (complaint if message else "never heard") in kept.problems(1)[role]
    assert kept.frame_ids() == {"eye"}


@pytest.mark.parametrize(("period_s", "alive_s", "dead_s"), [(0.1, 4, 6), (10, 25, 35)])
def test_a_camera_is_dead_when_frames_are_overdue_by_its_own_period(period_s, alive_s, dead_s):
    kept = recorder_of()
    for count in range(1, 6):
        kept.add("image", image(count * period_s), now_s := 1000 + count * period_s)
    kept.check_alive(now_s + alive_s)
    assert "image" not in kept.problems(now_s + period_s)
    with pytest.raises(InputError, match=f"newest frame is {dead_s} s old"):
        kept.check_alive(now_s + dead_s)


def test_a_driver_that_repeats_its_last_message_is_dead_too():
    kept = recorder_of()
    for arrival_s in range(41):
        kept.add("image", image(1), arrival_s)
    assert kept.problems(40)["image"].startswith("stale")
    with pytest.raises(InputError, match="40 s old"):
        kept.check_alive(40)
    kept.add("image", image(1, GREY + 1), 41)
    kept.check_alive(41)


def test_red_and_blue_can_be_swapped():
    red = GREY * 0 + (255, 0, 0)
    frame = recorder_of(swap_red_blue=True).add("image", image(1, red.astype("u1"), "bgr8"), 1)
    assert frame.decode().image[0, 0].tolist() == [255, 0, 0]


def test_threads_share_a_recorder():
    kept = recording([1])

    def fly():
        for step in range(1, 2000):
            kept.add("position", navsat(1 + step / 100, 1 + step / 100), 1001 + step / 100)
            kept.add("image", image(1 + step / 100), 1001 + step / 100)

    with ThreadPoolExecutor(1) as pool:
        flight = pool.submit(fly)
        while not flight.done():
            frame = kept.capture(0)
            kept.problems(0)
            if frame.time_s > 1:
                assert frame.decode().telemetry.lat == pytest.approx(frame.time_s)
        flight.result()
