"""Everything frozen that MoPT reads from its two crops."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mopt_ros.grounding.mopt import CELLS, CROP_PX, WINDOW
from mopt_training.networks.descriptor import Descriptor
from mopt_training.networks.encoders import DinoTokens

DINO_BLOCKS = 8
VOTERS = CELLS // 2
"""Each 2x2 cells of the drone's crop vote together."""


class ShiftVotes(nn.Module):
    """Each voter's log-likelihood ratio for each shift onto the map, by the descriptor."""

    window: Tensor

    def __init__(self, descriptor: Descriptor) -> None:
        super().__init__()
        self.descriptor = descriptor
        padded = CELLS + WINDOW - 2
        cells = torch.arange(padded * padded).reshape(padded, padded)
        window = cells.unfold(0, WINDOW, 2).unfold(1, WINDOW, 2).reshape(VOTERS**2, WINDOW**2)
        self.register_buffer(
            "window", (window + torch.arange(VOTERS**2)[:, None] * padded**2).int()
        )

    def forward(self, images: Tensor) -> Tensor:
        """The (2, size, size, 3) crops to (VOTERS^2, WINDOW^2), from -1.2 to 5.7."""
        vectors, sharpness = self.descriptor(images)
        shown = F.avg_pool2d(images.float()[:, None, ..., 0].clamp(max=1), 4)
        vectors = vectors.permute(0, 3, 1, 2) * shown
        queries = F.avg_pool2d(vectors[:1] * sharpness[:1, None], 2).flatten(2)[0]
        keys = F.pad(vectors[1], (WINDOW // 2 - 1,) * 4).flatten(1)
        scores = (queries.T @ keys).flatten()[self.window].float()
        return torch.log(0.3 + 0.7 * WINDOW**2 * torch.softmax(scores, dim=-1))


class FrozenFeatures(nn.Module):
    """DINOv2's tokens of both crops, and the votes."""

    def __init__(self, descriptor: Descriptor) -> None:
        super().__init__()
        self.dino, self.votes = DinoTokens(CROP_PX, DINO_BLOCKS), ShiftVotes(descriptor)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """For one pair of crops, the drone's first."""
        return self.dino(images), self.votes(images)
