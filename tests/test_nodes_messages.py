"""Conversions between ROS messages and our types. Conventions are checked on worked cases."""

import math

import cv2
import numpy as np
import pytest
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Quaternion
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu, NavSatFix, NavSatStatus
from std_msgs.msg import Float64, Header

from mopt_ros import msg
from mopt_ros.errors import InputError
from mopt_ros.geometry.camera import Camera
from mopt_ros.geometry.pose import rotation_from_angles
from mopt_ros.geometry.telemetry import Telemetry
from mopt_ros.geometry.terrain import Datum
from mopt_ros.locate.fix import Candidate, Fix, Position, Status
from mopt_ros.nodes import recorder
from mopt_ros.nodes.answers import fix_message, position_as_navsat
from mopt_ros.nodes.camera_info import camera_from_message, camera_message
from mopt_ros.nodes.images import decode_image, jpeg_message
from mopt_ros.nodes.recorder import Recorder, Sample
from mopt_ros.nodes.telemetry import attitude_message, navsat_message, telemetry_from_messages

ORANGE = (255, 128, 0)
Y, U, V = 146, 53, 193  # orange in BT.601
PICTURE = np.full((64, 96, 3), ORANGE, np.uint8)


def raw(encoding, rows, width=4, height=4):
    """A message whose rows are padded with three bytes."""
    data = np.pad(np.array(rows, np.uint8), ((0, 0), (0, 3)), constant_values=77)
    return Image(
        encoding=encoding, width=width, height=height, step=data.shape[1], data=data.tobytes()
    )


@pytest.mark.parametrize(
    ("encoding", "rows"),
    [
        ("rgb8", [[255, 128, 0] * 4] * 4),
        ("bgr8", [[0, 128, 255] * 4] * 4),
        ("rgba8", [[255, 128, 0, 9] * 4] * 4),
        ("bgra8", [[0, 128, 255, 9] * 4] * 4),
        ("yuv422", [[U, Y, V, Y] * 2] * 4),
        ("yuv422_yuy2", [[Y, U, Y, V] * 2] * 4),
        ("NV12", [[Y] * 4] * 4 + [[U, V] * 2] * 2),
        ("nv21", [[Y] * 4] * 4 + [[V, U] * 2] * 2),
        ("bayer_rggb8", [[255, 128] * 2, [128, 0] * 2] * 2),
        ("bayer_bggr8", [[0, 128] * 2, [128, 255] * 2] * 2),
        ("bayer_gbrg8", [[128, 0] * 2, [255, 128] * 2] * 2),
        ("bayer_grbg8", [[128, 255] * 2, [0, 128] * 2] * 2),
    ],
)
def test_padded_rows_of_orange_decode_to_orange(encoding, rows):
    np.testing.assert_allclose(decode_image(raw(encoding, rows)), PICTURE[:4, :4], atol=2)


def test_grey_pixels_keep_their_places():
    image = decode_image(raw("mono8", [[1, 2, 3], [4, 5, 6]], width=3, height=2))
    assert image.tolist() == [[[value] * 3 for value in row] for row in ([1, 2, 3], [4, 5, 6])]


def test_published_images_are_what_other_nodes_expect():
    message = jpeg_message(PICTURE, Header())
    np.testing.assert_allclose(cv2.imdecode(np.array(message.data), 1), PICTURE[..., ::-1], atol=2)
    np.testing.assert_allclose(decode_image(message), PICTURE, atol=2)


def half_a_jpeg():
    noise = np.random.default_rng(0).integers(0, 256, PICTURE.shape, dtype=np.uint8)
    data = jpeg_message(noise, Header()).data
    return CompressedImage(data=data[: len(data) // 2])


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        (Image(), "empty"),
        (raw("32FC1", [[0] * 16] * 4), "encoding '32FC1'"),
        (raw("rgb8", [[0] * 12] * 3), "truncated"),
        (raw("rgb8", [[0] * 4] * 12), "truncated"),
        (raw("nv12", [[0] * 3] * 6, width=3), "cannot be decoded"),
        (CompressedImage(data=b"junk"), "not a whole JPEG"),
        (half_a_jpeg(), "not a whole JPEG"),
    ],
)
def test_unusable_images_are_refused(message, complaint):
    with pytest.raises(InputError, match=complaint):
        decode_image(message)


