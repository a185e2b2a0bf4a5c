"""`mopt airsim-map` against a stand-in that answers as AirSim's RPC server does by its source."""

import json
import socket
import threading
from pathlib import Path

import cv2
import msgpack
import numpy as np
import pyproj
import pytest
import rasterio
import yaml
from scipy.spatial.transform import Rotation

from mopt_ros.cli import main
from mopt_ros.sources.settings import SourceSettings

CONFIG = Path(__file__).parents[1] / "config"
HOME = {"latitude": 47.641468, "longitude": -122.140165, "altitude": 122.0}
# North and east in metres, and the colour, of discs on grey ground.
DISCS = [(60, 20, (255, 0, 0)), (-30, -70, (0, 0, 255)), (0, 96, (0, 255, 0))]
XYZW = ("x_val", "y_val", "z_val", "w_val")


class StandIn:
    """A vehicle that stands askew, away from where it started."""

    def __init__(self):
        self.body = np.array([3.0, -2, 0.5]), Rotation.from_euler("ZYX", [40, 3, -2], degrees=True)
        self.offset, self.fov = (np.array([0, 0, 0.2]), Rotation.from_rotvec([0, -1, 0])), 70.0
        self.drift_m = 0

    def pose(self):
        return self.body[0] + self.body[1].apply(self.offset[0]), self.body[1] * self.offset[1]

    def capture(self):
        self.body[0][0] += self.drift_m
        (position, turn), focal = self.pose(), 160 / np.tan(np.radians(self.fov) / 2)
        right, down = np.meshgrid(np.arange(320) - 159.5, np.arange(180) - 89.5)
        rays = np.stack([np.full_like(right, focal), right, down], -1) @ turn.as_matrix().T
        ground = position[:2] - rays[..., :2] * position[2] / rays[..., 2:]
        image = np.full((180, 320, 3), 128, np.uint8)
        for north, east, colour in DISCS:
            image[np.linalg.norm(ground - (north, east), axis=-1) < 3] = colour
        return cv2.imencode(".png", image[..., ::-1])[1].tobytes()

    def answer(self, method, values):
        position, turn = self.pose()
        position = dict(zip(XYZW, position.tolist(), strict=False))
        orientation = dict(zip(XYZW, turn.as_quat().tolist(), strict=True))
        match method, values:
            case "getHomeGeoPoint", ["drone"]:
                return HOME
            case "simGetCameraInfo", ["camera", "drone", False]:
                return {"pose": {"position": position, "orientation": orientation}, "fov": self.fov}
            case "simSetCameraFov", ["camera", float(fov), "drone", False]:
                self.fov = fov
            case "simSetCameraPose", ["camera", pose, "drone", False]:
                turn = Rotation.from_quat([pose["orientation"][name] for name in XYZW])
                shift = np.array([pose["position"][name] for name in XYZW[:3]])
                self.offset = shift, turn
            case "simGetImages", [[{"camera_name": "camera", "compress": True}], "drone", False]:
                pose = {"camera_position": position, "camera_orientation": orientation}
                return [{"image_data_uint8": self.capture(), "message": "", **pose}]
            case _:
                raise LookupError("rpclib: function threw an exception")
        return None

    def serve(self, server):
        with server.accept()[0] as client:
            for _, number, method, values in msgpack.Unpacker(client.makefile("rb", 0)):
                try:
                    reply = None, self.answer(method, values)
                except LookupError as error:
                    reply = str(error), None
                client.sendall(msgpack.packb([1, number, *reply]))


def photograph(world, path, *flags):
    with socket.create_server(("127.0.0.1", 0)) as server:
        thread = threading.Thread(target=world.serve, args=[server], daemon=True)
        thread.start()
        port = str(server.getsockname()[1])
        size = ("--size", "220", "--resolution", "0.5")
        status = main(["airsim-map", "-o", str(path), "--port", port, *size, *flags])
        thread.join()
    return status


def test_things_lie_where_airsims_gps_puts_them_and_the_camera_is_put_back(tmp_path):
    world = StandIn()
    position, turn = world.pose()
    assert photograph(world, tmp_path / "map.tif") == 0
    with rasterio.open(tmp_path / "map.tif") as raster:
        image = raster.read().transpose(1, 2, 0).astype(int)
        to_degrees = pyproj.Transformer.from_crs(raster.crs, "EPSG:4326", always_xy=True)
        for north, east, colour in DISCS:
            row, column = np.argwhere(abs(image - colour).max(axis=-1) < 60).mean(axis=0)
            lon, lat = to_degrees.transform(*raster.xy(row, column))
            # A degree at this latitude, on WGS 84.
            found = (lat - HOME["latitude"]) * 111_183, (lon - HOME["longitude"]) * 75_142
            assert found == pytest.approx((north, east), abs=0.2)
    assert image.any(axis=-1).all()
    assert (world.fov, *world.pose()[0]) == pytest.approx((70, *position))
    assert (world.pose()[1] * turn.inv()).magnitude() < 1e-6


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--vehicle", "Drone1"], "vehicle 'Drone1'"),
        (["--resolution", "0"], "above 0"),
        (["--size", "1e6"], "pixels wide"),
        ([], "did not go where it was sent"),
    ],
)
def test_a_failure_is_one_line_and_leaves_no_map(tmp_path, capsys, flags, complaint):
    world = StandIn()
    world.drift_m = 40
    assert photograph(world, tmp_path / "map.tif", *flags) == 2
    assert complaint in capsys.readouterr().err.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def parameters(name):
    return yaml.safe_load((CONFIG / f"{name}.yaml").read_text())["/**"]["ros__parameters"]


@pytest.mark.parametrize("source", ["mavros", "px4", "airsim"])
def test_the_parameter_files_are_valid(source):
    assert SourceSettings(**parameters(source)).source == source


def test_the_parameters_fit_airsims_settings():
    settings = SourceSettings(**parameters("airsim"))
    vehicles = json.loads((CONFIG / "airsim/settings.json").read_text())["Vehicles"]
    camera = vehicles[settings.vehicle]["Cameras"][settings.camera]
    assert settings.mount_deg() == (camera["Yaw"], camera["Pitch"], camera["Roll"])
