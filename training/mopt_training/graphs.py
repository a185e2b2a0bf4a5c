"""The graphs of the bundle: our weights with the frozen encoders, and real inputs for each."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from mopt_ros.core.arrays import Array
from mopt_ros.geometry.boxes import box_corners
from mopt_ros.grounding.clauses import clause_rows
from mopt_ros.grounding.mopt import CROP_PX, prompt_inputs
from mopt_ros.grounding.proposals import Proposals, detector_input
from mopt_ros.grounding.words import word_inputs
from mopt_ros.registration.descriptors import TILE_PX
from mopt_training.export import Graph
from mopt_training.networks.descriptor import Descriptor
from mopt_training.networks.encoders import Detector, TextEncoder, clip_tokenizer, owl_vit
from mopt_training.networks.features import FrozenFeatures
from mopt_training.networks.mopt import Mopt
from mopt_training.networks.ranker import Ranker
from mopt_training.samples import TEXTS, CalibrationImages
from mopt_training.weights import load_weights

# In 8 bits, the text encoder's first block adds as much error as several others. The detector
# stays in float, since 8 bits change which of two like objects it prefers.
_LATER_BLOCKS = r"/blocks\.[1-9]"


class _WholeMopt(nn.Module):
    """From two crops and a prompt to the answer, in one call."""

    def __init__(self, descriptor: Descriptor, head: Mopt) -> None:
        super().__init__()
        self.features, self.head = FrozenFeatures(descriptor), head

    def forward(
        self, images: Tensor, point: Tensor, box: Tensor, text: Tensor, given: Tensor, prior: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        pixels = images.float()
        tokens, votes = self.features(pixels[0])
        masks, shifts, judgements = self.head(
            pixels, tokens[None], votes[None], point, box, text, given, prior
        )
        return masks, shifts, judgements


def build_graphs(models_dir: Path) -> Iterator[Graph]:
    """Each graph, with inputs from a generated town that make its reference outputs."""
    pictures = CalibrationImages()
    view, satellite = pictures.days
    descriptor = load_weights(Descriptor(), models_dir, "descriptor")
    yield Graph(
        "descriptor",
        descriptor,
        {"image": view[None, :TILE_PX, :TILE_PX]},
        ("vectors", "sharpness"),
        int8=".",
        half=".",
        samples=[{"image": pictures.pair(TILE_PX)[:1]} for _ in range(24)],
    )

    owl, tokenizer = owl_vit(), clip_tokenizer()
    text, rows = TextEncoder(owl), clause_rows(TEXTS[0], tokenizer)
    yield Graph(
        "text",
        text,
        {"ids": rows[0]},
        ("meanings", "vectors"),
        int8=_LATER_BLOCKS,
        half="/(token_embedding|qkv|out|expand|reduce)/",
        samples=[{"ids": ids} for words in TEXTS for ids in clause_rows(words, tokenizer)],
    )
    meanings, vectors = (
        part.reshape(len(rows), 3, *part.shape[1:]) for part in _run(text, np.concatenate(rows))
    )

    crops = np.stack(
        [view[100:, 100:][:CROP_PX, :CROP_PX], satellite[105:, 94:][:CROP_PX, :CROP_PX]]
    )
    box = box_corners((0.35, 0.4, 0.6, 0.65))
    prompt = prompt_inputs(box.mean(axis=0), box, meanings[0, 1], np.array([0.2, -0.4]), 0.04)
    whole = _WholeMopt(descriptor, load_weights(Mopt(), models_dir, "mopt"))
    yield Graph(
        "mopt",
        whole,
        _batched({"images": crops} | prompt),
        ("masks", "shifts", "judgements"),
        int8="/features/",
        half="/(dino/blocks|dino/patches|descriptor|stem|project|view_decoder|map_decoder)",
        samples=[_batched({"images": pictures.pair(CROP_PX)} | prompt) for _ in range(12)],
    )

    detector, square = Detector(owl), detector_input(view)
    yield Graph(
        "detector",
        detector,
        {"image": square[None]},
        ("boxes", "looks", "kinds"),
        half="/(blocks|patches)",
    )

    proposals = Proposals.of(square, 1.0, *(part[0] for part in _run(detector, square[None])))
    inputs = word_inputs(rows[:, 0], vectors[:, 0]) | proposals.ranker_inputs(meanings[:, 1:])
    yield Graph(
        "ranker",
        load_weights(Ranker(), models_dir, "ranker"),
        _batched(inputs),
        ("scores", "nothing"),
        half="/(word|context)/",
    )


def bundle_files(folder: Path) -> dict[str, Path]:
    """Writes into `folder` what the bundle holds besides its graphs, and returns it by name."""
    path = folder / "tokenizer.json"
    path.write_text(clip_tokenizer().to_str(pretty=True), "utf-8")
    return {path.name: path}


@torch.no_grad()
def _run(network: nn.Module, values: Array) -> list[Array]:
    return [output.numpy() for output in network(torch.from_numpy(values))]


def _batched(inputs: dict[str, Array]) -> dict[str, Array]:
    return {name: values[None] for name, values in inputs.items()}
