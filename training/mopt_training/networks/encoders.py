"""The frozen public encoders, cut to what we use and taking bytes of a fixed size."""

from __future__ import annotations

from typing import Any

import torch
from huggingface_hub import try_to_load_from_cache
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AutoTokenizer, Dinov2Model, OwlViTForObjectDetection
from transformers.utils import logging

DINOV2 = "facebook/dinov2-small"
OWL_VIT = "google/owlvit-base-patch32"
DINO_WIDTH, DINO_PATCH, CLIP_WIDTH = 384, 14, 512
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
KINDS = (
    "house", "building", "roof", "warehouse", "swimming pool", "tennis court", "sports field",
    "car park", "storage tank", "pond", "tree", "car", "truck", "boat", "aeroplane", "lawn",
)  # fmt: skip
"""Common things seen from above. They tell objects from background; any word can be asked for."""


def pretrained(loader: Any, name: str, **options: Any) -> Any:
    """`loader.from_pretrained`, which stays off the network once the model has been downloaded."""
    logging.disable_progress_bar()
    downloaded = isinstance(try_to_load_from_cache(name, "model.safetensors"), str)
    return loader.from_pretrained(name, local_files_only=downloaded, **options)


def owl_vit() -> Any:
    """OWL-ViT, frozen. Plain attention exports to ONNX in the form that TensorRT handles best."""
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


class DinoTokens(nn.Module):
    """The patch tokens of DINOv2 after its first `blocks` blocks, for squares of `size` pixels."""

    positions: Tensor

    def __init__(self, size: int, blocks: int) -> None:
        super().__init__()
        model = pretrained(Dinov2Model, DINOV2, attn_implementation="eager").requires_grad_(False)
        embeddings = model.embeddings
        self.patches = embeddings.patch_embeddings.projection
        self.blocks = model.encoder.layer[:blocks]
        shape = torch.zeros(1, 1 + (size // DINO_PATCH) ** 2, DINO_WIDTH)
        positions = embeddings.interpolate_pos_encoding(shape, size, size).clone()
        positions[:, :1] += embeddings.cls_token
        self.register_buffer("positions", positions)

    def forward(self, image: Tensor) -> Tensor:
        """(n, size, size, 3) RGB bytes to (n, tokens, DINO_WIDTH), row by row."""
        patches = self.patches(normalised(image, *IMAGENET))
        tokens = patches.flatten(2).transpose(1, 2) + self.positions[:, 1:]
        tokens = torch.cat([self.positions[:, :1].expand(len(tokens), -1, -1), tokens], dim=1)
        for block in self.blocks:
            tokens = block(tokens)
        return F.layer_norm(tokens[:, 1:], (DINO_WIDTH,))


class TextEncoder(nn.Module):
    """OWL-ViT's CLIP text encoder."""

    def __init__(self, owl: Any) -> None:
        super().__init__()
        self.model, self.projection = owl.owlvit.text_model, owl.owlvit.text_projection

    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """(n, 16) ids to (n, CLIP_WIDTH) unit meanings and (n, 16, CLIP_WIDTH) word vectors."""
        length = ids.shape[1]
        words = self.model.embeddings.token_embedding(ids)
        hidden = words + self.model.embeddings.position_embedding.weight[:length]
        causal = torch.full((length, length), -1e4, device=ids.device).triu(1)[None, None]
        for layer in self.model.encoder.layers:
            hidden = layer(hidden, causal)
        # The end-of-text token has the highest id, and has read all the others.
        last = (ids.float() == ids.float().amax(dim=1, keepdim=True)).float()
        pooled = (self.model.final_layer_norm(hidden) * last[..., None]).sum(dim=1)
        return F.normalize(self.projection(pooled).float(), dim=-1), words


class Detector(nn.Module):
    """OWL-ViT's image side: one proposal for each patch, scored against any words later."""

    kinds: Tensor

    def __init__(self, owl: Any) -> None:
        super().__init__()
        self.vision, self.norm = owl.owlvit.vision_model, owl.layer_norm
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
        pixels = normalised(image, (0.4815, 0.4578, 0.4082), (0.2686, 0.2613, 0.2758))
        hidden = self.vision.pre_layernorm(self.vision.embeddings(pixels))
        for layer in self.vision.encoder.layers:
            hidden = layer(hidden, None)
        hidden = self.vision.post_layernorm(hidden).float()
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
