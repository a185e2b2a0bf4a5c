"""Which object in a frame the operator's words mean."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from tokenizers import Tokenizer

from mopt_ros.core.arrays import Array, Box, Image
from mopt_ros.engines import Engines
from mopt_ros.geometry.boxes import box_overlaps
from mopt_ros.grounding.clauses import MAX_CLAUSES, clause_rows
from mopt_ros.grounding.proposals import Proposals, detector_input

_MAX_CANDIDATES, _MIN_SCORE = 5, 0.03
# 8% of training texts name nothing in view, so this refuses when the evidence for that is 3.5 to 1.
_SOMETHING = 0.77
# Boxes that overlap this much are one object, proposed twice.
_SAME_OBJECT = 0.35


@dataclass(frozen=True, eq=False)
class EncodedText:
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


class TextGrounder:
    """An open-vocabulary detector proposes, once for each frame, and MoPT's text token chooses."""

    def __init__(self, engines: Engines) -> None:
        self._engines = engines
        self.read = lru_cache(maxsize=256)(self._read)

    def propose(self, image: Image) -> Proposals:
        """Runs the detector. One run serves all words on that picture."""
        square = detector_input(image)
        out = self._engines.run("detector", image=square[None])
        aspect = image.shape[1] / image.shape[0]
        return Proposals.of(square, aspect, out["boxes"][0], out["looks"][0], out["kinds"][0])

    def rank(self, proposals: Proposals, reading: EncodedText) -> list[tuple[Box, float]]:
        """Boxes from 0 to 1 with their probabilities, likeliest first; none when nothing fits."""
        inputs = proposals.ranker_inputs(reading.meanings) | word_inputs(
            reading.ids, reading.vectors
        )
        out = self._engines.run("ranker", **{name: values[None] for name, values in inputs.items()})
        something = 1 / (1 + np.exp(out["nothing"].item()))
        if something < _SOMETHING:
            return []
        boxes, chances = inputs["boxes"], np.exp(out["scores"][0]) * something
        overlaps = box_overlaps(boxes, boxes)
        found: list[tuple[Box, float]] = []
        while len(found) < _MAX_CANDIDATES:
            best = int(np.argmax((overlaps @ chances) * (chances > 0)))
            same = overlaps[best] > _SAME_OBJECT
            if found and chances[same].sum() < _MIN_SCORE:
                break
            x0, y0, x1, y1 = (np.average(boxes, 0, chances * overlaps[best] ** 4 * same)).tolist()
            found.append(((x0, y0, x1, y1), float(chances[same].sum())))
            chances = chances * ~same
        return sorted(found, key=lambda candidate: -candidate[1])

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer.from_file(str(self._engines.bundle.file("tokenizer.json")))

    def _read(self, text: str) -> EncodedText:
        rows = clause_rows(text, self._tokenizer)
        outputs = [self._engines.run("text", ids=ids) for ids in rows]
        vectors = np.stack([out["vectors"][0] for out in outputs])
        return EncodedText(rows[:, 0], vectors, np.stack([out["meanings"][1:] for out in outputs]))
