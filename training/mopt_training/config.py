"""The settings of a training run, read from a TOML file."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, TypeVar

import tomlkit
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from tomlkit.exceptions import TOMLKitError

from mopt_ros.errors import InputError


def _placed(path: Path, info: ValidationInfo) -> Path:
    folder: Path | None = info.context
    return (folder / path.expanduser()).resolve() if folder else path


ConfigPath = Annotated[Path, AfterValidator(_placed)]
"""A path that starts at the config file's folder unless it is absolute."""


class Settings(BaseModel):
    """A table of a config file, which refuses keys that it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


AnySettings = TypeVar("AnySettings", bound=Settings)


class Schedule(Settings):
    """The optimiser's settings for one network. `batch_size` is for each process."""

    steps: PositiveInt
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 1e-4
    weight_decay: float = Field(default=0.02, ge=0)
    checkpoint_every: PositiveInt = 250


class Config(Settings):
    """The settings of `mopt train`. Relative paths start at the config file's folder."""

    imagery: tuple[ConfigPath, ...] = Field(min_length=1)
    """Folders of overhead pictures."""
    run_dir: ConfigPath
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

    @field_validator("descriptor", "ranker", "mopt", mode="before")
    @classmethod
    def _over_defaults(cls, table: object, info: ValidationInfo) -> object:
        """A key that a schedule leaves out keeps that network's default."""
        default: Schedule = cls.model_fields[str(info.field_name)].default
        return default.model_dump() | table if isinstance(table, dict) else table


def read_config(path: Path) -> Config:
    """The config of `mopt train`."""
    return read_settings(path, Config)


def read_settings(path: Path, kind: type[AnySettings]) -> AnySettings:
    """The settings in a TOML file, or an InputError that names the setting at fault."""
    try:
        table = tomlkit.parse(path.read_text("utf-8-sig")).unwrap()
        return kind.model_validate(table, context=path.parent)
    except (OSError, UnicodeError, TOMLKitError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except ValidationError as error:
        raise InputError(f"{path}: {'; '.join(faults(error))}") from error


def faults(error: ValidationError) -> list[str]:
    """Each fault as its place and what is wrong there."""
    return [
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ")
        for fault in error.errors()
    ]
