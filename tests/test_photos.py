"""Photos' metadata, held against values that are worked out by hand."""

import struct

import cv2
import numpy as np
import pytest
from photos import save_photo
from PIL import Image, ImageOps

from mopt_ros.errors import InputError
from mopt_ros.files.flight import FrameTable
from mopt_ros.files.images import read_image
from mopt_ros.files.photo import read_photo
from mopt_ros.geometry.datum import Datum
from mopt_ros.geometry.pose import rotation_from_angles
from mopt_ros.geometry.telemetry import Telemetry

LEVEL = {
    "RelativeAltitude": "+100.00", "AbsoluteAltitude": "+386.50", "FlightYawDegree": "+10.0",
    "GimbalYawDegree": "+90.00", "GimbalPitchDegree": "-90.00", "GimbalRollDegree": "+0.00",
}  # fmt: skip
# For 6000x4000 pixels.
LENS = {
    "CalibratedFocalLength": "4000.0", "CalibratedOpticalCenterX": "3000.0",
    "CalibratedOpticalCenterY": "2000.0", "DewarpFlag": "0",
}  # fmt: skip
WARPED = LENS | {"DewarpData": " 2020-01-01;4000.0,4000.0,-40.0,20.0,-0.2,0.0,0.0,0.0,0.0"}
RTK = {"RtkFlag": "50", "RtkStdLat": "0.09", "RtkStdLon": "0.10", "RtkStdHgt": "0.25"}


