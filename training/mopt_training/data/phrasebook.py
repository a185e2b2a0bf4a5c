"""The frozen text encoder's meanings for all the phrases of a run, computed once."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import torch
from tqdm import tqdm

from mopt_ros.core.arrays import Array
from mopt_ros.grounding.clauses import clause_rows
from mopt_training.data import vocabulary
from mopt_training.networks.encoders import TextEncoder, clip_tokenizer, owl_vit
from mopt_training.processes import device, mixed_precision

_BATCH = 256


class Phrasebook:
    """Looks up rows of token ids after `learn` has seen them."""

    def __init__(self) -> None:
        self.tokenizer = clip_tokenizer()
        self._encoder = TextEncoder(owl_vit()).to(device())
        self.word_vectors: Array = (
            self._encoder.model.embeddings.token_embedding.weight.cpu().numpy()
        )
        self._meanings: dict[bytes, Array] = {}
        tokens = [self.tokenizer.id_to_token(number) or "" for number in range(1500, 22_000)]
        meaningful = {
            *vocabulary.COLOURS,
            *vocabulary.LARGE,
            *vocabulary.SMALL,
            *vocabulary.SUPERLATIVES,
        }
        common = [token[:-4] for token in tokens if token.endswith("</w>") and token[:-4].isalpha()]
        self.fillers = [word for word in common if len(word) > 3 and word not in meaningful]
        """Ordinary words, which teach a network that words it does not know change nothing."""

    @torch.no_grad()
    def learn(self, rows: Iterable[Array]) -> None:
        """Encodes the phrase and the last word in each (clauses, 3, tokens) array."""
        unique = np.unique(
            np.concatenate([one[:, 1:].reshape(-1, one.shape[-1]) for one in rows]), axis=0
        )
        unique = unique[np.argsort(unique.argmax(axis=1), kind="stable")]
        for start in tqdm(range(0, len(unique), _BATCH), "encoding phrases"):
            batch = unique[start : start + _BATCH]
            ids = torch.from_numpy(batch[:, : batch.argmax(axis=1).max() + 1]).to(device())
            with mixed_precision():
                meanings = self._encoder(ids)[0].cpu().numpy()
            self._meanings.update(zip((row.tobytes() for row in batch), meanings, strict=True))

    def meanings(self, rows: Array) -> Array:
        """(..., tokens) ids to (..., width) unit vectors."""
        flat = [self._meanings[row.tobytes()] for row in rows.reshape(-1, rows.shape[-1])]
        return np.reshape(flat, (*rows.shape[:-1], -1))


def subject_meanings(texts: Iterable[str]) -> dict[str, Array]:
    """For each text that is not empty, the meaning of the phrase that names its object."""
    book = Phrasebook()
    rows = {text: clause_rows(text, book.tokenizer)[:1] for text in texts if text}
    book.learn(rows.values())
    return {text: book.meanings(row[0, 1]) for text, row in rows.items()}
