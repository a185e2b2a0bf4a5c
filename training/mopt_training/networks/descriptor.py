"""The dense descriptor that registers a frame to the map."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

CHANNELS = 48


def conv_block(inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
    """Convolution, batch norm and ReLU. A kernel of 4 halves the size and keeps cells centred."""
    stride, padding = (2, 1) if kernel == 4 else (1, kernel // 2)
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Descriptor(nn.Module):
    """A small feature pyramid with one descriptor for each 4x4 pixels.

    Each descriptor has a sharpness: softmax(sharpness * cosine) over the map's cells is where the
    frame's cell lies.
    """

    def __init__(self) -> None:
        super().__init__()
        self.down4 = nn.Sequential(conv_block(3, 24, 4), conv_block(24, 48, 4), conv_block(48, 48))
        self.down8 = nn.Sequential(conv_block(48, 96, 4), conv_block(96, 96))
        self.down16 = nn.Sequential(conv_block(96, 128, 4), conv_block(128, 96))
        self.up8 = nn.Sequential(conv_block(96, 96), conv_block(96, 64, 1))
        self.skip4 = conv_block(48, 64, 1)
        self.up4 = nn.Sequential(conv_block(64, 64), nn.Conv2d(64, CHANNELS + 1, 1))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """(n, h, w, 3) RGB bytes to (n, h/4, w/4, CHANNELS) unit vectors and (n, h/4, w/4)."""
        at4 = self.down4(standardised(image))
        at8 = self.down8(at4)
        at8 = self.up8(at8 + _enlarged(self.down16(at8), at8))
        out = self.up4(self.skip4(at4) + _enlarged(at8, at4)).float().permute(0, 2, 3, 1)
        vectors = out[..., :CHANNELS]
        lengths = vectors.norm(dim=-1, keepdim=True).clamp(min=1e-12)
        return vectors / lengths, 40 * torch.sigmoid(out[..., CHANNELS] - 1)


def standardised(image: Tensor) -> Tensor:
    """(n, h, w, 3) bytes as (n, 3, h, w) with local brightness, cast and contrast removed.

    Black pixels mean no picture: they count for nothing and come out as 0.
    """
    linear = image.float().permute(0, 3, 1, 2)
    shown = linear[:, :1].clamp(max=1)
    # The root opens up the shadows, in which satellite pictures keep their vegetation.
    pixels = linear.sqrt()
    counts, sums, squares = (
        F.avg_pool2d(F.avg_pool2d(part, 8), 9, 1, 4) for part in (shown, pixels, linear)
    )
    means, squares = sums / (counts + 1e-4), squares / (counts + 1e-4)
    variance = (squares - means * means).mean(dim=1, keepdim=True).clamp(min=0)
    gain = _enlarged(1 / (variance + 0.002 * 255).sqrt(), pixels) * shown
    return ((pixels - _enlarged(means, pixels)) * gain).contiguous(
        memory_format=torch.channels_last
    )


def _enlarged(features: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(features, like.shape[2:], mode="bilinear")
