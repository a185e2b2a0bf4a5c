"""The frozen public encoders, cut to what we use and taking bytes of a fixed size."""

from __future__ import annotations

from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AutoTokenizer, Dinov2Model, OwlViTForObjectDetection

from mopt_training.networks.pretrained import DINOV2, OWL_VIT, pretrained
from mopt_training.networks.transformer import Block, Patches

DINO_WIDTH, DINO_PATCH, CLIP_WIDTH = 384, 14, 512
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_START_ID = 49406
_CLIP_COLOURS = (0.4815, 0.4578, 0.4082), (0.2686, 0.2613, 0.2758)
KINDS = (
    "house", "building", "roof", "warehouse", "swimming pool", "tennis court", "sports field",
    "car park", "storage tank", "pond", "tree", "car", "truck", "boat", "aeroplane", "lawn",
)  # fmt: skip
"""Common things seen from above. They tell objects from background; any word can be asked for."""


def owl_vit() -> Any:
    """OWL-ViT, frozen."""
    return pretrained(
        OwlViTForObjectDetection, OWL_VIT, attn_implementation="eager"
    ).requires_grad_(False)


def clip_tokenizer() -> Tokenizer:
    """The tokenizer of OWL-ViT's text encoder."""
    tokenizer: Tokenizer = pretrained(AutoTokenizer, OWL_VIT).backend_tokenizer
    return tokenizer


def normalised(image: Tensor, mean: tuple[float, ...], spread: tuple[float, ...]) -> Tensor:
    """(n, h, w, 3) bytes as the (n, 3, h, w) floats that an encoder was trained on."""
    pixels = image.float() / 255
    return ((pixels - pixels.new_tensor(mean)) / pixels.new_tensor(spread)).permute(0, 3, 1, 2)


def _after_class_token(patches: Tensor, positions: Tensor) -> Tensor:
    """The first of the `positions` holds the class token."""
    first = positions[:, :1].expand(len(patches), -1, -1)
    return torch.cat([first, patches + positions[:, 1:]], dim=1)


class DinoTokens(nn.Module):
    """The patch tokens of DINOv2 after its first `blocks` blocks, for squares of `size` pixels."""

    positions: Tensor

    def __init__(self, size: int, blocks: int) -> None:
        super().__init__()
        model = pretrained(Dinov2Model, DINOV2, attn_implementation="eager").requires_grad_(False)
        embeddings = model.embeddings
        self.patches = Patches(embeddings.patch_embeddings.projection, *IMAGENET)
        heads = model.config.num_attention_heads
        self.blocks = nn.ModuleList(
            Block.of_dino(layer, heads) for layer in model.encoder.layer[:blocks]
        )
        shape = torch.zeros(1, 1 + (size // DINO_PATCH) ** 2, DINO_WIDTH)
        positions = embeddings.interpolate_pos_encoding(shape, size, size).clone()
        positions[:, :1] += embeddings.cls_token
        self.register_buffer("positions", positions)

    def forward(self, image: Tensor) -> Tensor:
        """(n, size, size, 3) RGB bytes to (n, tokens, DINO_WIDTH), row by row."""
        tokens = _after_class_token(self.patches(image), self.positions)
        for block in self.blocks:
            tokens = block(tokens)
        return F.layer_norm(tokens[:, 1:], (DINO_WIDTH,))


class TextEncoder(nn.Module):
    """OWL-ViT's CLIP text encoder.

    The start mark reads no other token, so it is encoded once, here. That also keeps its huge
    activations, beside which the words' would vanish in 8 bits, out of the graph.
    """

    starts: Tensor

    def __init__(self, owl: Any) -> None:
        super().__init__()
        self.model, self.projection = owl.owlvit.text_model, owl.owlvit.text_projection
        blocks = list(map(Block.of_clip, self.model.encoder.layers))
        self.blocks = nn.ModuleList(blocks)
        hidden, starts = self.model.embeddings(torch.tensor([[_START_ID]])), []
        for block in blocks:
            starts.append(block.keys_and_values(hidden))
            hidden = block(hidden)
        self.register_buffer("starts", torch.stack(starts))

    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """(n, 16) ids to (n, CLIP_WIDTH) unit meanings and (n, 16, CLIP_WIDTH) word vectors."""
        length = ids.shape[1]
        words = self.model.embeddings.token_embedding(ids)
        hidden = (words + self.model.embeddings.position_embedding.weight[:length])[:, 1:]
        causal = torch.full((length, length), -1e4, device=ids.device).triu(1)[None, None, 1:]
        for block, start in zip(self.blocks, self.starts, strict=True):
            hidden = block(hidden, causal, start)
        # The end-of-text token has the highest id, and has read all the others.
        last = (ids.float() == ids.float().amax(dim=1, keepdim=True)).float()[:, 1:]
        pooled = (self.model.final_layer_norm(hidden) * last[..., None]).sum(dim=1)
        return F.normalize(self.projection(pooled).float(), dim=-1), words


class Detector(nn.Module):
    """OWL-ViT's image side: one proposal for each patch, scored against any words later."""

    kinds: Tensor
    positions: Tensor

    def __init__(self, owl: Any) -> None:
        super().__init__()
        vision, self.norm = owl.owlvit.vision_model, owl.layer_norm
        self.patches = Patches(vision.embeddings.patch_embedding, *_CLIP_COLOURS)
        positions = vision.embeddings.position_embedding.weight[None].clone()
        positions[:, 0] += vision.embeddings.class_embedding
        self.register_buffer("positions", positions)
        self.first_norm, self.last_norm = vision.pre_layernorm, vision.post_layernorm
        self.blocks = nn.ModuleList(map(Block.of_clip, vision.encoder.layers))
        self.box_head, self.class_head = owl.box_head, owl.class_head
        self.box_bias = nn.Parameter(owl.box_bias, requires_grad=False)
        tokenizer, text = clip_tokenizer(), TextEncoder(owl)
        rows = [tokenizer.encode(f"an aerial photo of a {kind}").ids for kind in KINDS]
        self.register_buffer("kinds", torch.cat([text(torch.tensor([row]))[0] for row in rows]))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(n, 768, 768, 3) RGB bytes to boxes, looks and logits for the KINDS.

        Boxes are (n, 576, 4) x0, y0, x1, y1 from 0 to 1. Looks are (n, 576, CLIP_WIDTH + 2): a unit
        vector, a shift and a scale; the logit for a meaning is (vector . meaning + shift) * scale.
        """
        hidden = self.first_norm(_after_class_token(self.patches(image), self.positions))
        for block in self.blocks:
            hidden = block(hidden)
        hidden = self.last_norm(hidden).float()
        with torch.autocast(image.device.type, enabled=False):
            features = self.norm(hidden[:, 1:] * hidden[:, :1])
            box = torch.sigmoid(self.box_head(features) + self.box_bias)
            centre, size = box[..., :2], box[..., 2:]
            boxes = torch.cat([centre - size / 2, centre + size / 2], dim=-1).clamp(0, 1)
            vectors = F.normalize(self.class_head.dense0(features), dim=-1)
            shift = self.class_head.logit_shift(features)
            scale = F.elu(self.class_head.logit_scale(features)) + 1
            logits = (vectors @ self.kinds.T + shift) * scale
        return boxes, torch.cat([vectors, shift, scale], dim=-1), logits
