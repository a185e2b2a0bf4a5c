"""Finds the shipped weights and the cached bundle, and exports the bundle if it is missing."""

from __future__ import annotations

import hashlib
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from mopt_ros.core.cache import cache_dir
from mopt_ros.core.digest import file_sha256
from mopt_ros.engines.bundle import FORMAT, Bundle
from mopt_ros.errors import BundleError

GRAPHS_VERSION = 1
"""Raise it when the same weights export to graphs that compute something else."""

_EXPORT_NEEDS = ("torch", "transformers", "safetensors", "onnx", "onnxruntime", "mopt_training")
_PACKAGE = Path(__file__).resolve().parents[1]


def shipped_models_dir() -> Path:
    """The folder of our trained weights."""
    # Both builds copy the weights into the package; in a checkout they lie beside it.
    installed = _PACKAGE / "models"
    return installed if installed.is_dir() else _PACKAGE.parent / "models"


def default_bundle_dir() -> Path:
    """The cached bundle's folder, named by a hash of the shipped weights and GRAPHS_VERSION."""
    models = shipped_models_dir()
    weights = sorted(models.glob("*.safetensors"))
    if not weights:
        raise BundleError(f"{models} holds no weights (*.safetensors): reinstall the package")
    contents = "".join(path.name + file_sha256(path) for path in weights)
    key = hashlib.sha256(f"{GRAPHS_VERSION} {contents}".encode()).hexdigest()[:16]
    return cache_dir() / "bundles" / f"v{FORMAT}-{key}"


def find_bundle(path: Path | None = None) -> Bundle:
    """The named bundle; else the cached one, which is exported first if need be."""
    if path is None:
        path = default_bundle_dir()
        if not path.exists():
            _export(path)
    return Bundle.open(path)


def _export(directory: Path) -> None:
    """A child process does it, because onboard processes never load torch."""
    remedy = (
        "on a workstation with the `train` extra, run `mopt export` and copy the folder that it "
        f"makes to {directory}, or name it with --bundle or bundle:="
    )
    if missing := [name for name in _EXPORT_NEEDS if find_spec(name) is None]:
        raise BundleError(f"no model bundle, and no {missing[0]} to make one: {remedy}")
    folders = [str(directory), str(shipped_models_dir())]
    command = [sys.executable, "-m", "mopt_training.export", *folders]
    # Standard output belongs to the caller's results, so the child's goes to standard error.
    if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=2, check=False).returncode:
        raise BundleError(f"no model bundle, and the export failed as shown above: {remedy}")
