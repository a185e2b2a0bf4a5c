"""The paper's MoPT: four prompt tokens read the drone's view, then the map, and give a box."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from mopt_training.networks.attention import Attention
from mopt_training.networks.encoders import CLIP_WIDTH, DINO_PATCH, DINO_WIDTH
from mopt_training.paper.config import Architecture

_PROMPT_OF_TOKEN = [0, 1, 1, 2]
"""One token for the text, two for the box's corners and one for the point."""
_WAVES = 32
_LOG_SIZE = -1.6
"""A usual object spans a fifth of the picture."""


class CrossAttentionLayer(nn.Module):
    """Cross-attention from the tokens to the picture, then an MLP. It has no self-attention."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.norm, self.across = nn.LayerNorm(width), Attention(width, heads)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor, picture: Tensor) -> Tensor:
        """(n, tokens, width) and (n, patches, width) to new tokens."""
        tokens = tokens + self.across(self.norm(tokens), picture, None)
        result: Tensor = tokens + self.mlp(tokens)
        return result


class PaperMopt(nn.Module):
    """The trainable part of the paper's model: prompt encoder, cross-attention and box head."""

    waves: Tensor
    patch_centres: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width, side = architecture.width, architecture.image_px // DINO_PATCH
        self.text, self.patch = nn.Linear(CLIP_WIDTH, width), nn.Linear(DINO_WIDTH, width)
        self.place = nn.Linear(2 * _WAVES + 2, width, bias=False)
        nn.init.normal_(self.place.weight, std=_WAVES**-0.5)
        self.extent = nn.Linear(2, width, bias=False)
        self.roles = nn.Parameter(0.3 * torch.randn(len(_PROMPT_OF_TOKEN), width))
        self.stages = nn.ModuleList(
            nn.ModuleList(
                CrossAttentionLayer(width, architecture.heads) for _ in range(architecture.layers)
            )
            for _ in ("view", "map")
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in ("view", "map"))
        self.head = nn.Linear(width, 4)
        nn.init.zeros_(self.head.weight)
        self.head.bias.data = torch.tensor([0.0, 0.0, _LOG_SIZE, _LOG_SIZE])

        # Waves in all directions, from half a period across the picture to one in three patches.
        turns = torch.arange(_WAVES) * math.pi * (3 - math.sqrt(5))
        periods = torch.logspace(-1, math.log2(side / 3), _WAVES, base=2)
        waves = 2 * math.pi * periods * torch.stack([turns.cos(), turns.sin()])
        steps = (torch.arange(side) + 0.5) / side
        self.register_buffer("waves", waves, persistent=False)
        self.register_buffer(
            "patch_centres", torch.cartesian_prod(steps, steps).flip(1), persistent=False
        )

    def forward(
        self, patches: Tensor, text: Tensor, box: Tensor, point: Tensor, given: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """For k objects in each of n pairs: their map boxes, and the paper's T' and T'', pooled.

        `patches` is (n, 2, patches, DINO_WIDTH), the view's first. `text` is (n, k, CLIP_WIDTH),
        `box` (n, k, 4) corners, `point` (n, k, 2), and `given` (n, k, 3) says which of the three
        count. The map boxes are (n, k, 4): centre and size. All places run from 0 to 1.
        """
        # Neither corner's token can read the other, so each is given the box's size.
        log_size = (box[..., 2:] - box[..., :2]).clamp(min=0.01).log()[:, :, None]
        corners = self._coded(box.unflatten(-1, (2, 2))) + self.extent(2 * (log_size - _LOG_SIZE))
        words = self.text(text * math.sqrt(CLIP_WIDTH))[:, :, None].float()
        tokens = torch.cat([words, corners, self._coded(point[:, :, None])], dim=2)
        tokens = (tokens + self.roles).flatten(1, 2)
        shares = given[..., _PROMPT_OF_TOKEN, None].float()
        shares = shares / shares.sum(dim=2, keepdim=True).clamp(min=1)
        places = self._coded(self.patch_centres)
        pooled = []
        for stage, norm, features in zip(self.stages, self.norms, patches.unbind(1), strict=True):
            picture = self.patch(features.float())
            picture = picture + places.to(picture.dtype)
            for layer in stage.children():
                tokens = layer(tokens, picture)
            pooled.append((norm(tokens).unflatten(1, shares.shape[1:3]) * shares).sum(dim=2))
        with torch.autocast(tokens.device.type, enabled=False):
            return torch.sigmoid(self.head(pooled[1])), pooled[0], pooled[1]

    def _coded(self, spots: Tensor) -> Tensor:
        # bfloat16 would round a place to several pixels.
        with torch.autocast(spots.device.type, enabled=False):
            centred = spots - 0.5
            phases = centred @ self.waves
            code: Tensor = self.place(torch.cat([phases.sin(), phases.cos(), 8 * centred], dim=-1))
        return code
