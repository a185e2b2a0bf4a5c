"""All the ground that a run learns from, split into training and held-out places."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TypeVar

from numpy.random import Generator
from tqdm import trange

from mopt_ros.core.arrays import Image
from mopt_training.cache import cached
from mopt_training.config import Config
from mopt_training.data.imagery import Place, read_places
from mopt_training.data.labels import Label, label_places
from mopt_training.data.raised import raised_scene
from mopt_training.data.scene import Scene
from mopt_training.data.towns import FIRST_SEED, town_scenes
from mopt_training.networks.pretrained import OWL_VIT, SAM, download
from mopt_training.processes import first_rank_first

HELD_OUT_TOWNS = 2
T = TypeVar("T")


def pick(rng: Generator, items: Sequence[T]) -> T:
    """One item at random."""
    return items[int(rng.integers(len(items)))]


class Corpus:
    """The training set: real places with model-made labels, and scenes of generated towns.

    Where a kind of data is lacking (second dates, labels, held-out places), generated towns or the
    other real places take its share; training places never stand in for held-out ones.
    """

    def __init__(
        self,
        places: Sequence[Place],
        labels: Mapping[str, list[Label]],
        towns: Sequence[list[Scene]],
    ) -> None:
        self.labels = labels
        sides = (False, True)
        self._places = {side: [one for one in places if one.held_out == side] for side in sides}
        self._dated = {
            side: [one for one in self._places[side] if len(one.dates) > 1] for side in sides
        }
        self.labelled = {
            side: [one for one in self._places[side] if labels.get(one.name)] for side in sides
        }
        """By whether they are held out."""
        self._towns = {True: towns[:HELD_OUT_TOWNS], False: towns[HELD_OUT_TOWNS:]}
        plainest = sorted(self._places[False] or places, key=lambda place: place.busyness)
        self._plain = plainest[: 1 + len(plainest) // 6]

    @classmethod
    def load(cls, config: Config) -> Corpus:
        """Reads, labels and generates whatever the run's folder does not have yet."""
        path = config.run_dir / "labels.jsonl"
        if config.labelled_tiles and not path.exists():
            download(OWL_VIT, SAM)  # Before the pictures, which take minutes to read.
        places = read_places(config.imagery)
        with first_rank_first():
            labels = label_places(places, config.labelled_tiles, path)
        count = config.views_per_town
        towns = [
            cached(config.run_dir, "town", (seed, count), partial(town_scenes, seed, count))
            for seed in trange(FIRST_SEED, FIRST_SEED + HELD_OUT_TOWNS + config.towns, desc="towns")
        ]
        return cls(places, labels, towns)

    def any_scene(self, rng: Generator, held_out: bool) -> Scene:
        """Mostly real places on two dates, which alone show how the ground really changes."""
        share = rng.random()
        places = (self._dated[held_out] if share < 0.62 else []) or self._places[held_out]
        return self._real(rng, places) if places and share < 0.86 else self._town(rng, held_out)

    def object_scene(self, rng: Generator, held_out: bool) -> Scene:
        """A scene with outlined objects."""
        places = self.labelled[held_out]
        return (
            self._real(rng, places) if places and rng.random() < 0.62 else self._town(rng, held_out)
        )

    def plain_tile(self, rng: Generator) -> Image:
        """Field, forest, sand or water."""
        return pick(rng, self._plain).dates[0]

    def _real(self, rng: Generator, places: Sequence[Place]) -> Scene:
        place = pick(rng, places)
        return raised_scene(rng, place, self.labels.get(place.name, []))

    def _town(self, rng: Generator, held_out: bool) -> Scene:
        return pick(rng, pick(rng, self._towns[held_out]))
