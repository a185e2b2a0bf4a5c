"""Finished weights: one safetensors file a network, in half precision, with a format version."""

from __future__ import annotations

from pathlib import Path
from typing import TypeVar

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import nn

from mopt_ros.core.atomic import replacing
from mopt_ros.errors import BundleError

FORMAT = "1"
Network = TypeVar("Network", bound=nn.Module)


def save_weights(network: nn.Module, folder: Path, name: str) -> None:
    """Writes `name`.safetensors."""
    tensors = {
        key: (value.half() if value.ndim > 1 and value.is_floating_point() else value)
        .cpu()
        .contiguous()
        for key, value in network.state_dict().items()
    }
    with replacing(folder / f"{name}.safetensors") as partial:
        partial.write_bytes(save(tensors, {"format": FORMAT}))


def load_weights(network: Network, folder: Path, name: str) -> Network:
    """`network` with the weights of `name`.safetensors, ready for inference."""
    path = folder / f"{name}.safetensors"
    try:
        with safe_open(path, "pt") as file:
            version = (file.metadata() or {}).get("format")
        if version != FORMAT:
            raise BundleError(f"{path} has format {version}; this version reads {FORMAT}")
        network.load_state_dict(load_file(path))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise BundleError(f"cannot load {path}: {str(error).splitlines()[0]}") from error
    return network.eval()
