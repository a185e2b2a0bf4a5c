"""Frames of a generated town together with the truth about them."""

from dataclasses import dataclass, replace

import numpy as np

from mopt_ros.locate.frame import Frame
from mopt_ros.replay.scoring import Truth
from mopt_ros.sim.town import Flight, Renderer, Rendering, Town, write_map


@dataclass
class Shot:
    town: Town
    rendering: Rendering
    frame: Frame

    def with_telemetry(self, **changes):
        """The frame with other telemetry."""
        return replace(self.frame, telemetry=replace(self.frame.telemetry, **changes))

    def truth_at(self, pixel):
        point_m = self.rendering.points_m(np.array([pixel]))[0]
        return Truth(*self.town.frame.to_geodetic(point_m).tolist())

    def largest(self, kind):
        """The frame box of the largest such object that is wholly in view, and its truth."""
        ids = self.rendering.object_ids
        areas = np.bincount(ids.ravel(), minlength=len(self.town.objects) + 1)
        areas[np.concatenate([ids[[0, -1]].ravel(), ids[:, [0, -1]].ravel()])] = 0
        thing = max(
            (one for one in self.town.objects if one.kind == kind), key=lambda one: areas[one.id]
        )
        outline = self.town.frame.to_geodetic(thing.outline_m)[:, ::-1]
        bounds = (*outline.min(axis=0), *outline.max(axis=0))
        return self.rendering.box_of(thing.id), Truth(
            *self.town.frame.to_geodetic(thing.centre_m), bounds
        )


class FlownTown:
    def __init__(self, seed, map_path):
        self.town, self.map_path = Town.generate(seed), map_path
        self._renderer = Renderer(self.town)
        write_map(self.town, map_path)

    def shot(self, time_s=0, pitch_deg=-90, height_m=90):
        flight = Flight(self.town, height_m=height_m, pitch_deg=pitch_deg)
        rendering = self._renderer.render(flight.camera, flight.pose(time_s))
        return Shot(
            self.town, rendering, Frame(rendering.image, flight.camera, flight.telemetry(time_s))
        )
