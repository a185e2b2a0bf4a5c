"""The PyTorch models whose speed ours is held against, each warmed up."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch

from mopt_ros.core.arrays import Image
from mopt_ros.grounding.proposals import detector_input
from mopt_ros.locate.prompt import Prompt
from mopt_training.networks.encoders import clip_tokenizer, owl_vit
from mopt_training.paper.config import Architecture
from mopt_training.paper.frozen import FrozenEncoders
from mopt_training.paper.network import PaperMopt
from mopt_training.paper.pairs import prompt_shares
from mopt_training.paper.predictor import predict

_BLANK = np.zeros((720, 1280, 3), np.uint8)


def paper_mopt() -> Callable[[Image, Prompt], object]:
    """On DINOv2's smallest model. The head is untrained, which costs the same; no map is read."""
    network, encoders = PaperMopt(Architecture()), FrozenEncoders(Architecture())

    def run(image: Image, prompt: Prompt) -> object:
        shares = prompt_shares(prompt, (image.shape[1], image.shape[0]))
        return predict(network, encoders.patches([image, image]), [shares], {})

    run(_BLANK, Prompt(point=(1, 1)))
    return run


def owl_vit_alone() -> Callable[[Image, str], object]:
    """transformers' detector for one text, with OpenCV's quick resize before it."""
    model, tokenizer = owl_vit(), clip_tokenizer()

    @torch.inference_mode()
    def run(image: Image, text: str) -> object:
        pixels = torch.from_numpy(detector_input(image)).permute(2, 0, 1)[None] / 127.5 - 1
        ids = torch.tensor([tokenizer.encode(text).ids[:16]])
        return model(input_ids=ids, pixel_values=pixels).logits.argmax()

    run(_BLANK, "a house")
    return run
