"""The settings of `mopt paper`, read from a TOML file."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from mopt_training.config import Config, ConfigPath, Schedule, Settings, read_settings
from mopt_training.networks.encoders import DINO_PATCH


class Architecture(Settings):
    """The model's dimensions, which the paper leaves open. The defaults are DETR's."""

    image_px: PositiveInt = Field(default=518, multiple_of=DINO_PATCH)
    """The paper's 512 is no multiple of DINOv2's patch."""
    dino_blocks: int = Field(default=12, ge=1, le=12)
    width: PositiveInt = 256
    heads: PositiveInt = 8
    layers: PositiveInt = 6
    """In each of the two stages."""

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Architecture:
        if self.width % self.heads:
            raise ValueError(f"a width of {self.width} cannot be shared by {self.heads} heads")
        return self


class Loss(Settings):
    """The contrastive loss: its weight, which is the paper's alpha, and its temperature."""

    token_weight: float = Field(default=0.1, ge=0)
    temperature: PositiveFloat = 0.07


class Stage(Settings):
    """Pre-training or training: the data, and the schedule, whose batches count pairs."""

    format: Literal["table", "cvogl", "refcocog", "geotext", "generated"]
    path: ConfigPath | None = None
    pairs: PositiveInt = 2000
    """How many are generated to train on."""
    test_pairs: PositiveInt = 300
    """How many are generated from held-out places."""
    objects_per_pair: PositiveInt = 4
    """How many of a pair's objects one step prompts for, at most. They share the pictures' cost."""
    schedule: Schedule

    @model_validator(mode="after")
    def _has_one_source(self) -> Stage:
        if self.format == "generated":
            if self.path is not None:
                raise ValueError("generated pairs take no path")
        elif self.path is None:
            raise ValueError(f"the format '{self.format}' needs a path")
        elif self.model_fields_set & {"pairs", "test_pairs"}:
            raise ValueError("pairs and test_pairs are only for the format 'generated'")
        return self


class PaperConfig(Settings):
    """The settings of one run of the paper's model."""

    run_dir: ConfigPath
    seed: NonNegativeInt = 0
    model: Architecture = Architecture()
    loss: Loss = Loss()
    pretraining: Stage | None = None
    training: Stage
    corpus: Config | None = None
    """The ground that pairs are generated from, with the settings of `mopt train`."""

    @model_validator(mode="after")
    def _stages_fit_their_data(self) -> PaperConfig:
        if self.training.format in ("refcocog", "geotext"):
            raise ValueError(f"{self.training.format} has no map view: use it in [pretraining]")
        if self.pretraining and self.pretraining.format == "cvogl":
            raise ValueError("cvogl has no boxes in the drone's view: use it in [training]")
        stages = filter(None, (self.pretraining, self.training))
        if self.corpus is None and any(stage.format == "generated" for stage in stages):
            raise ValueError("generated pairs need a [corpus] table with imagery and run_dir")
        return self


def read_paper_config(path: Path) -> PaperConfig:
    """The config in a TOML file, or an InputError that names the setting at fault."""
    return read_settings(path, PaperConfig)
