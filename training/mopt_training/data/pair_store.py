"""Pairs of crops and their frozen features, cached on disk and mapped into memory."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from mopt_ros.core.arrays import Array
from mopt_ros.grounding.mopt import CROP_PX
from mopt_training.cache import cached_rows, fingerprint
from mopt_training.config import Config
from mopt_training.data.corpus import Corpus
from mopt_training.data.pairs import make_pair
from mopt_training.networks.descriptor import Descriptor
from mopt_training.networks.encoders import DinoTokens
from mopt_training.networks.features import DINO_BLOCKS, ShiftVotes
from mopt_training.processes import device, mixed_precision

_VOTE_FLOOR, _VOTE_STEP = -1.25, 7 / 255


@dataclass(frozen=True, eq=False)
class PairStore:
    """Records of `pairs.PAIR` with DINOv2's tokens. The first `held_out` are of held-out places."""

    config: Config
    key: object
    pairs: Array
    tokens: Array
    held_out: int

    @classmethod
    def load(cls, config: Config, corpus: Corpus) -> PairStore:
        """Makes whatever the run's folder does not have yet."""
        held_out = max(4, config.object_pairs // 25)
        count = held_out + config.object_pairs
        key = (config.seed, count, config.towns, config.views_per_town, sorted(corpus.labels))

        def pair(index: int) -> Array:
            return make_pair(np.random.default_rng([config.seed, index]), corpus, index < held_out)

        pairs = cached_rows(config.run_dir, "pairs", key, count, pair)
        dino = _frozen(DinoTokens(CROP_PX, DINO_BLOCKS), pairs)
        tokens = cached_rows(
            config.run_dir, "tokens", key, count, lambda index: dino(index).half().numpy()
        )
        return cls(config, key, pairs, tokens, held_out)

    def index(self, rng: np.random.Generator, held_out: bool) -> int:
        """A pair at random."""
        return int(
            rng.integers(self.held_out)
            if held_out
            else rng.integers(self.held_out, len(self.pairs))
        )

    def votes(self, descriptor: Descriptor) -> Callable[[int], Array]:
        """Looks up a pair's votes by this descriptor. They are kept as bytes."""
        vote = _frozen(ShiftVotes(descriptor), self.pairs)
        rows = cached_rows(
            self.config.run_dir, "votes", (self.key, fingerprint(descriptor)), len(self.pairs),
            lambda index: ((vote(index) - _VOTE_FLOOR) / _VOTE_STEP).round().byte().numpy(),
        )  # fmt: skip
        return lambda index: rows[index] * np.float32(_VOTE_STEP) + np.float32(_VOTE_FLOOR)


def _frozen(network: nn.Module, pairs: Array) -> Callable[[int], Tensor]:
    network = network.to(device()).eval()

    def run(index: int) -> Tensor:
        with torch.no_grad(), mixed_precision():
            result: Tensor = network(torch.tensor(pairs["images"][index], device=device()))
        return result.cpu()

    return run
