"""Runs the paper's trained model on two pictures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import tomlkit
import torch

from mopt_ros.core.arrays import Array, Box, Image
from mopt_ros.core.atomic import replacing
from mopt_ros.locate.prompt import Prompt
from mopt_training.config import read_settings
from mopt_training.loop import collate
from mopt_training.paper.config import Architecture
from mopt_training.paper.frozen import FrozenEncoders
from mopt_training.paper.losses import corners_from_centred
from mopt_training.paper.network import PaperMopt
from mopt_training.paper.pairs import prompt_shares
from mopt_training.paper.prompts import network_inputs
from mopt_training.processes import device
from mopt_training.weights import load_weights, save_weights

_NAME = "paper"


class PaperPredictor:
    """Predicts map boxes with the model in the `models` folder of a run of `mopt paper`."""

    def __init__(self, folder: Path) -> None:
        architecture = read_settings(folder / f"{_NAME}.toml", Architecture)
        self._network = load_weights(PaperMopt(architecture), folder, _NAME).to(device())
        self._encoders = FrozenEncoders(architecture)

    def map_box(self, view: Image, satellite: Image, prompt: Prompt) -> Box:
        """The object's box in pixels of `satellite`, for a prompt in pixels of `view`.

        Both pictures are RGB, of any size.
        """
        prompt = prompt_shares(prompt, (view.shape[1], view.shape[0]))
        meanings = {prompt.text: self._encoders.meanings([prompt.text])[0]} if prompt.text else {}
        boxes = predict(
            self._network, self._encoders.patches([view, satellite]), [prompt], meanings
        )
        x0, y0, x1, y1 = (boxes[0] * (satellite.shape[1::-1] * 2)).tolist()
        return x0, y0, x1, y1


@torch.no_grad()
def predict(
    network: PaperMopt, patches: Array, prompts: Sequence[Prompt], meanings: Mapping[str, Array]
) -> Array:
    """The (prompts, 4) map boxes for one pair. All places run from 0 to 1."""
    centred = network.eval()(**collate([network_inputs(patches, prompts, meanings)]))[0]
    return corners_from_centred(centred[0]).clamp(0, 1).cpu().numpy()


def save_model(network: PaperMopt, architecture: Architecture, folder: Path) -> None:
    """Writes what `PaperPredictor` reads."""
    save_weights(network, folder, _NAME)
    with replacing(folder / f"{_NAME}.toml") as partial:
        partial.write_text(tomlkit.dumps(architecture.model_dump()), "utf-8")
