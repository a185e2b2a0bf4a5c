"""Reading bags, whole and cut off, and finding their topics."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer
from replay_bags import write_bag
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from source_messages import airsim_gps, airsim_odometry, image, imu, info, jpeg, navsat
from std_msgs.msg import Float64

from mopt_ros.errors import InputError
from mopt_ros.replay.bag import open_bag
from mopt_ros.replay.bag_flight import BagFlight
from mopt_ros.replay.topics import source_of
from mopt_ros.sources.settings import SourceSettings

COUNT = 90
NOISE = np.random.default_rng(0).integers(0, 256, (COUNT, 64, 96, 3), np.uint8)


def flight(count=COUNT, start_s=100, arrival_s=5000):
    """Ten frames a second, each halfway between two positions."""
    yield "/cam/camera_info", arrival_s, info()
    for number in range(count):
        time_s = number / 10
        yield "/gps/fix", arrival_s + time_s, navsat(start_s + time_s, lat=number + 0.5)
        yield (
            "/cam/image_raw",
            arrival_s + time_s + 0.06,
            image(start_s + time_s + 0.05, NOISE[number]),
        )


def read(path, topics=None, packages=(), hfov_deg=None, **settings):
    with open_bag(path, packages) as bag:
        settings = SourceSettings(**{"source": source_of(bag.topics.values()), **settings})
        recording = BagFlight(bag, settings, topics or {}, hfov_deg)
        timeline = [(recorded, recorded.decode()) for recorded in recording.frames()]
        return timeline, "\n".join(recording.notes())


def assert_right(timeline):
    for recorded, frame in timeline:
        number = round((recorded.stamp_s - 100.05) * 10)
        np.testing.assert_array_equal(frame.image, NOISE[number])
    # The last frame has no position after it.
    assert [frame.telemetry.lat for _, frame in timeline[:5]] == pytest.approx([1, 2, 3, 4, 5])


@pytest.mark.parametrize(
    ("storage", "compression"),
    [("mcap", "none"), ("mcap", "storage"), ("db3", "none"), ("db3", "file"), ("db3", "message")],
)
def test_a_whole_bag(tmp_path, storage, compression):
    bag = write_bag(tmp_path / "bag", flight(), storage, compression)
    timeline, notes = read(bag.rename(tmp_path / "a bag #1?"))
    assert [recorded.time_s for recorded, _ in timeline] == pytest.approx(np.arange(COUNT) / 10)
    assert_right(timeline)
    assert "cut off" not in notes
    assert f"attitude, at {COUNT} of {COUNT} frames: never heard" in notes


@pytest.mark.parametrize("zeros", [False, True], ids=["short", "zeroed"])
@pytest.mark.parametrize("share", [0.3, 0.9])
@pytest.mark.parametrize(
    ("storage", "compression", "lost"),
    [("mcap", "none", 2), ("mcap", "storage", 8), ("db3", "none", 3)],
)
def test_a_bag_that_is_cut_off_gives_what_is_left(
    tmp_path, storage, compression, lost, share, zeros
):
    folder = write_bag(tmp_path / "bag", flight(), storage, compression)
    (folder / "metadata.yaml").unlink()
    (file,) = folder.iterdir()
    whole = file.read_bytes()
    left = whole[: int(len(whole) * share) // 4096 * 4096].ljust(len(whole) * zeros, b"\0")
    file.write_bytes(left)
    timeline, notes = read(folder)
    assert COUNT * share - lost <= len(timeline) <= COUNT * share + 2
    assert_right(timeline)
    assert "no metadata.yaml" in notes
    assert f"{file} is cut off" in notes
    assert [path.read_bytes() for path in folder.iterdir()] == [left]


@pytest.mark.parametrize(
    "options", [{"compression": CompressionType.LZ4}, {"use_chunking": False}], ids=["lz4", "flat"]
)
def test_a_cut_off_file_from_mcaps_own_writer(tmp_path, options):
    (source,) = write_bag(tmp_path / "bag", flight()).glob("*.mcap")
    file = tmp_path / "copy.mcap"
    with source.open("rb") as original, file.open("wb") as copy:
        writer, channels = Writer(copy, **options), {}
        writer.start("ros2")
        for schema, channel, message in make_reader(original).iter_messages():
            if channel.id not in channels:
                schema_id = writer.register_schema(schema.name, schema.encoding, schema.data)
                channels[channel.id] = writer.register_channel(channel.topic, "cdr", schema_id)
            writer.add_message(channels[channel.id], message.log_time, message.data, 0)
        writer.finish()
    assert len(read(file)[0]) == COUNT
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    timeline, notes = read(file)
    assert COUNT / 2 - 5 <= len(timeline) <= COUNT / 2
    assert_right(timeline)
    assert "cut off" in notes


def test_lost_pages_of_a_database_cost_only_their_own_frames(tmp_path):
    (file,) = write_bag(tmp_path / "bag", flight(), "db3").glob("*.db3")
    assert "damaged" not in read(file)[1]
    data = bytearray(file.read_bytes())
    data[200 * 4096 : 210 * 4096] = b"\xff" * 10 * 4096
    file.write_bytes(data)
    timeline, notes = read(file)
    assert COUNT - 6 <= len(timeline) < COUNT
    assert timeline[-1][0].time_s == pytest.approx(8.9)
    assert "damaged" in notes


def test_a_broken_chunk_costs_only_its_own_frames(tmp_path):
    (file,) = write_bag(tmp_path / "bag", [*flight(), *flight(90, 109, 5009)]).glob("*.mcap")
    data = bytearray(file.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 40_000] = b"\xff" * 40_000
    file.write_bytes(data)
    timeline, notes = read(file)
    assert len(timeline) > 120
    assert timeline[-1][0].time_s == pytest.approx(17.9)
    assert "damaged" in notes


def test_a_write_ahead_log_is_read(tmp_path):
    (file,) = write_bag(tmp_path / "bag", flight(8), "db3").glob("*.db3")
    with closing(sqlite3.connect(file, isolation_level=None)) as db:
        rows = db.execute("SELECT * FROM messages WHERE id > 5").fetchall()
        db.executescript("DELETE FROM messages WHERE id > 5; PRAGMA journal_mode = WAL")
        db.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
        shutil.copytree(file.parent, tmp_path / "unplugged", ignore=shutil.ignore_patterns("*-shm"))
    assert len(read(tmp_path / "unplugged")[0]) == 8


def test_split_files_are_read_in_order_and_an_empty_one_is_named(tmp_path):
    (tmp_path / "all").mkdir()
    for number in (9, 10):
        (file,) = write_bag(tmp_path / f"{number}", flight(2, number, number)).glob("*.mcap")
        file.rename(tmp_path / f"all/bag_{number}.mcap")
    (tmp_path / "all/bag_11.mcap").touch()
    timeline, notes = read(tmp_path / "all")
    assert [recorded.time_s for recorded, _ in timeline] == pytest.approx([0, 0.1, 1, 1.1])
    assert "bag_11.mcap is empty" in notes


def test_time_runs_on_when_the_cameras_clock_jumps_back(tmp_path):
    timeline, _ = read(write_bag(tmp_path / "bag", [*flight(10), *flight(2, 100, 5003)]))
    assert [(recorded.epoch, round(recorded.time_s, 3)) for recorded, _ in timeline[-3:]] == [
        (0, 0.9), (1, 3), (1, 3.1),
    ]  # fmt: skip


def bag_of(folder, messages, **options):
    return write_bag(
        folder / "bag", [(topic, 10, each) for topic, each in messages.items()], **options
    )


CAMERA = {"/cam/image_raw": image(10), "/cam/camera_info": info()}
EAST = (0, 0, 0, 1)


def test_mavros_is_found_under_any_namespace(tmp_path):
    messages = CAMERA | {
        "/cam/image_raw/compressed": jpeg(stamp_s=10),
        "/mopt/overlay/compressed": jpeg(stamp_s=10),
        "/uav2/mavros/global_position/raw/fix": navsat(10, 1),
        "/uav2/mavros/global_position/global": navsat(10, 2),
        "/uav2/mavros/global_position/compass_hdg": Float64(data=90.0),
        "/uav2/mavros/global_position/rel_alt": Float64(data=50.0),
        "/uav2/mavros/imu/data_raw": imu(10, (0, 0, 1, 0)),
        "/uav2/mavros/imu/data": imu(10, EAST),
    }
    ((_, frame),), notes = read(bag_of(tmp_path, messages), mount="0,-45,0")
    found = frame.telemetry
    assert (found.lat, found.height_m, found.yaw_deg, found.pitch_deg) == pytest.approx(
        (2, 50, 90, -45)
    )
    assert not notes
    assert "set mount" in read(tmp_path / "bag")[1]


def test_airsim_is_found_for_any_vehicle_and_camera(tmp_path):
    messages = {
        "/airsim_node/Copter/front/Scene": image(10),
        "/airsim_node/Copter/front/Scene/camera_info": info(focal=77.0),
        "/airsim_node/Copter/front/DepthPlanar": image(10, encoding="32FC1"),
        "/airsim_node/Copter/front/DepthPlanar/camera_info": info(),
        "/airsim_node/Copter/global_gps": airsim_gps(10, 47.0, 8.0, 1.0),
        "/airsim_node/Copter/gps/gps": navsat(10),
        "/airsim_node/Copter/odom_local_ned": airsim_odometry(10, -30, EAST),
    }
    ((_, frame),), _ = read(bag_of(tmp_path, messages))
    assert (frame.camera.fx, frame.telemetry.lat, frame.telemetry.height_m) == (77, 47, 30)


def test_other_quantities_and_the_agents_own_fixes_are_not_taken_for_telemetry(tmp_path):
    others = {
        "/imu": imu(10, EAST),
        "/volts": Float64(data=22.0),
        "/mopt/object/navsat": navsat(10),
    }
    bag = bag_of(tmp_path, CAMERA | others)
    found = read(bag)[0][0][1].telemetry
    assert (found.lat, found.yaw_deg, found.height_m) == (None, None, None)
    assert read(bag, {"attitude": "imu"})[0][0][1].telemetry.yaw_deg == pytest.approx(90)


def test_two_cameras_need_a_choice(tmp_path):
    bag = bag_of(tmp_path, CAMERA | {"/zoom/image": image(10), "/zoom/camera_info": info(0, 900.0)})
    assert read(bag, {"image": "/cam/image_raw"})[0][0][1].camera.fx == 100
    assert read(bag, {"image": "/zoom/image"})[0][0][1].camera.fx == 900
    for topics, complaint in (
        ({}, "/cam/image_raw, /zoom/image with --topic image="),
        ({"image": "/zom/image"}, "no topic /zom/image"),
        ({"picture": "/zoom/image"}, "not 'picture'"),
    ):
        with pytest.raises(InputError, match=complaint):
            read(bag, topics)


def test_a_field_of_view_stands_in_for_camera_info(tmp_path):
    bag = bag_of(tmp_path, {"/camera/compressed": jpeg(stamp_s=10)})
    with pytest.raises(InputError, match="--hfov"):
        read(bag)
    camera = read(bag, hfov_deg=90)[0][0][1].camera
    assert (camera.fx, camera.cx, camera.cy) == pytest.approx((48, 48, 32))


def test_px4s_types_come_from_the_bag_or_from_its_package(tmp_path):
    kind, text = "px4_msgs/msg/VehicleAttitude", "uint64 timestamp\nfloat32[4] q\n"
    types = get_typestore(Stores.ROS2_JAZZY)
    types.register(get_types_from_msg(text, kind))
    south = types.types[kind](timestamp=3, q=np.float32([0, 0, 0, 1]))
    bag = bag_of(
        tmp_path, CAMERA | {"/fmu/out/vehicle_attitude": south}, storage="db3", types=types
    )
    assert read(bag, mount="0,-45,0")[0][0][1].telemetry.yaw_deg == pytest.approx(180)
    with closing(sqlite3.connect(next(bag.glob("*.db3")))) as db:
        db.execute("DROP TABLE message_definitions")  # as under Humble
    with pytest.raises(InputError, match="--msgs"):
        read(bag)
    (tmp_path / "VehicleAttitude.msg").write_text(text)
    frame = read(bag, packages=[tmp_path], mount="0,-45,0")[0][0][1]
    assert frame.telemetry.yaw_deg == pytest.approx(180)


@pytest.mark.parametrize(
    ("names", "complaint"),
    [
        ([], "no .mcap or .db3"),
        (["a.mcap"], "not an MCAP"),
        (["a.db3"], "not a database"),
        (["a.db3.zstd"], "cannot read"),
        (["monday.mcap", "friday.mcap"], "several bags"),
    ],
)
def test_what_is_no_bag_is_refused(tmp_path, names, complaint):
    for name in names:
        (tmp_path / name).write_text("words " * 100)
    with pytest.raises(InputError, match=complaint):
        read(tmp_path)
