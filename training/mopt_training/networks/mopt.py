"""The shipped MoPT head: prompt tokens attend to the drone's view, then to the map.

The paper's head regresses a box from the tokens, which needs far more data than we have. This one
starts each token from the features under its prompt, biases attention by the prior, and reads
position and extent off maps over the two crops.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mopt_ros.grounding.mopt import CELLS, CROP_PX, TEXT_WIDTH, WINDOW, shift_steps
from mopt_training.networks.attention import PromptLayer
from mopt_training.networks.descriptor import conv_block, standardised
from mopt_training.networks.encoders import DINO_PATCH, DINO_WIDTH
from mopt_training.networks.features import VOTERS

PATCHES = CROP_PX // DINO_PATCH
_WIDTH, _FINE, _HEADS, _HINTS = 128, 32, 4, 11
_REACHES = (0.04, 0.1, 0.3)


class MaskDecoder(nn.Module):
    """Masks from an image's coarse and fine features, hints about where to look, and a token."""

    def __init__(self, hints: int, masks: int, depth: int) -> None:
        super().__init__()
        self.film = nn.Linear(_WIDTH, 2 * _WIDTH + _FINE)
        self.hint = nn.Conv2d(hints, _WIDTH, 3, padding=1)
        self.coarse = nn.ModuleList(
            nn.Sequential(conv_block(_WIDTH, 64), conv_block(64, _WIDTH)) for _ in range(depth)
        )
        self.down = nn.Conv2d(_WIDTH, _FINE, 1)
        self.join = conv_block(2 * _FINE + hints, _FINE, 1)
        self.fine = nn.ModuleList(conv_block(_FINE, _FINE) for _ in range(depth))
        self.out = nn.Conv2d(_FINE, masks, 3, padding=1)

    def forward(
        self, coarse: Tensor, fine: Tensor, hints: Tensor, token: Tensor
    ) -> tuple[Tensor, Tensor]:
        """(n, masks, CELLS, CELLS) logits, and the coarse features that led to them."""
        gain, bias, like = self.film(token)[..., None, None].split((_WIDTH, _WIDTH, _FINE), dim=1)
        coarse = coarse * (1 + gain) + bias + self.hint(_resized(F.avg_pool2d(hints, 2), PATCHES))
        for block in self.coarse:
            coarse = coarse + block(coarse)
        parts = [_resized(self.down(coarse), CELLS), fine * (1 + like), hints]
        fine = self.join(torch.cat([part.to(fine.dtype) for part in parts], dim=1))
        for block in self.fine:
            fine = fine + block(fine)
        return self.out(fine).float() - 2, coarse


class ShiftReader(nn.Module):
    """Attention over shifts onto the map: from the votes of attended cells, and the prior."""

    shifts: Tensor

    def __init__(self, voices: int) -> None:
        super().__init__()
        steps = torch.from_numpy(shift_steps())
        self.register_buffer(
            "shifts", torch.stack(torch.meshgrid(steps, steps, indexing="xy")), persistent=False
        )
        self.token = nn.Linear(_WIDTH, 2 + 24)
        self.first = nn.Conv2d(voices + 5, 24, 3, padding=1)
        self.rest = nn.Sequential(
            nn.ReLU(), nn.Conv2d(24, 24, 3, padding=1), nn.ReLU(), nn.Conv2d(24, 2, 1)
        )
        self.direct = nn.Conv2d(voices + 5, 2, 1, bias=False)
        with torch.no_grad():
            self.direct.weight[:, :, 0, 0] = torch.tensor(
                [0.25] * voices + [-0.3, -0.3, 0, -0.3, -0.3]
            )

    def forward(self, attention: Tensor, votes: Tensor, prior: Tensor, token: Tensor) -> Tensor:
        """(n, 2, WINDOW^2) log-probabilities: of the prompted spot's shift, and of the roof's."""
        evidence = (attention @ votes).reshape(len(votes), -1, WINDOW, WINDOW).float()
        heights, bias = self.token(token).float()[..., None, None].split((2, 24), dim=1)
        lean, sigma = prior[:, :2, None, None], prior[:, 2:, None, None]
        slant = (lean * lean).sum(dim=1, keepdim=True) + 0.01

        def distance(offsets: Tensor) -> Tensor:
            return torch.log(1 + ((offsets / sigma) ** 2).sum(dim=1, keepdim=True))

        along = (self.shifts * lean).sum(dim=1, keepdim=True)
        # A thing that stands h high lies h * lean back from where it is seen.
        raised = [
            distance(self.shifts + 0.04 * F.softplus(height) * lean)
            for height in heights.split(1, dim=1)
        ]
        cues = [
            distance(self.shifts),
            distance(self.shifts - along * lean / slant),
            torch.tanh(15 * along),
            *raised,
        ]
        stack = torch.cat([evidence, *cues], dim=1)
        logits = self.rest(self.first(stack) + bias).float() + 2 * self.direct(stack).float()
        return torch.log_softmax(logits.flatten(2), dim=-1)


