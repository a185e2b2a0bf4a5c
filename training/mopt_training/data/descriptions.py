"""Generates what an operator might type for an object: kind, colour, size, place and relations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from mopt_ros.core.arrays import Array
from mopt_training.data import vocabulary as words
from mopt_training.data.corpus import pick

_COLOUR_NAMES = list(words.COLOURS)
_COLOUR_LAB = cv2.cvtColor(
    np.array([list(words.COLOURS.values())], np.float32) / 255, cv2.COLOR_RGB2Lab
)[0]
_COLOUR_BIAS = np.array([2.0 * (name in words.BASIC_COLOURS) for name in _COLOUR_NAMES])
_BACKGROUND = {"tree": 0.15, "bush": 0.03, "lawn": 0.3, "field": 0.3, "shed": 0.5}


@dataclass(frozen=True, eq=False)
class Sight:
    """An object in a frame: its box from 0 to 1, and its colour in Lab."""

    kind: str
    box: Array
    colour_lab: Array

    @property
    def centre(self) -> Array:
        """From 0 to 1."""
        centre: Array = (self.box[:2] + self.box[2:]) / 2
        return centre

    @property
    def area(self) -> float:
        """As a share of the frame."""
        return float(np.prod(self.box[2:] - self.box[:2]))

    @property
    def family(self) -> str:
        """Its kind, with all buildings as one."""
        return "building" if self.kind in words.ROOFED else self.kind


def colour_name(rng: Generator, colour_lab: Array) -> str:
    """One of the names that people would give a colour, the plain ones more often."""
    gaps = (((_COLOUR_LAB - colour_lab) * (0.65, 1, 1)) ** 2).sum(axis=1)
    return _COLOUR_NAMES[np.argmax(_COLOUR_BIAS - gaps / 90 + rng.gumbel(size=len(gaps)))]


class Describer:
    """Speaks about one frame. `fillers` are words that say nothing that can be checked."""

    def __init__(
        self, rng: Generator, sights: Sequence[Sight], aspect: float, fillers: Sequence[str]
    ) -> None:
        self._rng, self._sights, self._fillers = rng, sights, fillers
        self._scale = np.array([aspect, 1])
        families = [sight.family for sight in sights]
        # People name what stands out: large things, rare things, and things wholly in view.
        self._salience = np.array([
            sight.area**0.5 * families.count(sight.family) ** -0.35 * _BACKGROUND.get(sight.kind, 1)
            * (0.3 if min(*sight.box[:2], *(1 - sight.box[2:])) < 0.005 else 1)
            for sight in sights
        ])  # fmt: skip

    def describe(self) -> tuple[str, Sight]:
        """Words for one of the objects, and that object."""
        rng = self._rng
        target = self._sights[
            rng.choice(len(self._sights), p=self._salience / self._salience.sum())
        ]
        parts = [pick(rng, words.OPENINGS) + self._named(target, detail=1.0)]
        if rng.random() < 0.4:
            parts.append(self._place(target))
        if rng.random() < 0.35:
            parts.insert(rng.integers(1, len(parts) + 1), self._relation(target))
        if rng.random() < 0.12:
            link = pick(
                rng, ("with the", "with", "with the", "in the", "next to the", "beside the")
            )
            parts.insert(1, f"{link} {pick(rng, self._fillers)} {pick(rng, self._fillers)}")
        return " ".join(filter(None, parts)), target

    def describe_absent(self, complete: bool) -> str:
        """Words for something not in view. Only a `complete` list can rule out a usual kind."""
        rng = self._rng
        said = {noun for sight in self._sights for noun in words.NOUNS[sight.kind]}
        absent = [nouns[0] for nouns in words.NOUNS.values() if complete and said.isdisjoint(nouns)]
        noun = pick(rng, absent if absent and rng.random() < 0.4 else words.NEVER_IN_VIEW)
        colour = f"{pick(rng, _COLOUR_NAMES)} " if rng.random() < 0.4 else ""
        place = self._place(pick(rng, self._sights)) if rng.random() < 0.3 else ""
        return f"{pick(rng, words.OPENINGS)}{colour}{noun} {place}".strip()

    def _named(self, sight: Sight, detail: float) -> str:
        rng = self._rng
        parts = [self._size(sight) if rng.random() < 0.4 * detail else ""]
        parts.append(pick(rng, self._fillers) if rng.random() < 0.18 else "")
        noun = pick(rng, words.NOUNS[sight.kind])
        if rng.random() < 0.55 * detail:
            colour = colour_name(rng, sight.colour_lab)
            forms = ["{colour} {noun}"] * 3
            if sight.kind in words.ROOFED and "roof" not in noun:
                forms += ["{colour}-roofed {noun}"] * 2 + [
                    "{noun} with the {colour} roof",
                    "{noun} with a {colour} roof",
                ]
            noun = pick(rng, forms).format(colour=colour, noun=noun)
        return " ".join(filter(None, [*parts, noun]))

    def _size(self, sight: Sight) -> str:
        rng = self._rng
        peers = [other for other in self._sights if other.family == sight.family]
        measures = np.array([[*other.centre, other.area] for other in peers])
        extremes = [
            word for word, (axis, sign) in words.SUPERLATIVES.items()
            if peers[np.argmax(sign * measures[:, ("x", "y", "area").index(axis)])] is sight
        ]  # fmt: skip
        if len(peers) > 1 and extremes and rng.random() < 0.5:
            return pick(rng, extremes)
        stretch = abs(np.log(np.divide(*((sight.box[2:] - sight.box[:2]) * self._scale))))
        smaller = (measures[:, 2] < sight.area).mean()
        options = [*words.LARGE] * bool(smaller > 0.75) + [*words.SMALL] * bool(smaller < 0.45)
        options += [*words.LONG] * bool(stretch > 0.7) + [*words.COMPACT] * bool(stretch < 0.12)
        if rng.random() < 0.15:
            options = [word for word in self._regions(sight) if word]
        return pick(rng, options) if options else ""

    def _regions(self, sight: Sight) -> tuple[str, str]:
        x, y = sight.centre + self._rng.normal(0, 0.035, 2)
        top, bottom = pick(self._rng, (("top", "bottom"), ("top", "bottom"), ("upper", "lower")))
        return (
            top if y < 0.33 else bottom if y > 0.67 else "",
            "left" if x < 0.35 else "right" if x > 0.65 else "",
        )

    def _place(self, sight: Sight) -> str:
        rng = self._rng
        row, column = self._regions(sight)
        if row and column and rng.random() < 0.7:
            place = f"{pick(rng, ('at', 'in', 'on'))} the {row} {column}" + pick(
                rng, ("", "", " corner")
            )
        elif column and (not row or rng.random() < 0.5):
            far = "far " * bool(abs(sight.centre[0] - 0.5) > 0.38 and rng.random() < 0.5)
            place = f"{pick(rng, ('on', 'on', 'at', 'to'))} the {far}{column}" + pick(
                rng, ("", "", " side")
            )
        elif row:
            edge, depth = (
                ("top", "background") if sight.centre[1] < 0.5 else ("bottom", "foreground")
            )
            link = pick(rng, ("at", "at", "at", "near", "towards", "closest to"))
            place = f"{link} the {edge}" if rng.random() < 0.85 else f"in the {depth}"
        else:
            link = pick(rng, ("in", "in", "at", "near"))
            place = f"{link} the {pick(rng, ('centre', 'center', 'middle'))}"
        return place + pick(rng, words.PICTURE)

    def _relation(self, sight: Sight) -> str:
        rng = self._rng
        boxes = np.array([other.box for other in self._sights])
        apart = (
            np.maximum(boxes[:, :2] - sight.box[2:], sight.box[:2] - boxes[:, 2:]).clip(0)
            * self._scale
        )
        weights = self._salience * np.exp(-np.linalg.norm(apart, axis=1) / 0.035)
        weights *= [
            (other is not sight) * (0.25 if other.family == sight.family else 1)
            for other in self._sights
        ]
        if weights.sum() < 1e-3:
            return ""
        anchor, second = (
            self._sights[index] for index in rng.choice(len(boxes), 2, p=weights / weights.sum())
        )
        offset = (sight.centre - anchor.centre) * self._scale
        named = self._named(anchor, 0.7)
        if offset @ ((sight.centre - second.centre) * self._scale) < 0 and rng.random() < 0.4:
            return f"between the {named} and the {self._named(second, 0.7)}"
        if rng.random() < 0.5:
            return f"{pick(rng, words.NEAR + words.NEAREST)} the {named}"
        axis = int(np.argmax(np.abs(offset)))
        side = (("left", "right"), ("top", "bottom"))[axis][int(offset[axis] > 0)]
        return f"{pick(rng, words.SIDES[side])} the {named}"
