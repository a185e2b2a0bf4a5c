"""`mopt replay` over the generated town."""

import csv

import cv2
import pytest
from replay_bags import write_bag
from scipy.spatial.transform import Rotation
from source_messages import image, imu, info, navsat
from std_msgs.msg import Float64

from mopt_ros.cli import main
from mopt_ros.geometry.local_frame import distance_m

CLICK = (700, 400)


@pytest.fixture(scope="module")
def shots(flown):
    return [flown.shot(time_s, pitch_deg=-60) for time_s in range(3)]


def run(flown, command, *arguments):
    output = arguments[0].parent / f"{command}.csv"
    assert main([command, *map(str, (*arguments, "--map", flown.map_path, "-o", output))]) == 0
    with output.open(newline="") as file:
        return {row["id"]: row for row in csv.DictReader(file)}


def error_m(row, truth):
    return distance_m(float(row["lat"]), float(row["lon"]), truth.lat, truth.lon)


def test_a_bag_gives_the_fixes_of_batch_tracking(flown, bundle, shots, tmp_path, capsys):
    records, table = [], ["file,time_s,lat,lon,height_m,yaw_deg,pitch_deg,roll_deg,hfov_deg"]
    for time_s, shot in enumerate(shots):
        pose, stamp_s = shot.frame.telemetry, 1_700_000_000 + time_s
        angles = [round(angle, 2) for angle in (pose.yaw_deg, pose.pitch_deg, pose.roll_deg)]
        enu_angles = 90 - angles[0], -angles[1], angles[2]
        xyzw = Rotation.from_euler("ZYX", enu_angles, degrees=True).as_quat().tolist()
        messages = {
            "/mopt/camera_info": info(stamp_s, shot.frame.camera.fx, 1280, 720),
            "/mopt/position": navsat(stamp_s, pose.lat, pose.lon),
            "/mopt/attitude": imu(stamp_s, xyzw),
            "/mopt/height": Float64(data=pose.height_m),
            "/mopt/image": image(stamp_s, shot.frame.image),
        }
        records += [(topic, stamp_s, message) for topic, message in messages.items()]
        cv2.imwrite(str(tmp_path / f"{time_s}.png"), shot.frame.image[..., ::-1])
        values = f"{time_s}.png", time_s, pose.lat, pose.lon, pose.height_m, *angles, 70
        table.append(",".join(map(str, values)))
    records.append(("/mopt/image", stamp_s + 1, image(stamp_s + 1, encoding="16UC1")))
    (tmp_path / "frames.csv").write_text("\n".join(table))
    prompts = tmp_path / "prompts.csv"
    prompts.write_text("id,file,time_s,x,y\nbroken,,3,1,1\nspot,0.png,0,700,400\nlate,,9,1,1\n")

    bag = write_bag(tmp_path / "bag", records)
    replayed = run(flown, "replay", bag, prompts, "--video", tmp_path / "seen.mp4")
    assert "1 frames were skipped" in capsys.readouterr().err
    expected = run(flown, "batch", tmp_path / "frames.csv", prompts, "--track")["spot"]
    assert list(replayed) == ["broken", "spot", "late"]
    assert "16UC1" in replayed["broken"]["reason"]
    assert "last frame" in replayed["late"]["reason"]
    assert replayed["spot"]["status"] == "matched"
    assert replayed["spot"] == expected
    assert error_m(replayed["spot"], shots[0].truth_at(CLICK)) < 3
    assert cv2.VideoCapture(str(tmp_path / "seen.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 3


@pytest.mark.parametrize(("width", "status"), [(1280, "telemetry"), (320, "none")])
def test_without_a_map_a_bag_gives_the_ray_cast_or_says_why_not(
    bundle, shots, tmp_path, width, status
):
    frame = shots[0].frame
    calibration = info(1, frame.camera.fx, width, width * 9 // 16)
    calibration.width, calibration.height = 1280, 720
    messages = {
        "/camera_info": calibration, "/position": navsat(1), "/height": Float64(data=90.0),
        "/attitude": imu(1, (0, 0.6, 0, 0.8)), "/image": image(1, frame.image),
    }  # fmt: skip
    bag = write_bag(tmp_path / "bag", [(topic, 1, one) for topic, one in messages.items()])
    (prompts := tmp_path / "prompts.csv").write_text("id,time_s,x,y\nspot,0,700,400\n")
    output = tmp_path / "fixes.csv"
    assert (
        main(["replay", *map(str, (bag, prompts, "-o", output)), "--gimbal-yaw-frame=earth"]) == 0
    )
    (row,) = csv.DictReader(output.read_text().splitlines())
    assert (row["status"], "principal point" in row["reason"]) == (status, status == "none")


def test_a_dji_video_without_a_heading(flown, bundle, shots, tmp_path):
    path = tmp_path / "DJI_0001.MP4"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 1, (1280, 720))
    with path.with_suffix(".SRT").open("w") as subtitles:
        for time_s, shot in enumerate(shots[:2]):
            writer.write(shot.frame.image[..., ::-1])
            pose = shot.frame.telemetry
            subtitles.write(
                f"{time_s + 1}\n00:00:0{time_s},000 --> 00:00:0{time_s + 1},000\n"
                f"[latitude: {pose.lat:.6f}] [longitude: {pose.lon:.6f}] "
                f"[rel_alt: {pose.height_m:.3f} abs_alt: 600.000]\n\n"
            )
    writer.release()
    (tmp_path / "prompts.csv").write_text("id,time_s,x,y\nspot,0:01,700,400\n")
    row = run(flown, "replay", path, tmp_path / "prompts.csv", "--pitch", -60, "--hfov", 70)["spot"]
    assert row["status"] == "matched"
    assert error_m(row, shots[1].truth_at(CLICK)) < 3


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("none.mp4 p.csv -o f.csv", "no such file"),
        ("v.mp4 p.csv -o f.txt", ".geojson"),
        ("v.mp4 p.csv -o p.csv", "one of the inputs"),
        ("v.mp4 p.csv -o f.csv --video v.mp4", "one of the inputs"),
        ("v.mp4 p.csv -o f.csv --video v.gif", ".mp4 or .avi"),
        ("v.mp4 p.csv -o f.csv --mount 0,-90,0", "--mount does not apply to a video"),
        ("v.mp4 p.csv -o f.csv --start 5 --end 2", "--start"),
        ("v.mp4 p.csv -o f.csv", "neither"),
        (". p.csv -o f.csv --pitch -45", "--pitch does not apply to a bag"),
        (". p.csv -o f.csv --topic /image", "INPUT=TOPIC"),
    ],
)
def test_mistakes_are_refused_before_any_work(tmp_path, monkeypatch, capfd, arguments, complaint):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "v.mp4").write_text("words")
    (tmp_path / "p.csv").write_text("id,time_s,text\n")
    assert main(["replay", *arguments.split(), "--map", "none.tif"]) == 2
    assert complaint in capfd.readouterr().err.splitlines()[-1]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["p.csv", "v.mp4"]
