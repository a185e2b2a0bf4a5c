"""Ground truth from Gazebo: where the town's objects are, in the image and on the Earth.

Each target has a labelled skin that only a segmentation camera sees, and a GNSS receiver at its
true place. So neither the prompts' pixels nor the truth pass through our own geometry.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.core.atomic import replacing
from mopt_ros.sim.gazebo.drone import Drone
from mopt_ros.sim.gazebo.server import Message, running
from mopt_ros.sim.gazebo.surfaces import write_faces
from mopt_ros.sim.gazebo.world import SDF_FILE, Extras, World
from mopt_ros.sim.town import Town, TownObject
from mopt_ros.sim.town.mesh import Visibility
from mopt_ros.sim.town.shapes import lifted

LABELS_TOPIC = "/drone/survey/image/labels_map"

_LABELS = 255
_SPOTS, _SPOT_REACH_M, _SPOT_RADIUS_M = 60, 140.0, 0.4
_SKIN_M = 0.03
_SCENERY = ("tree", "bush")


@dataclass(frozen=True, eq=False)
class SurveyedObject:
    """A target: a whole object, or a spot on its top. `place_m` is its true position."""

    town_object: TownObject
    spot: bool
    faces_m: Array
    place_m: Array


def choose_targets(town: Town) -> list[SurveyedObject]:
    """Chooses as many targets as Gazebo has labels; `targets[i]` has the label i + 1.

    Objects that share a kind and colour are all taken or all left, so that the labels in a picture
    tell whether those words name only one.
    """
    mesh = town.mesh.without(Visibility.ON_MAP)
    faces = {
        town_object: mesh.corners_m[mesh.object_id == town_object.id]
        if town_object.height_m
        else _fan(town_object)
        for town_object in town.objects
        if town_object.kind not in _SCENERY
    }
    objects = [town_object for town_object in faces if len(faces[town_object])]
    near = [
        town_object
        for town_object in objects
        if np.linalg.norm(town_object.centre_m) < _SPOT_REACH_M
    ]
    order = np.random.default_rng(town.seed).permutation(len(near))[:_SPOTS]
    targets = [_spot(near[index], faces[near[index]]) for index in order]
    alike = Counter(
        (town_object.kind, town_object.colour)
        for town_object in objects
        if town_object.kind != "person"
    )
    for name, count in sorted(alike.items(), key=lambda item: (item[0][0] == "car", item[1])):
        if len(targets) + count <= _LABELS:
            targets += [
                SurveyedObject(
                    town_object,
                    False,
                    _raised(faces[town_object]),
                    np.append(town_object.centre_m, 0),
                )
                for town_object in objects
                if (town_object.kind, town_object.colour) == name
            ]
    return targets


def write_skins(folder: Path, targets: Sequence[SurveyedObject], drone: Drone) -> Extras:
    """Writes the skins, and gives the SDF that adds them and their camera to a world."""
    skins = "".join(
        f"""
        <visual name="skin_{label}">
          {write_faces(folder / f"skin_{label}.obj", target.faces_m)}
          <visibility_flags>2</visibility_flags>
          <plugin filename="gz-sim-label-system" name="gz::sim::systems::Label">
            <label>{label}</label>
          </plugin>
        </visual>"""
        for label, target in enumerate(targets, 1)
    )
    semantic = "<segmentation_type>semantic</segmentation_type>"
    return Extras(_model(skins), drone.camera_sdf("survey", "segmentation", semantic))


def measure_places(
    world: World, targets: Sequence[SurveyedObject], folder: Path, gazebo: Path | None
) -> dict[int, tuple[float, float]]:
    """Each label's latitude and longitude, by a GNSS receiver at its target's place.

    The receivers stand in a world of their own, in `folder`. So many overrun Gazebo's discovery,
    which then drops messages that the flight's listeners need.
    """
    receivers = "".join(
        f"""
        <sensor name="{label}" type="navsat">
          <pose>{" ".join(map(str, target.place_m.tolist()))} 0 0 0</pose>
          <topic>/survey</topic>
          <update_rate>0.2</update_rate>
        </sensor>"""
        for label, target in enumerate(targets, 1)
    )
    with replacing(folder / SDF_FILE) as partial:
        partial.write_text(world.sdf(_model(receivers), ["navsat"]))
    places = {}

    def on_fix(fix: Message) -> None:
        places[int(fix["frameId"].rpartition("::")[2])] = fix["latitudeDeg"], fix["longitudeDeg"]

    with running(folder, gazebo, paused=False) as server:
        server.listen("/survey", on_fix)
        server.wait("the survey", lambda: len(places) == len(targets))
    return places


def _model(parts: str) -> str:
    return f"""
    <model name="survey">
      <static>true</static>
      <link name="targets">{parts}
      </link>
    </model>"""


def _fan(town_object: TownObject) -> Array:
    """A flat object's ground, as triangles about its middle."""
    ring = lifted(town_object.outline_m, 0)
    after, middle = np.roll(ring, -1, axis=0), np.broadcast_to(ring.mean(axis=0), ring.shape)
    fan = np.stack([middle, ring, after, after], axis=1)
    return fan if _areas(fan)[:, 2].sum() > 0 else fan[:, [0, 2, 1, 1]]


def _spot(town_object: TownObject, faces_m: Array) -> SurveyedObject:
    """The middle of the highest of the object's larger faces that look up."""
    upward_m2 = _areas(faces_m)[:, 2]
    large = faces_m[upward_m2 > 0.3 * upward_m2.max()]
    face_m = large[large[..., 2].mean(axis=1).argmax()]
    offsets_m = face_m - np.unique(face_m, axis=0).mean(axis=0)
    place_m = face_m[0] - offsets_m[0]
    offsets_m *= min(1, _SPOT_RADIUS_M / np.linalg.norm(offsets_m, axis=1).max())
    # Twice, to lie on the object's own skin.
    return SurveyedObject(town_object, True, _raised(_raised((place_m + offsets_m)[None])), place_m)


def _areas(faces_m: Array) -> Array:
    """Each face's outward normal, as long as its area."""
    areas: Array = np.cross(faces_m[:, 2] - faces_m[:, 0], faces_m[:, 3] - faces_m[:, 1]) / 2
    return areas


def _raised(faces_m: Array) -> Array:
    areas = _areas(faces_m)
    normals = areas / np.maximum(np.linalg.norm(areas, axis=1, keepdims=True), 1e-12)
    raised: Array = faces_m + _SKIN_M * normals[:, None]
    return raised
