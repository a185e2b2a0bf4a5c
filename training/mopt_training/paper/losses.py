"""DETR's detection loss, and the paper's contrastive loss between the two views' tokens."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F

L1_WEIGHT, GIOU_WEIGHT = 5.0, 2.0


def corners_from_centred(boxes: Tensor) -> Tensor:
    """(..., 4) centre and size to x0, y0, x1, y1."""
    centre, size = boxes.chunk(2, dim=-1)
    return torch.cat([centre - size / 2, centre + size / 2], dim=-1)


def detection_loss(centred: Tensor, true_corners: Tensor) -> Tensor:
    """The mean over (n, 4) boxes. With one box an object, DETR's matching and classes fall away."""
    true_low, true_high = true_corners.chunk(2, dim=-1)
    true_centred = torch.cat([(true_low + true_high) / 2, true_high - true_low], dim=-1)
    low, high = corners_from_centred(centred).chunk(2, dim=-1)
    shared = (high.minimum(true_high) - low.maximum(true_low)).clamp(min=0).prod(dim=-1)
    union = (high - low).prod(dim=-1) + (true_high - true_low).prod(dim=-1) - shared
    hull = (high.maximum(true_high) - low.minimum(true_low)).prod(dim=-1)
    giou = shared / union - (hull - union) / hull
    distance = (centred - true_centred).abs().sum(dim=-1)
    return (L1_WEIGHT * distance + GIOU_WEIGHT * (1 - giou)).mean()


def token_loss(after_view: Tensor, after_map: Tensor, temperature: float) -> Tensor:
    """The symmetric InfoNCE of two (n, width) embeddings, whose equal rows are of one object."""
    with torch.autocast(after_view.device.type, enabled=False):
        logits = F.normalize(after_view, dim=-1) @ F.normalize(after_map, dim=-1).T / temperature
    own = torch.arange(len(logits), device=logits.device)
    return (F.cross_entropy(logits, own) + F.cross_entropy(logits.T, own)) / 2
