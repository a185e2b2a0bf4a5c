"""Which object in a frame the operator's words mean."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from tokenizers import Tokenizer

from mopt_ros.arrays import Array
from mopt_ros.engines import Engines
from mopt_ros.locate.clauses import MAX_CLAUSES, clause_rows
from mopt_ros.locate.fix import Candidate
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.proposals import Proposals, box_overlaps, detector_input

_MAX_CANDIDATES, _MIN_SCORE = 5, 0.03
# 8% of training texts name nothing in view, so this refuses when the evidence for that is 3.5 to 1.
_SOMETHING = 0.77
# Boxes that overlap this much are one object, proposed twice.
_SAME_OBJECT = 0.35


@dataclass(frozen=True, eq=False)
class Reading:
    """Encoded words: each clause's token ids and word vectors, and its two meanings."""

    ids: Array
    vectors: Array
    meanings: Array

    @property
    def subject(self) -> Array:
        """The meaning of the phrase that names the object itself."""
        subject: Array = self.meanings[0, 0]
        return subject


def word_inputs(ids: Array, vectors: Array) -> dict[str, Array]:
    """The ranker's inputs for (clauses, tokens) ids and their vectors."""
    spoken = np.zeros((MAX_CLAUSES, ids.shape[1]), np.float32)
    spoken[: len(ids)] = np.arange(ids.shape[1]) <= ids.argmax(axis=1)[:, None]
    words = np.zeros((MAX_CLAUSES, *vectors.shape[1:]), np.float32)
    words[: len(ids)] = vectors
    return {"words": words, "spoken": spoken}


class WordFinder:
    """An open-vocabulary detector proposes, once for each frame, and MoPT's text token chooses."""

    def __init__(self, engines: Engines) -> None:
        self._engines = engines
        self.read = lru_cache(maxsize=256)(self._read)
        self._proposals = lru_cache(maxsize=2)(self._propose)

    def candidates(self, frame: Frame, reading: Reading) -> tuple[Candidate, ...]:
        """The objects that may be meant, likeliest first; none when nothing in view fits."""
        inputs = self._proposals(frame).ranker_inputs(reading.meanings) | word_inputs(
            reading.ids, reading.vectors
        )
        out = self._engines.run("ranker", **{name: values[None] for name, values in inputs.items()})
        something = 1 / (1 + np.exp(out["nothing"].item()))
        if something < _SOMETHING:
            return ()
        boxes, chances = inputs["boxes"], np.exp(out["scores"][0]) * something
        overlaps = box_overlaps(boxes, boxes)
        size = (frame.camera.width, frame.camera.height) * 2
        found: list[Candidate] = []
        while len(found) < _MAX_CANDIDATES:
            best = int(np.argmax((overlaps @ chances) * (chances > 0)))
            same = overlaps[best] > _SAME_OBJECT
            if found and chances[same].sum() < _MIN_SCORE:
                break
            x0, y0, x1, y1 = (
                np.average(boxes, 0, chances * overlaps[best] ** 4 * same) * size
            ).tolist()
            found.append(Candidate((x0, y0, x1, y1), float(chances[same].sum())))
            chances = chances * ~same
        return tuple(sorted(found, key=lambda candidate: -candidate.score))

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer.from_file(str(self._engines.bundle.file("tokenizer.json")))

    def _read(self, text: str) -> Reading:
        rows = clause_rows(text, self._tokenizer)
        outputs = [self._engines.run("text", ids=ids) for ids in rows]
        vectors = np.stack([out["vectors"][0] for out in outputs])
        return Reading(rows[:, 0], vectors, np.stack([out["meanings"][1:] for out in outputs]))

    def _propose(self, frame: Frame) -> Proposals:
        square = detector_input(frame.image)
        out = self._engines.run("detector", image=square[None])
        aspect = frame.camera.width / frame.camera.height
        return Proposals.of(square, aspect, out["boxes"][0], out["looks"][0], out["kinds"][0])