def calibration(**fields):
    k = [1000.0, 0.0, 959.5, 0.0, 1000.0, 539.5, 0.0, 0.0, 1.0]
    return CameraInfo(**{"width": 1920, "height": 1080, "k": k, **fields})


def test_pixel_centres_region_of_interest_and_binning():
    assert camera_from_message(calibration()) == Camera(1920, 1080, 1000, 1000, 960, 540)
    info = calibration(binning_x=2, binning_y=2)
    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = 760, 440, 800, 600
    assert camera_from_message(info).resized(400, 300) == Camera(400, 300, 500, 500, 100, 50)


def test_a_published_calibration_reads_back():
    camera = Camera.from_hfov(640, 480, 70, (-0.1, 0.01, 0.0, 0.0, 0.0))
    assert camera_from_message(camera_message(camera, Header())) == camera


@pytest.mark.parametrize(
    ("info", "complaint"),
    [
        (calibration(k=[0.0] * 9), "not calibrated"),
        (calibration(distortion_model="equidistant", d=[0.0] * 4), "equidistant"),
        (calibration(distortion_model="division", d=[0.1] * 4), "division"),
    ],
)
def test_unusable_calibrations_are_refused(info, complaint):
    with pytest.raises(InputError, match=complaint):
        camera_from_message(info)


def attitude(x, y, z, w):
    x, y, z, w = map(float, (x, y, z, w))
    return Imu(orientation=Quaternion(x=x, y=y, z=z, w=w))


ROOT = math.sqrt(0.5)


@pytest.mark.parametrize(
    ("xyzw", "angles"),
    [
        ((0, 0, 0, 1), (90, 0, 0)),  # ROS's zero looks east
        ((0, 0, ROOT, ROOT), (0, 0, 0)),  # a quarter turn to the left looks north
        ((0, 0, 1, 0), (270, 0, 0)),
        ((0, math.sin(math.pi / 6), 0, math.cos(math.pi / 6)), (90, -60, 0)),  # +y pitches down
        ((ROOT, 0, 0, ROOT), (90, 0, 90)),  # +x lowers the right side
        ((-0.5, 0.5, 0.5, 0.5), (0, -90, 0)),  # straight down, north at the top
    ],
)
def test_attitude_follows_rep_103(xyzw, angles):
    found = telemetry_from_messages(None, attitude(*xyzw), None)
    np.testing.assert_allclose(
        rotation_from_angles(found.yaw_deg, found.pitch_deg, found.roll_deg),
        rotation_from_angles(*angles),
        atol=1e-6,
    )
    q = attitude_message(Header(), *angles).orientation
    assert abs(np.dot((q.x, q.y, q.z, q.w), xyzw)) == pytest.approx(1)


def test_position_brings_its_accuracy_but_not_its_ellipsoidal_height():
    position = navsat_message(Header(), 48, 11, (4, 0, 1))
    position.altitude = 560.0
    found = telemetry_from_messages(position, None, Float64(data=90.0))
    assert (found.lat, found.lon, found.height_m, found.altitude_m) == (48, 11, 90, None)
    assert found.position_accuracy_m == pytest.approx(4.9, abs=0.01)


def test_covariances_become_accuracies_and_an_ellipsoidal_dem_takes_the_altitude():
    position = navsat_message(Header(), 48, 11, (4, 0, 1))
    position.altitude, position.position_covariance[8] = 560.0, 0.25
    turned = attitude(0, 0, 0, 1)
    turned.orientation_covariance[::4] = np.radians([0.5, 0.25, 2]) ** 2
    found = telemetry_from_messages(position, turned, None, datum=Datum.ELLIPSOID)
    assert (found.altitude_m, found.height_accuracy_m) == pytest.approx((560, 0.98))
    assert (found.tilt_accuracy_deg, found.yaw_accuracy_deg) == pytest.approx((0.98, 3.92))
    turned.orientation_covariance[0] = -1
    assert telemetry_from_messages(None, turned, None) == Telemetry()


def test_no_fix_and_nan_are_unknown():
    lost = NavSatFix(latitude=48.0, longitude=11.0, status=NavSatStatus(status=-1))
    nan = attitude(math.nan, 0, 0, 1), Float64(data=math.nan)
    assert telemetry_from_messages(lost, *nan) == Telemetry()
    assert telemetry_from_messages(NavSatFix(), None, None) == Telemetry()