class Mopt(nn.Module):
    """Takes any mix of point, box and text. All places are shares of the crop's side."""

    toeplitz: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.Dropout(0.1), nn.Linear(DINO_WIDTH, _WIDTH))
        self.stem = nn.Sequential(conv_block(3, 16, 4), conv_block(16, _FINE, 4))
        self.kinds = nn.Parameter(0.1 * torch.randn(5, _WIDTH))
        self.place, self.text = nn.Linear(2, _WIDTH), nn.Linear(TEXT_WIDTH, _WIDTH)
        self.under, self.context = nn.Linear(_WIDTH + _FINE, _WIDTH), nn.Linear(6, _WIDTH)
        self.hints = nn.Linear(_HINTS, _WIDTH)
        self.view_layers = nn.ModuleList(PromptLayer(_WIDTH, _HEADS) for _ in range(2))
        self.view_decoder = MaskDecoder(_HINTS + 1, masks=2, depth=3)
        self.gather = nn.Linear(_WIDTH, _WIDTH)
        self.voters = nn.Conv2d(_WIDTH, 2, 1)
        self.shift_reader = ShiftReader(len(_REACHES) + 3)
        self.map_layer = PromptLayer(_WIDTH, _HEADS)
        self.map_decoder = MaskDecoder(3, masks=1, depth=2)
        self.judge = nn.Sequential(nn.Linear(_WIDTH + 4, 64), nn.ReLU(), nn.Linear(64, 3))
        gaps = torch.arange(CELLS)[:, None] - torch.arange(CELLS)
        spread = (1 - (gaps - torch.from_numpy(shift_steps())[:, None, None] * CELLS).abs()).clamp(
            min=0
        )
        self.register_buffer("toeplitz", spread.flatten(1), persistent=False)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(
        self, images: Tensor, tokens: Tensor, votes: Tensor, point: Tensor, box: Tensor,
        text: Tensor, given: Tensor, prior: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:  # fmt: skip
        """Masks, shifts and judgements for (n, 2, ...) `images` and `tokens`, the drone's first.

        Masks are logits of what is seen of the object, its roof, and its footprint on the map.
        Judgements are logits that there is an object, that the map has it, and of the overlap.
        """
        count = len(images)
        fine = self.stem(standardised(images.flatten(0, 1))).reshape(count, 2, _FINE, CELLS, CELLS)
        patches = self.project(tokens)
        coarse = patches.transpose(2, 3).reshape(count, 2, _WIDTH, PATCHES, PATCHES)
        anchor = given[:, :1] * point + (1 - given[:, :1]) * box.mean(dim=1)
        hints, rough = (_hints(side, anchor, box, given, prior) for side in (CELLS, PATCHES))

        # The tokens: the answer's, the point's, the box's two and the text's.
        pooled = [_mean(coarse[:, 0], rough[:, :2]), _mean(fine[:, 0], hints[:, :2])]
        at_point, in_box = self.under(torch.cat(pooled, dim=-1)).unbind(dim=1)
        corners = self.place(4 * (box[:, ::2] - anchor[:, None])) + in_box[:, None]
        answer = (
            self.context(torch.cat([given, prior], dim=1))
            + at_point * given[:, :1]
            + in_box * given[:, 1:2]
        )
        starts = [answer[:, None], at_point[:, None], corners, self.text(4 * text)[:, None]]
        prompts = torch.cat([start.float() for start in starts], dim=1) + self.kinds
        present = torch.cat([torch.ones_like(given[:, :1]), given[:, :2], given[:, 1:]], dim=1)

        memory = patches[:, 0] + self.hints(rough.flatten(2).transpose(1, 2))
        for layer in self.view_layers:
            prompts = layer(prompts, present, memory, _near(PATCHES, anchor, 0.25)[:, None, None])
        likeness = (
            F.normalize(coarse[:, 0].float(), dim=1)
            * F.normalize(pooled[0].sum(dim=1).float())[..., None, None]
        ).sum(dim=1, keepdim=True)
        view_hints = torch.cat([hints, 2 * _resized(likeness, CELLS)], dim=1)
        view_masks, decoded = self.view_decoder(coarse[:, 0], fine[:, 0], view_hints, prompts[:, 0])
        roof = torch.sigmoid(view_masks[:, 1:])
        prompts = prompts + self.gather(_mean(decoded, _resized(roof.detach(), PATCHES)))

        learned = (
            _resized(self.voters(decoded).float(), VOTERS).flatten(2)
            + _near(VOTERS, anchor, 0.15)[:, None]
        )
        on_roof = torch.log(F.avg_pool2d(roof.detach(), 2).flatten(2) + 1e-4)
        fixed = torch.stack([_near(VOTERS, anchor, reach) for reach in _REACHES], dim=1)
        attention = torch.softmax(torch.cat([fixed, on_roof, learned], dim=1), dim=-1)
        shifts = self.shift_reader(attention, votes, prior, prompts[:, 0])

        carried = self._shifted(roof, shifts[:, 1].detach().exp())
        bias = torch.log(_resized(carried, PATCHES).flatten(2) + 0.02)[:, None]
        prompts = self.map_layer(prompts, present, patches[:, 1], bias)
        sureness = shifts.detach().amax(dim=-1)
        odds = torch.log((carried + 0.01) / (1.01 - carried))
        map_hints = torch.cat(
            [carried, odds / 4, sureness[:, 1:, None, None].expand_as(carried) / 3], dim=1
        )
        footprint = (
            self.map_decoder(coarse[:, 1], fine[:, 1], map_hints, prompts[:, 0])[0] + 2 + odds
        )
        chance = torch.sigmoid(footprint.detach())
        crispness = torch.cat([_mean(chance, chance), _mean(roof.detach(), roof.detach())], dim=1)[
            ..., 0
        ]
        judgements = self.judge(
            torch.cat([prompts[:, 0], sureness / 3, 4 * crispness.float() - 3], dim=1)
        )
        return torch.cat([view_masks, footprint], dim=1), shifts, judgements.float()

    def _shifted(self, mask: Tensor, chances: Tensor) -> Tensor:
        """The mean of a mask over the shifts, with their rows and columns taken as independent."""
        chances = chances.reshape(-1, WINDOW, WINDOW)
        down, across = (
            (chances.sum(dim=axis) @ self.toeplitz).reshape(-1, 1, CELLS, CELLS) for axis in (2, 1)
        )
        return (down @ mask @ across.transpose(2, 3)).float().clamp(0, 1)


def cell_centres(side: int, like: Tensor) -> Tensor:
    """(2, side, side) x and y from 0 to 1."""
    steps = (torch.arange(side, device=like.device) + 0.5) / side
    return torch.stack([steps.expand(side, side), steps[:, None].expand(side, side)])


def _near(side: int, anchor: Tensor, reach: float) -> Tensor:
    """(n, side^2) logits of a Gaussian about the anchor."""
    offsets = (cell_centres(side, anchor) - anchor[..., None, None]) / reach
    return -(offsets * offsets).sum(dim=1).flatten(1) / 2


def _hints(side: int, anchor: Tensor, box: Tensor, given: Tensor, prior: Tensor) -> Tensor:
    """(n, _HINTS, side, side): the prompt and the lean as pictures, the point and the box first."""
    cells = cell_centres(side, anchor)
    edges = torch.cat([box[:, 1:], box[:, :1]], dim=1) - box
    normals = F.normalize(torch.cat([-edges[..., 1:], edges[..., :1]], dim=-1), dim=-1, eps=1e-4)
    inwards = torch.sign(
        (normals * (box.mean(dim=1, keepdim=True) - box)).sum(dim=-1, keepdim=True)
    )
    depths = ((cells - box[..., None, None]) * (normals * inwards)[..., None, None]).sum(dim=2)
    depth = depths.amin(dim=1, keepdim=True)
    offsets = cells - anchor[..., None, None]
    radius = ((offsets * offsets).sum(dim=1, keepdim=True) + 1e-6).sqrt()
    has_point, has_box = given[:, :1, None, None], given[:, 1:2, None, None]
    lean = prior[:, :2, None, None]
    return torch.cat(
        [
            has_point * torch.exp(-((radius * side / 1.2) ** 2) / 2),
            has_box * torch.sigmoid(3 * side * depth),
            has_point * torch.exp(-6 * radius), has_box * torch.tanh(8 * depth),
            has_box * torch.tanh(25 * depth),
            torch.tanh(4 * offsets), torch.tanh(4 * (offsets * lean).sum(dim=1, keepdim=True)),
            lean.expand_as(offsets), has_box.expand_as(depth),
        ],
        dim=1,
    )  # fmt: skip


def _mean(features: Tensor, weights: Tensor) -> Tensor:
    """(n, k, channels) means of (n, channels, h, w) under (n, k, h, w)."""
    weights = weights.flatten(2)
    return (weights / (weights.sum(dim=-1, keepdim=True) + 1e-3)) @ features.flatten(2).transpose(
        1, 2
    )


def _resized(features: Tensor, side: int) -> Tensor:
    return F.interpolate(features, (side, side), mode="bilinear")
