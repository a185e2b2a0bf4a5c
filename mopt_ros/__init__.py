"""Finds what a drone's operator points at on a satellite map."""

import os
from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mopt_ros.errors import MoptError
    from mopt_ros.files.photo import read_photo
    from mopt_ros.geometry.telemetry import Telemetry
    from mopt_ros.locate import Fix, Frame, Locator, Prompt

__all__ = ["Fix", "Frame", "Locator", "MoptError", "Prompt", "Telemetry", "read_photo"]

# ONNX Runtime and Hugging Face's libraries report usage unless these are set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

# In a checkout this folder would hide the generated `mopt_ros.msg`.
__path__ = extend_path(__path__, __name__)

_HOMES = {"MoptError": "errors", "Telemetry": "geometry.telemetry", "read_photo": "files.photo"}


def __getattr__(name: str) -> Any:
    """Imports a public name on first use: launch files load this package with no pip libraries."""
    if name not in __all__:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'locate')}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