def photo(
    path, dji=None, size=(600, 400), *, taken=(6000, 4000), orientation=1, elements=False,
    make="DJI", gps=None, exif=None, base=LEVEL, software="v01.09.1691", model="",
):  # fmt: skip
    """Saves a photo from 33 deg 51' 36" S, 70 deg 39' 0" W with a lens like a 24 mm one."""
    tags = {
        0x010F: make, 0x0112: orientation, 0x0131: software, 0x0110: model,
        0x8769: {0xA405: 24, 0xA002: taken[0], 0xA003: taken[1]} | (exif or {}),
        0x8825: {1: "S", 2: (33, 51, 36), 3: "W", 4: (70, 39, 0), 6: 386.5} | (gps or {}),
    }  # fmt: skip
    pixels = np.zeros((size[1], size[0], 3), np.uint8)
    pixels[: size[1] // 4, : size[0] // 4] = 255
    return save_photo(path, pixels, tags, base | (dji or {}), elements)


def ground_m(frame, pixel):
    """East and north from under the camera to where a pixel meets level ground."""
    found = frame.telemetry
    rotation = rotation_from_angles(found.yaw_deg, found.pitch_deg, found.roll_deg)
    ray = rotation @ frame.camera.pixel_to_ray(np.array(pixel, float))
    return (ray[:2] * found.height_m / -ray[2]).tolist()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.jpg"


@pytest.mark.parametrize("elements", [False, True])
def test_a_dji_photo_needs_nothing_more(path, elements):
    frame = read_photo(photo(path, elements=elements))
    assert frame.telemetry == Telemetry(
        -33.86, -70.65, 100, yaw_deg=90, pitch_deg=-90, roll_deg=0, rough_altitude_m=386.5
    )
    # 24 mm on 36 mm of film is 400 of 600 pixels. The picture's top is east, and its right south.
    assert frame.calibrated
    assert ground_m(frame, (300, 0)) == pytest.approx([50, 0], abs=1e-6)
    assert ground_m(frame, (600, 200)) == pytest.approx([0, -75], abs=1e-6)


def test_a_photo_may_be_named_by_a_string(path):
    with pytest.raises(InputError, match="cannot read"):
        read_photo(str(path))
    Image.new("RGB", (96, 64)).save(path)
    assert read_photo(str(path)).image.shape == (64, 96, 3)


def test_gimbal_angles_are_not_added_to_the_aircrafts(path):
    angles = {"GimbalYawDegree": "-135", "GimbalPitchDegree": "-45", "FlightPitchDegree": "-20"}
    assert ground_m(read_photo(photo(path, angles)), (300, 200)) == pytest.approx(
        [-70.71, -70.71], abs=0.01
    )


def test_straight_down_a_roll_of_180_is_half_a_turn_of_yaw(path):
    photo(path, {"GimbalRollDegree": "+180.00"})
    assert ground_m(read_photo(path), (300, 0)) == pytest.approx([-50, 0], abs=1e-6)
    north_up = read_photo(path, Telemetry(yaw_deg=0))
    assert ground_m(north_up, (300, 0)) == pytest.approx([0, 50], abs=1e-6)


def test_a_gimbal_that_reports_zeros_is_not_believed(path):
    found = read_photo(photo(path, {"GimbalYawDegree": "+0.00", "GimbalPitchDegree": "+0.00"}))
    assert (found.telemetry.yaw_deg, found.telemetry.pitch_deg) == (10, None)
    found = read_photo(photo(path, {"GimbalYawDegree": "+0.00", "FlightYawDegree": "80"}))
    assert (found.telemetry.yaw_deg, found.telemetry.pitch_deg) == (None, -90)


@pytest.mark.parametrize("name", ["GpsLongitude", "GpsLongtitude"])
def test_xmp_fills_in_for_the_position_and_zeros_mean_none(path, name):
    nowhere = {2: (0, 0, 0), 4: (0, 0, 0)}
    found = read_photo(
        photo(path, {"GpsLatitude": "+24.68", name: "120.95"}, gps=nowhere)
    ).telemetry
    assert (found.lat, found.lon) == (24.68, 120.95)
    assert read_photo(photo(path, gps=nowhere)).telemetry.lat is None
    assert read_photo(photo(path, gps={9: "V"})).telemetry.lat is None


@pytest.mark.parametrize(
    ("dji", "datum", "altitude_m", "accuracies_m"),
    [
        ({}, Datum.SEA_LEVEL, None, (None, None)),
        ({}, Datum.ELLIPSOID, None, (None, None)),
        (RTK, Datum.SEA_LEVEL, None, (0.2448, None)),
        (RTK, Datum.ELLIPSOID, 386.5, (0.2448, 0.49)),
        (RTK | {"RtkFlag": "34"}, Datum.ELLIPSOID, None, (1, None)),
        (RTK | {"RtkFlag": "16"}, Datum.ELLIPSOID, None, (None, None)),
    ],
)
def test_djis_absolute_altitude_counts_only_in_a_known_datum(
    path, dji, datum, altitude_m, accuracies_m
):
    found = read_photo(photo(path, dji), dem_datum=datum).telemetry
    assert (found.height_m, found.altitude_m) == (100, altitude_m)
    assert (found.position_accuracy_m, found.height_accuracy_m) == pytest.approx(
        accuracies_m, abs=1e-4
    )


def test_another_cameras_altitude_is_above_the_sea(path):
    photo(path, make="SONY", base={})
    assert read_photo(path, dem_datum=Datum.SEA_LEVEL).telemetry.altitude_m == 386.5
    assert read_photo(path, dem_datum=Datum.ELLIPSOID).telemetry.altitude_m is None


def test_given_values_override_the_photos_and_their_accuracies(path):
    given = Telemetry(lat=1, lon=2, height_m=50)
    frame = read_photo(photo(path, RTK | WARPED), given, 90, Datum.ELLIPSOID)
    assert frame.telemetry == Telemetry(1, 2, 50, yaw_deg=90, pitch_deg=-90, roll_deg=0)
    assert (frame.camera.fx, frame.camera.distortion) == (pytest.approx(300), ())


@pytest.mark.parametrize("taken", [(6000, 4000), (600, 400)])
def test_a_calibration_is_scaled_to_a_resized_photo_and_undistorts(path, taken):
    # The centre is at 296, 202. A ray of 0.5 is bent to 0.5 * (1 - 0.2 * 0.25), or 190 pixels.
    frame = read_photo(photo(path, WARPED, taken=taken))
    assert ground_m(frame, (296 + 190, 202)) == pytest.approx([0, -50], abs=0.01)
    corrected = read_photo(photo(path, WARPED | {"DewarpFlag": "1"}, taken=taken))
    assert ground_m(corrected, (300 + 190, 200)) == pytest.approx([0, -47.5], abs=0.01)


def test_a_wide_photo_is_cut_from_the_whole_sensor(path):
    # The 4:3 sensor's diagonal is 800 of these pixels, and film's is 43.27 mm.
    photo(path, size=(640, 360), taken=(4000, 2250))
    assert read_photo(path).camera.fx == pytest.approx(24 / 43.27 * 800, abs=0.1)


def test_a_zoomed_photos_lens_is_a_guess(path):
    assert not read_photo(photo(path, WARPED, exif={0xA404: 2.0})).calibrated
    assert read_photo(photo(path, WARPED, exif={0xA405: 48})).camera.fx == pytest.approx(800)


def test_a_cropped_photo_is_refused_unless_its_view_is_given(path):
    with pytest.raises(InputError, match="cropped"):
        read_photo(photo(path, WARPED, size=(500, 400), taken=(500, 400)))
    with pytest.raises(InputError, match="cropped"):
        read_photo(photo(path, size=(500, 400)))
    assert read_photo(path, hfov_deg=90).camera.fx == pytest.approx(250)


@pytest.mark.parametrize("pitch", ["-90", "-55"])
@pytest.mark.parametrize(
    ("orientation", "shown"), [(3, (550, 370)), (6, (370, 50)), (8, (30, 550))]
)
def test_the_camera_follows_an_orientation_tag(path, pitch, orientation, shown):
    dji = LENS | {
        "DewarpData": "x;4000,3950,-40,20,-0.2,0.05,0.01,-0.02,0.0", "GimbalPitchDegree": pitch,
    }  # fmt: skip
    upright = ground_m(read_photo(photo(path, dji)), (50, 30))
    frame = read_photo(photo(path, dji, orientation=orientation))
    assert frame.image[shown[1], shown[0], 0] > 250
    assert ground_m(frame, shown) == pytest.approx(upright, abs=0.01)


def test_pixels_that_a_program_has_turned_have_no_heading(path):
    frame = read_photo(photo(path, WARPED, size=(400, 600)))
    assert (frame.telemetry.yaw_deg, frame.telemetry.pitch_deg) == (None, -90)
    assert (frame.camera.fx, frame.camera.cx, frame.camera.distortion[0]) == (400, 200, -0.2)


@pytest.mark.parametrize(
    ("software", "orientation", "yaw_deg"),
    [
        ("Microsoft Windows Photo Viewer 6.1.7600.16385", 1, None),
        ("GIMP 2.10.36", 1, None),
        ("Windows Photo Editor 10.0.10011.16384", 3, 90),  # It has only set the tag.
        ("10.01.27.62", 1, 90),
        ("DJI Ver.1.00", 1, 90),
    ],
)
def test_a_photo_that_an_editor_has_saved_has_no_heading(path, software, orientation, yaw_deg):
    frame = read_photo(photo(path, WARPED, software=software, orientation=orientation))
    assert (frame.telemetry.yaw_deg, frame.telemetry.pitch_deg) == (yaw_deg, -90)
    assert (frame.camera.cx == 300) == (yaw_deg is None)
    assert read_photo(path, Telemetry(yaw_deg=10)).telemetry.yaw_deg == 10


def test_a_log_does_not_give_a_rotated_photo_its_heading_back(tmp_path, path):
    photo(path, software="GIMP 2.10.36")
    (tmp_path / "frames.csv").write_text("SourceFile,GimbalYawDegree,Yaw\na.jpg,90,90\n")
    assert FrameTable(tmp_path / "frames.csv").frame("a.jpg").telemetry.yaw_deg is None


def test_a_photo_taken_upright_and_laid_on_its_side_has_no_heading(path):
    assert read_photo(photo(path, taken=(4000, 6000))).telemetry.yaw_deg is None


SCENE = cv2.resize(np.random.default_rng(0).integers(0, 256, (9, 16, 3), np.uint8), (640, 360))


def with_thumbnail(path, pixels, bars, orientation=1):
    """Saves pixels with SCENE's thumbnail, in an EXIF block of two hand-packed directories."""
    small = np.pad(cv2.resize(SCENE, (160, 120 - 2 * bars)), ((bars, bars), (0, 0), (0, 0)))
    jpeg = cv2.imencode(".jpg", small)[1].tobytes()
    first = struct.pack("<HHHIII", 1, 0x0112, 3, 1, orientation, 26)
    second = struct.pack("<HHHIIHHIII", 2, 513, 4, 1, 56, 514, 4, 1, len(jpeg), 0)
    block = b"Exif\0\0II*\0\x08\0\0\0" + first + second + jpeg
    data = save_photo(path, np.ascontiguousarray(pixels), {}, LEVEL).read_bytes()
    start = data.index(b"Exif\0\0") - 2
    end = start + int.from_bytes(data[start : start + 2], "big")
    path.write_bytes(data[:start] + (len(block) + 2).to_bytes(2, "big") + block + data[end:])
    return path


@pytest.mark.parametrize("bars", [0, 15])
def test_the_thumbnail_shows_pixels_that_were_rotated_or_mirrored(path, bars):
    def yaw_deg(pixels, orientation=1):
        return read_photo(with_thumbnail(path, pixels, bars, orientation)).telemetry.yaw_deg

    assert [yaw_deg(SCENE), yaw_deg(SCENE // 2), yaw_deg(SCENE * 0)] == [90] * 3
    assert [yaw_deg(SCENE, orientation) for orientation in (3, 6, 8)] == [90] * 3
    assert yaw_deg(SCENE[::-1, ::-1]) is None
    with pytest.raises(InputError, match="mirrored"):
        yaw_deg(SCENE[:, ::-1])


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pixels_are_as_a_viewer_shows_them(tmp_path, suffix, orientation):
    ramps = cv2.resize(np.array([[0, 80], [160, 240]], np.uint8), (96, 64))
    picture = Image.fromarray(ramps).convert("RGB")
    picture.getexif()[0x0112] = orientation
    picture.save(tmp_path / f"a{suffix}", exif=picture.getexif())
    shown = np.asarray(ImageOps.exif_transpose(picture))
    assert cv2.absdiff(read_image(tmp_path / f"a{suffix}"), shown).max() < 12


def test_a_mirrored_photo_is_refused(path):
    with pytest.raises(InputError, match="mirrors"):
        read_photo(photo(path, orientation=2))


def test_a_folder_of_photos_stands_for_a_table(tmp_path):
    photo(tmp_path / "A.JPG", exif={0x9003: "2024:05:01 00:00:01", 0x9291: "25"})
    photo(tmp_path / "b.jpg", {"RelativeAltitude": "70"}, exif={0x9003: "2024:04:30 23:59:59"})
    photo(tmp_path / "untimed.jpg")
    (tmp_path / "prompts.csv").write_text("id,file,x,y")
    frames = FrameTable(tmp_path)
    assert frames.timeline() == [(0, "b.jpg"), (2.25, "A.JPG")]
    assert frames.frame("b.jpg").telemetry.height_m == 70
    assert frames.listed("D:/DCIM/a.jpg") == "A.JPG"
    with pytest.raises(InputError, match=r"has no photo 'c\.jpg'"):
        frames.frame("c.jpg")


def test_a_tables_cells_override_its_photos(tmp_path, path):
    photo(path)
    (tmp_path / "frames.csv").write_text("file,height_m,yaw_deg\na.jpg,55,\n")
    found = FrameTable(tmp_path / "frames.csv").frame("a.jpg").telemetry
    assert (found.height_m, found.yaw_deg) == (55, 90)


@pytest.mark.parametrize(
    ("model", "angles", "other_deg"),
    [
        ("FC3582", {}, 10),
        ("FC3582", {"FlightYawDegree": "70"}, None),
        ("FC3582", {"FlightYawDegree": "0"}, None),
        ("FC3582", {"FlightYawDegree": "-90", "GimbalRollDegree": "180"}, None),
        ("FC3582", {"FlightYawDegree": "90", "GimbalRollDegree": "180"}, -90),
        ("L1D-20c", {}, None),
        ("L1D-20c", {"FlightYawDegree": "-80"}, -80),
        ("ZH20T", {"FlightYawDegree": "-80"}, None),
    ],
)
def test_the_heading_is_a_second_yaw_where_the_gimbal_cannot_pan_so_far(
    path, model, angles, other_deg
):
    photo(path, angles, model=model)
    assert read_photo(path).telemetry.other_yaw_deg == other_deg
    assert read_photo(path, Telemetry(yaw_deg=5)).telemetry.other_yaw_deg is None


@pytest.mark.parametrize("altitude", ["+0.00", "1e9", "nan"])
def test_a_useless_absolute_altitude_costs_nothing(path, altitude):
    found = read_photo(photo(path, {"AbsoluteAltitude": altitude})).telemetry
    assert (found.height_m, found.rough_altitude_m) == (100, None)


@pytest.mark.parametrize(
    ("lens", "cause"),
    [
        ({"CalibratedFocalLength": "8.8"}, "field of view"),
        ({"DewarpData": "2020-01-01;4000,4000,3000,2000,0,0,0,0,0"}, "principal point"),
        ({"DewarpData": "2020-01-01;4000,2000,0,0,0,0,0,0,0"}, "focal lengths differ"),
    ],
)
def test_an_implausible_calibration_is_ignored(path, caplog, lens, cause):
    frame = read_photo(photo(path, LENS | lens, exif={0xA405: 0}))
    assert (frame.calibrated, frame.camera.cx, cause in caplog.text) == (False, 300, True)
    by_exif = read_photo(photo(path, LENS | lens)).camera
    assert (by_exif.fx, by_exif.fy, by_exif.cx) == pytest.approx((400, 400, 300))
