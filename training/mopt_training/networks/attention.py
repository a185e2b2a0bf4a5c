"""The layer in which prompt tokens read an image."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn


class Attention(nn.Module):
    """Multi-head attention, written out so that it exports as plain operators."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))

    def forward(self, queries: Tensor, memory: Tensor, bias: Tensor | None) -> Tensor:
        """`bias` is added to the (n, heads, queries, memory) logits."""
        query, key, value = (
            layer(source).reshape(*source.shape[:2], self.heads, -1).transpose(1, 2)
            for layer, source in ((self.query, queries), (self.key, memory), (self.value, memory))
        )
        logits = query @ key.transpose(2, 3) / math.sqrt(self.out.in_features / self.heads)
        weights = torch.softmax(logits if bias is None else logits + bias, dim=-1)
        read: Tensor = self.out((weights @ value).transpose(1, 2).flatten(2))
        return read


class PromptLayer(nn.Module):
    """The tokens attend to each other, then to the image, then pass through an MLP."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.among, self.across = Attention(width, heads), Attention(width, heads)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.mlp = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(
        self, tokens: Tensor, present: Tensor, image: Tensor, bias: Tensor | None = None
    ) -> Tensor:
        """`present` is (n, tokens): 1 for a prompt that was given, 0 for one that none may read."""
        normed = self.norms[0](tokens)
        tokens = tokens + self.among(normed, normed, (present[:, None, None] - 1) * 1e4)
        tokens = tokens + self.across(self.norms[1](tokens), image, bias)
        result: Tensor = tokens + self.mlp(self.norms[2](tokens))
        return result
