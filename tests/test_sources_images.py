"""Image and CameraInfo messages, on cases worked out by hand."""

import io
import struct

import cv2
import numpy as np
import pytest
from PIL import Image as Photo
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from source_messages import image, jpeg, recorder_of

from mopt_ros.errors import InputError
from mopt_ros.geometry.camera import Camera
from mopt_ros.sources.camera_info import camera_from_message
from mopt_ros.sources.images import decode_image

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


def test_a_jpeg_comes_back_in_rgb():
    np.testing.assert_allclose(decode_image(jpeg(PICTURE)), PICTURE, atol=2)


def test_an_orientation_tag_does_not_turn_the_pixels_away_from_their_calibration():
    exif, file = Photo.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Photo.fromarray(PICTURE).save(file, "JPEG", exif=exif)
    assert decode_image(CompressedImage(data=file.getvalue())).shape == PICTURE.shape


def test_unpadded_rgb_is_not_copied():
    message = Image(encoding="rgb8", width=96, height=64, step=288, data=PICTURE.tobytes())
    assert np.shares_memory(decode_image(message), np.frombuffer(message.data, np.uint8))


def half_a_jpeg():
    noise = np.random.default_rng(0).integers(0, 256, PICTURE.shape, dtype=np.uint8)
    data = jpeg(noise).data
    return CompressedImage(data=data[: len(data) // 2])


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        (Image(), "empty"),
        (raw("32FC1", [[0] * 16] * 4), "encoding '32FC1'"),
        (raw("rgb8", [[0] * 12] * 3), "truncated"),
        (raw("rgb8", [[0] * 4] * 12), "truncated"),
        (raw("nv12", [[0] * 3] * 6, width=3), "cannot be decoded"),
        (CompressedImage(data=b"junk"), "damaged, or not a picture"),
        (half_a_jpeg(), "damaged, or not a picture"),
    ],
)
def test_unusable_images_are_refused(message, complaint):
    with pytest.raises(InputError, match=complaint):
        decode_image(message)


@pytest.mark.parametrize("padding", [b"", bytes(4096), b"\xff" * 7])
def test_only_a_jpeg_with_its_end_marker_reaches_the_decoder(monkeypatch, padding):
    whole = bytes(jpeg(PICTURE).data)
    # A thumbnail in the header, with an end marker of its own.
    whole = whole[:2] + b"\xff\xe5" + (len(whole) + 2).to_bytes(2, "big") + whole + whole[2:]
    np.testing.assert_allclose(decode_image(CompressedImage(data=whole + padding)), PICTURE, atol=2)
    monkeypatch.setattr(cv2, "imdecode", lambda *_: PICTURE.copy())  # as OpenCV 4.5 fills it in
    with pytest.raises(InputError, match="damaged"):
        decode_image(CompressedImage(data=whole[:-20] + padding))


@pytest.mark.parametrize("size", [(20_000, 64), (13_000, 13_000), (30_000, 30_000)])
def test_a_compressed_image_past_the_limit_is_refused_by_its_header(monkeypatch, size):
    data = bytearray(jpeg(PICTURE).data)
    struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, *size)
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(InputError, match="the limit"):
        decode_image(CompressedImage(data=bytes(data)))


def calibration(**fields):
    k = [1000.0, 0.0, 959.5, 0.0, 1000.0, 539.5, 0.0, 0.0, 1.0]
    return CameraInfo(**{"width": 1920, "height": 1080, "k": k, **fields})


def test_pixel_centres_region_of_interest_and_binning():
    assert camera_from_message(calibration()) == Camera(1920, 1080, 1000, 1000, 960, 540)
    info = calibration(binning_x=2, binning_y=2)
    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = 760, 440, 800, 600
    assert camera_from_message(info).resized(400, 300) == Camera(400, 300, 500, 500, 100, 50)


def matrix(fx, fy, cx, cy):
    return [float(one) for one in (fx, 0, cx, 0, fy, cy, 0, 0, 1)]


@pytest.mark.parametrize(
    ("info", "cause"),
    [
        (calibration(k=matrix(277, 277, 160, 120)), "principal point"),
        (calibration(k=matrix(900, 900, 640, 360)), "principal point"),
        (calibration(k=matrix(1000, 1000, 960, 720)), "principal point"),
        (calibration(k=matrix(1000, 562, 960, 540)), "focal lengths differ"),
        (calibration(k=matrix(4.5, 4.5, 960, 540)), "field of view"),
        (calibration(k=matrix(1e7, 1e7, 960, 540)), "field of view"),
        (calibration(k=matrix(np.nan, 1000, 960, 540)), "not calibrated"),
        (CameraInfo(), "not calibrated"),
        (calibration(width=640, height=480, k=matrix(500, 500, 320, 240)), "aspect ratio"),
    ],
)
def test_an_implausible_calibration_leaves_the_frame_uncalibrated(info, cause):
    sensors = recorder_of()
    sensors.add("camera_info", info, 1)
    capture = sensors.add("image", image(1, np.zeros((90, 160, 3), np.uint8)), 1)
    frame = capture.decode()
    assert (frame.calibrated, frame.camera.cx, frame.camera.cy) == (False, 80, 45)
    assert cause in capture.ray_cast_problems()
    assert cause in sensors.problems(1)["camera_info"]


def test_unusual_but_real_calibrations_are_kept():
    for k in (
        matrix(1000, 1010, 1060, 470),
        matrix(1000, 1333, 960, 540),
        matrix(1e5, 1e5, 960, 540),
    ):
        assert camera_from_message(calibration(k=k)).fy == k[4]
    corner = calibration()
    corner.roi.width, corner.roi.height = 400, 300
    assert camera_from_message(corner) == Camera(400, 300, 1000, 1000, 960, 540)
    assert camera_from_message(calibration(binning_x=2)) == Camera(960, 1080, 500, 1000, 480, 540)
    region = calibration(width=800, height=600)
    region.roi.x_offset, region.roi.y_offset = 560, 240
    assert camera_from_message(region) == Camera(800, 600, 1000, 1000, 400, 300)


def test_distortion_comes_along():
    d = (-0.1, 0.01, 0.0, 0.0, 0.0)
    assert camera_from_message(calibration(distortion_model="plumb_bob", d=d)).distortion == d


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


@pytest.mark.parametrize("encoding", ["rgb8", "bgr8", "rgba8", "bgra8", "mono8"])
def test_unpadded_images_decode_as_in_cv_bridge(encoding):
    bridge = pytest.importorskip("cv_bridge").CvBridge()
    channels = 1 if encoding == "mono8" else len(encoding) - 1
    data = np.random.default_rng(0).bytes(6 * 8 * channels)
    message = Image(encoding=encoding, width=8, height=6, step=8 * channels, data=data)
    np.testing.assert_array_equal(decode_image(message), bridge.imgmsg_to_cv2(message, "rgb8"))
