"""Loads other people's JSON and pickles, runs no code in them, and checks their shape."""

from __future__ import annotations

import io
import json
import pickle
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import numpy as np
import torch
from pydantic import TypeAdapter, ValidationError

from mopt_ros.errors import InputError
from mopt_training.config import faults

T = TypeVar("T")


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")


def read_json(path: Path, shape: type[T]) -> T:
    """A JSON file as a `shape`."""
    return _read(path, shape, json.loads)


def read_pickle(path: Path, shape: type[T]) -> T:
    """A pickle of plain lists, dicts, strings and numbers, perhaps Python 2's, as a `shape`."""
    return _read(
        path, shape, lambda data: _PlainUnpickler(io.BytesIO(data), encoding="utf-8").load()
    )


def read_torch_pickle(path: Path, shape: type[T]) -> T:
    """A file of `torch.save` that holds plain values and NumPy's numbers, as a `shape`."""
    return _read(path, shape, _torch_values)


def _read(path: Path, shape: type[T], parse: Callable[[bytes], object]) -> T:
    try:
        values = parse(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise InputError(f"cannot read {path}: {' '.join(str(error).split())}") from error
    try:
        return TypeAdapter(shape).validate_python(values)
    except ValidationError as error:
        raise InputError(f"{path} has another layout: {faults(error)[0]}") from error


def _torch_values(data: bytes) -> object:
    scalar = np.float64(0).__reduce__()[0]
    allowed: list[Any] = [
        np.dtype,
        *(type(np.dtype(kind)) for kind in ("f4", "f8", "i4", "i8")),
        *((scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")),
    ]
    try:
        with torch.serialization.safe_globals(allowed), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except Exception as error:
        # Torch's own message is a page long, and advises running the file's code.
        raise ValueError("it is damaged, or holds more than plain values") from error