def test_the_whole_fix_crosses_the_wire():
    place = Position(48, 11, np.float32(3), (4, 1, 2), altitude_m=500)
    fix = Fix(
        Status.AMBIGUOUS, "two pools", place, np.float32(0.5), (1, 2, 3, 4), ((48, 11),),
        (5, 6, 7, 8), (Candidate((5, 6, 7, 8), 1),), disagreement_m=9,
    )  # fmt: skip
    sent = fix_message(fix, "a", Header(frame_id="eye"), simulated=True)
    got = deserialize_message(serialize_message(sent), msg.ObjectFix)
    assert (got.id, got.header.frame_id, got.simulated) == ("a", "eye", True)
    assert (got.status, got.reason, got.confidence) == (got.AMBIGUOUS, "two pools", 0.5)
    assert (got.position.latitude, got.position.radius95_m, got.position.altitude_m) == (48, 3, 500)
    assert [*got.bounds, *got.frame_box, got.disagreement_m] == list(range(1, 10))
    assert (got.outline[0].longitude, got.candidates[0].score) == (11, 1)
    assert math.isnan(got.camera.latitude)
    assert all(getattr(got, status.name) == status.value for status in Status)


def test_navsat_has_a_status_a_covariance_and_only_an_ellipsoidal_height():
    assert (
        position_as_navsat(Position(48, 11, 3, (4, 1, 2), 500, Datum.ELLIPSOID), Header()).altitude
        == 500
    )
    found = position_as_navsat(Position(48, 11, 3, (4, 1, 2), 500, Datum.SEA_LEVEL), Header())
    assert found.status.status == NavSatStatus.STATUS_FIX
    assert found.position_covariance.tolist() == [4, 1, 0, 1, 2, 0, 0, 0, 0]
    assert math.isnan(found.altitude)
    assert position_as_navsat(None, Header()).status.status == NavSatStatus.STATUS_NO_FIX


def at(stamp_s):
    return Header(stamp=Time(sec=stamp_s))


def recording(stamps_s):
    """Frames whose stamps are on another clock than their arrivals."""
    kept = Recorder(keep_frames_s=5, telemetry_timeout_s=1)
    for stamp_s in stamps_s:
        kept.add_frame(Sample(jpeg_message(PICTURE, at(stamp_s)), 1000 + stamp_s))
    return kept


def test_stamps_choose_among_the_kept_frames():
    kept = recording(range(1, 11))
    assert [kept.capture(stamp_s).image.stamp_s for stamp_s in (0, 5, 7.03)] == [10, 5, 7]
    with pytest.raises(InputError, match=r"3\.0 s older than the kept frames"):
        kept.capture(2)
    for stamp_s in (7.5, 12):
        with pytest.raises(InputError, match="no frame has"):
            kept.capture(stamp_s)


def test_frames_are_bounded_in_bytes(monkeypatch):
    monkeypatch.setattr(recorder, "MAX_FRAME_BYTES", 2 * len(jpeg_message(PICTURE, Header()).data))
    kept = recording([1, 2, 3])
    assert kept.capture(2).image.stamp_s == 2
    with pytest.raises(InputError, match="older"):
        kept.capture(1)


def test_after_time_jumps_back_the_last_frame_is_the_newest():
    assert recording([100, 101, 3]).capture(0).image.stamp_s == 3


def test_each_frame_gets_the_telemetry_of_its_own_time():
    kept = recording([1, 2, 5])
    kept.add("camera_info", Sample(calibration(width=96, height=64), 0))
    for stamp_s in (1, 2):
        kept.add("position", Sample(navsat_message(at(stamp_s), stamp_s, 11), 1005))
        kept.add("height", Sample(Float64(data=10.0 * stamp_s), 1000 + stamp_s))
    assert kept.capture(1).decode().telemetry == Telemetry(lat=1, lon=11, height_m=10)
    assert kept.capture(2).decode().telemetry == Telemetry(lat=2, lon=11, height_m=20)
    assert kept.capture(5).decode().telemetry == Telemetry()
    assert kept.capture(5).stale == ("position", "height")
