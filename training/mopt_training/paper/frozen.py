"""The two frozen encoders, for training and prediction alike."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np
import torch
from tokenizers import Tokenizer

from mopt_ros.core.arrays import Array, Image
from mopt_ros.grounding.clauses import ROW_TOKENS
from mopt_training.networks.encoders import (
    CLIP_WIDTH,
    DinoTokens,
    TextEncoder,
    clip_tokenizer,
    owl_vit,
)
from mopt_training.paper.config import Architecture
from mopt_training.processes import device, mixed_precision


class FrozenEncoders:
    """DINOv2 and CLIP's text side. Each is loaded when it is first needed."""

    def __init__(self, architecture: Architecture) -> None:
        self.architecture = architecture

    @torch.no_grad()
    def patches(self, images: Sequence[Image]) -> Array:
        """RGB pictures of any size, squeezed to squares, as (n, patches, DINO_WIDTH) float16."""
        size = self.architecture.image_px
        squares = [
            cv2.resize(
                image,
                (size, size),
                interpolation=cv2.INTER_AREA if min(image.shape[:2]) > size else cv2.INTER_LINEAR,
            )
            for image in images
        ]
        dino = self._dino
        with mixed_precision():
            tokens: Array = (
                dino(torch.tensor(np.stack(squares), device=device())).half().cpu().numpy()
            )
        return tokens

    @torch.no_grad()
    def meanings(self, texts: Sequence[str]) -> Array:
        """(n, CLIP_WIDTH) unit vectors.

        A text that is too long for the encoder is read in equal parts, whose meanings are averaged.
        """
        tokenizer, encoder = self._clip
        start, end = tokenizer.encode("").ids
        by_length = defaultdict(list)
        for number, text in enumerate(texts):
            ids = tokenizer.encode(text, add_special_tokens=False).ids
            for part in np.array_split(ids, max(1, -(-len(ids) // (ROW_TOKENS - 2)))):
                by_length[len(part)].append([number, start, *part, end])
        sums = np.zeros((len(texts), CLIP_WIDTH), np.float32)
        for rows in map(np.array, by_length.values()):
            with mixed_precision():
                read = encoder(torch.tensor(rows[:, 1:], device=device()))[0]
            np.add.at(sums, rows[:, 0], read.cpu().numpy())
        meanings: Array = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        return meanings

    @cached_property
    def _dino(self) -> DinoTokens:
        return DinoTokens(self.architecture.image_px, self.architecture.dino_blocks).to(device())

    @cached_property
    def _clip(self) -> tuple[Tokenizer, TextEncoder]:
        return clip_tokenizer(), TextEncoder(owl_vit()).to(device())
