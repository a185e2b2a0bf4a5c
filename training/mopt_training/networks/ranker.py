"""MoPT's text token: chooses among the detector's proposals.

Each clause becomes a token that sets how much the detector's scores, colour, place, size and the
relation to other boxes count. Few words can be seen in training, so the token only weighs these
measurements, and the open vocabulary comes from the frozen detector.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mopt_ros.grounding.proposals import PALETTE
from mopt_training.networks.encoders import CLIP_WIDTH, KINDS

_WIDTH, _LOOK, _SHAPE, _PLACE, _PAIR = 128, 12, 5, 11, 14
_PARTS = (3, len(PALETTE), _LOOK + _SHAPE, _PLACE, _PAIR, 3)


class Ranker(nn.Module):
    """Scores each proposal, and the answer that none fits."""

    def __init__(self) -> None:
        super().__init__()
        self.word = nn.Sequential(
            nn.LayerNorm(CLIP_WIDTH), nn.Dropout(0.1), nn.Linear(CLIP_WIDTH, _WIDTH), nn.ReLU()
        )
        self.context = nn.Conv1d(_WIDTH, _WIDTH, 3, padding=1)
        self.first = nn.Parameter(torch.zeros(_WIDTH))
        self.token = nn.Sequential(nn.Linear(2 * _WIDTH, _WIDTH), nn.ReLU())
        self.queries = nn.Linear(_WIDTH, sum(_PARTS))
        nn.init.normal_(self.queries.weight, std=0.01)
        self.look = nn.Sequential(nn.Linear(len(KINDS), _LOOK), nn.Tanh())
        self.quality = nn.Sequential(nn.Linear(_LOOK + _SHAPE + 5, 32), nn.ReLU(), nn.Linear(32, 1))
        self.nothing = nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.Linear(16, 1))

    def forward(
        self, words: Tensor, spoken: Tensor, boxes: Tensor, kinds: Tensor, colours: Tensor,
        logits: Tensor, aspect: Tensor,
    ) -> tuple[Tensor, Tensor]:  # fmt: skip
        """(n, boxes) log-probabilities of the proposals, and the (n, 1) logit that none fits.

        `words` is (n, clauses, 16, CLIP_WIDTH), and `spoken` marks those that are not padding.
        """
        token = self._tokens(words, spoken)
        gains, colour, appearance, place, relation, gates = (
            self.queries(token).float().split(_PARTS, dim=-1)
        )
        objectness = kinds.amax(dim=-1, keepdim=True)
        look = self.look((kinds - objectness) / 3).float()
        shapes, pairs = _shapes(boxes), _pairs(boxes, aspect)
        level = objectness - objectness.amax(dim=1, keepdim=True)
        # Whether likelier boxes repeat, hold or lie in this one tells wholes from parts and groups.
        crowd = (pairs[:, :3] @ level.exp()[:, None])[..., 0].transpose(1, 2)
        described = torch.cat(
            [look, shapes, level / 2, objectness / 4 + 1, torch.log(crowd + 0.1)], dim=-1
        )
        quality = self.quality(described).float().transpose(1, 2)

        relative = logits - logits.amax(dim=-1, keepdim=True)
        fits = (
            (F.softplus(gains[..., :2, None] - 0.5) * relative).sum(dim=2)
            + gains[..., 2:] * level.transpose(1, 2)
            + 3 * torch.log(torch.sigmoid(4 * colour) @ colours.transpose(1, 2) + 0.01)
            + appearance @ torch.cat([look, shapes], dim=-1).transpose(1, 2)
        )
        anchors = torch.log_softmax(fits + quality, dim=-1)
        related = (3 * relation @ pairs.flatten(2)).reshape(*anchors.shape, -1)
        related = related + anchors[:, :, None]
        # The log of the sum of exponentials, from operators that back ends run far faster.
        related = related.amax(dim=-1) - torch.log_softmax(related, dim=-1).amax(dim=-1)
        own, relating, placing = torch.sigmoid(3 * gates).split(1, dim=-1)
        clauses = (
            own * fits
            + 2 * relating * related
            + 6 * placing * (place @ _places(boxes).transpose(1, 2))
        )
        scores = torch.log_softmax(quality[:, 0] + (clauses * spoken[..., :1]).sum(dim=1), dim=-1)

        # How well the object's own words fit, at best and at the choice, against any object.
        margins = logits[:, 0] - objectness.transpose(1, 2)
        chosen = (margins * scores.exp().detach()[:, None]).sum(dim=-1)
        best = logits[:, 0].amax(dim=-1)
        summary = torch.cat([chosen, best - objectness.amax(dim=1), best + 4], dim=-1)
        return scores, self.nothing(summary / 2).float()

    def _tokens(self, words: Tensor, spoken: Tensor) -> Tensor:
        count, clauses, length = spoken.shape
        mask = spoken.reshape(-1, 1, length)
        alone = self.word(words).reshape(-1, length, _WIDTH).transpose(1, 2) * mask
        together = F.relu(self.context(alone)) * mask
        pooled = torch.cat([alone.amax(dim=-1), together.amax(dim=-1)], dim=-1).reshape(
            count, clauses, -1
        )
        is_first = (torch.arange(clauses, device=words.device) == 0).float()[:, None]
        token: Tensor = self.token(pooled + is_first * self.first.repeat(2) * 10)
        return token


def _shapes(boxes: Tensor) -> Tensor:
    size = torch.log(boxes[..., 2:] - boxes[..., :2] + 1e-3)
    area = size.mean(dim=-1, keepdim=True) + 2.5
    stretch = (size[..., :1] - size[..., 1:]).abs()
    margin = torch.minimum(boxes[..., :2], 1 - boxes[..., 2:]).amin(dim=-1, keepdim=True)
    return torch.cat(
        [area, area * area / 2, F.relu(area - 1.2) * 3, stretch, torch.exp(-100 * margin)], dim=-1
    )


def _places(boxes: Tensor) -> Tensor:
    centre = boxes[..., :2] + boxes[..., 2:] - 1
    radius = ((centre * centre).sum(dim=-1, keepdim=True) + 1e-4).sqrt()
    return torch.cat(
        [centre, centre * centre, centre.abs(), torch.tanh(4 * centre), radius, boxes[..., 1::2]],
        dim=-1,
    )


def _pairs(boxes: Tensor, aspect: Tensor) -> Tensor:
    """(n, _PAIR, i, j): how box i lies to box j. The first three are shares of overlap."""
    scale = torch.cat([aspect, torch.ones_like(aspect)], dim=-1)[:, None]
    low, high = ((half * scale).transpose(1, 2) for half in (boxes[..., :2], boxes[..., 2:]))
    across = torch.minimum(high[..., None], high[:, :, None]) - torch.maximum(
        low[..., None], low[:, :, None]
    )
    shared = F.relu(across[:, :1]) * F.relu(across[:, 1:])
    area = (high - low)[:, :1] * (high - low)[:, 1:] + 1e-6
    own, other = area[..., None], area[:, :, None]
    offset = ((low + high)[..., None] - (low + high)[:, :, None]) / 2
    distance = ((offset * offset).sum(dim=1, keepdim=True) + 1e-4).sqrt()
    gap = ((F.relu(-across) ** 2).sum(dim=1, keepdim=True) + 1e-6).sqrt()
    direction = offset / distance
    features = [
        shared / (own + other - shared), shared / own, shared / other, direction, direction.abs(),
        torch.tanh(8 * offset), torch.tanh(3 * distance), distance, torch.tanh(10 * gap),
        torch.tanh(3 * gap), torch.log(own / other).abs() / 4,
    ]  # fmt: skip
    return torch.cat(features, dim=1)
