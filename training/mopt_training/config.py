"""The settings of a training run, read from a TOML file."""

from __future__ import annotations

from pathlib import Path

import tomlkit
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)
from tomlkit.exceptions import TOMLKitError

from mopt_ros.errors import InputError


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Schedule(_Settings):
    """How long and how fast one network learns. `batch_size` is for each process."""

    steps: PositiveInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    weight_decay: float = Field(0.02, ge=0)
    checkpoint_every: PositiveInt = 250


class Config(_Settings):
    """One run. Relative paths start at the config file's folder."""

    imagery: tuple[Path, ...] = Field(min_length=1)
    """Folders of overhead pictures."""
    run_dir: Path
    """Where caches, checkpoints, curves and the finished weights go."""
    seed: NonNegativeInt = 0
    labelled_tiles: NonNegativeInt = 640
    towns: PositiveInt = 16
    """Generated towns to train on; two more are kept for validation."""
    views_per_town: PositiveInt = 60
    frames_per_town: PositiveInt = 30
    """Whole frames for the ranking of words; two thirds as many again come from the imagery."""
    object_pairs: PositiveInt = 12_000
    """Pairs of crops whose frozen features are cached for MoPT, at 0.6 MB each."""
    descriptor: Schedule = Schedule(steps=12_000, batch_size=12, learning_rate=3e-3)
    ranker: Schedule = Schedule(steps=3000, batch_size=32, learning_rate=3e-3, weight_decay=0.1)
    mopt: Schedule = Schedule(steps=5000, batch_size=16, learning_rate=1.5e-3)


def read_config(path: Path) -> Config:
    """The config in a TOML file, or an InputError that names the setting at fault."""
    try:
        config = Config.model_validate(tomlkit.parse(path.read_text("utf-8-sig")).unwrap())
    except (OSError, UnicodeError, TOMLKitError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise InputError(f"{path}: {'; '.join(faults)}") from error

    def placed(other: Path) -> Path:
        return (path.parent / other.expanduser()).resolve()

    return config.model_copy(
        update={"imagery": tuple(map(placed, config.imagery)), "run_dir": placed(config.run_dir)}
    )
