"""The public encoders' layers with their weights rearranged into as few operators as will do."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Training has left some of OWL-ViT's units so near zero that their products are denormal numbers,
# on which a CPU is many times slower.
_NEGLIGIBLE = 1e-7


class SelfAttention(nn.Module):
    """Attention alone, as a module of its own so that the export can find it and fuse it."""

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.heads = heads

    def forward(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
        """All three are (n, tokens, width), and the queries are scaled already."""
        shape = query.shape
        query, key, value = (
            part.reshape(*part.shape[:2], self.heads, -1) for part in (query, key, value)
        )
        logits = query.transpose(1, 2) @ key.permute(0, 2, 3, 1)
        weights = torch.softmax(logits if bias is None else logits + bias, dim=-1)
        return (weights @ value.transpose(1, 2)).transpose(1, 2).reshape(shape)


class Block(nn.Module):
    """One frozen pre-norm layer, with one projection for queries, keys and values."""

    def __init__(
        self, norms: tuple[nn.Module, nn.Module], linears: list[Any], heads: int,
        activation: Callable[[Tensor], Tensor], gains: tuple[Tensor | float, Tensor | float],
    ) -> None:  # fmt: skip
        super().__init__()
        query, key, value, out, expand, reduce = linears
        self.norm1, self.norm2 = norms
        self.attend, self.activation = SelfAttention(heads), activation
        self.qkv = _joined((query, (query.out_features / heads) ** -0.5), (key, 1), (value, 1))
        self.out, self.expand = _joined((out, gains[0])), _joined((expand, 1))
        self.reduce = _joined((reduce, gains[1]))

    @classmethod
    def of_dino(cls, layer: Any, heads: int) -> Block:
        """From a layer of transformers' DINOv2."""
        linears = [module for module in layer.modules() if isinstance(module, nn.Linear)]
        gains = layer.layer_scale1.lambda1, layer.layer_scale2.lambda1
        return cls((layer.norm1, layer.norm2), linears, heads, F.gelu, gains)

    @classmethod
    def of_clip(cls, layer: Any) -> Block:
        """From a layer of either side of transformers' OWL-ViT."""
        own, mlp = layer.self_attn, layer.mlp
        linears = [own.q_proj, own.k_proj, own.v_proj, own.out_proj, mlp.fc1, mlp.fc2]
        norms = layer.layer_norm1, layer.layer_norm2
        return cls(norms, linears, own.num_heads, mlp.activation_fn, (1, 1))

    def forward(
        self, tokens: Tensor, bias: Tensor | None = None, earlier: Tensor | None = None
    ) -> Tensor:
        """`bias` is added to the attention's logits; `earlier` is the `keys_and_values` of more
        tokens, which come first."""
        query, key, value = self.qkv(self.norm1(tokens)).split(self.out.in_features, dim=-1)
        if earlier is not None:
            key, value = (
                torch.cat([first.to(part.dtype).expand(len(part), -1, -1), part], dim=1)
                for first, part in zip(earlier, (key, value), strict=True)
            )
        tokens = tokens + self.out(self.attend(query, key, value, bias))
        result: Tensor = tokens + self.reduce(self.activation(self.expand(self.norm2(tokens))))
        return result

    def keys_and_values(self, tokens: Tensor) -> Tensor:
        """(2, n, tokens, width): all that later tokens need to know of these."""
        return torch.stack(self.qkv(self.norm1(tokens)).chunk(3, dim=-1)[1:])


class Patches(nn.Module):
    """A ViT's normalisation and strided convolution, as one product over rows of pixels."""

    gain: Tensor
    offset: Tensor

    def __init__(
        self, convolution: Any, mean: tuple[float, ...], spread: tuple[float, ...]
    ) -> None:
        super().__init__()
        self.side = convolution.kernel_size[0]
        weight = convolution.weight.permute(0, 2, 3, 1).flatten(1)
        bias = weight.new_zeros(len(weight)) if convolution.bias is None else convolution.bias
        self.project = _linear(weight, bias)
        means, spreads = (torch.tensor(values).repeat(self.side**2) for values in (mean, spread))
        self.register_buffer("gain", 1 / (255 * spreads))
        self.register_buffer("offset", -means / spreads)

    def forward(self, image: Tensor) -> Tensor:
        """(n, size, size, 3) RGB bytes to (n, patches, width), row by row."""
        pixels = image.float()
        count, across = pixels.shape[0], pixels.shape[1] // self.side
        rows = pixels.reshape(count * across, self.side, across, 3 * self.side).transpose(1, 2)
        patches: Tensor = self.project(
            rows.reshape(count, across * across, -1) * self.gain + self.offset
        )
        return patches


def _joined(*parts: tuple[Any, Tensor | float]) -> nn.Linear:
    """Linear layers side by side, each with its outputs multiplied by a gain."""
    return _linear(
        torch.cat([(layer.weight.T * gain).T for layer, gain in parts]),
        torch.cat([layer.bias * gain for layer, gain in parts]),
    )


def _linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    layer.weight, layer.bias = (
        nn.Parameter(F.hardshrink(values, _NEGLIGIBLE), requires_grad=False)
        for values in (weight, bias)
    )
    return layer
