"""Two-dimensional Fourier transforms of many small pictures at once, as matrix products.

Unlike an FFT, they spend nothing on padding or on results that are not wanted, and need no SciPy,
which is slow to import. Pictures are stacked along the last axes.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from mopt_ros.core.arrays import Array


def spectra_of(pictures: Array, shape: tuple[int, int]) -> Array:
    """NumPy's `rfft2` over the first two axes, with zeros to fill `shape`."""
    rows, columns, *others = pictures.shape
    across = _waves(shape[1])[: shape[1] // 2 + 1, :columns]
    flat = pictures.reshape(rows, columns, -1)
    half = np.empty((rows, len(across), flat.shape[2]), np.complex64)
    half.real, half.imag = across.real.copy() @ flat, across.imag.copy() @ flat
    whole: Array = _waves(shape[0])[:, :rows] @ half.reshape(rows, -1)
    return whole.reshape(shape[0], len(across), *others)


def pictures_of(spectra: Array, shape: tuple[int, int], wanted: tuple[int, int]) -> Array:
    """The first `wanted` rows and columns of the pictures that have these spectra."""
    rows, kept, *others = spectra.shape
    half = _waves(rows)[: wanted[0]].conj() @ spectra.reshape(rows, -1)
    half = half.reshape(wanted[0], kept, -1)
    # All but the constant and the fastest wave stand for their mirror image too.
    twice = np.float32(1) + (2 * np.arange(kept) % shape[1] > 0)
    across = _waves(shape[1])[: wanted[1], :kept] * twice / np.float32(shape[0] * shape[1])
    whole: Array = across.real.copy() @ half.real.copy() + across.imag.copy() @ half.imag.copy()
    return whole.reshape(*wanted, *others)


@lru_cache(maxsize=64)
def _waves(size: int) -> Array:
    steps = np.arange(size)
    waves: Array = np.exp(-2j * np.pi / size * np.outer(steps, steps)).astype(np.complex64)
    return waves
