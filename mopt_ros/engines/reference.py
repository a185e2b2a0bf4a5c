"""Compares a back end's outputs with PyTorch's reference outputs."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.engines.bundle import TensorSpec

TOLERANCES = {"fp32": 0.005, "fp16": 0.02, "int8": 0.2}
"""By precision, a few times what rounding causes. One wrong attention layer causes 0.07 or more."""
_OUTLIER = 20


def find_mismatch(
    outputs: Mapping[str, Array], expected: Mapping[str, Array], tolerance: float
) -> str | None:
    """How the outputs differ from the expected ones, or None if they agree.

    Integers must be equal. A float's error is relative to the sum of its own size and the tensor's
    typical size. That is a median, so a few huge values (masked logits, a ViT's outlier channels)
    cannot hide errors in the rest. The errors' root mean square may reach `tolerance`, and a single
    one twenty times that.
    """
    for name, wanted in expected.items():
        found = outputs[name]
        if TensorSpec.of(found) != TensorSpec.of(wanted):
            return f"'{name}' is {TensorSpec.of(found)}, not {TensorSpec.of(wanted)}"
        if wanted.dtype.kind != "f":
            if not np.array_equal(found, wanted):
                return f"'{name}' differs in {np.count_nonzero(found != wanted)} values"
            continue
        if not (np.isfinite(found).all() and np.isfinite(wanted).all()):
            return f"'{name}' is not finite"
        size = np.abs(wanted)
        typical = np.median(size[size > 0]) if size.any() else 1.0
        errors = np.abs(found - wanted) / (size + typical)
        error = max(float(np.sqrt(np.mean(errors**2))), float(errors.max()) / _OUTLIER)
        if error > tolerance:
            return f"'{name}' has a relative error of {error:.2g}, above {tolerance:g}"
    return None
