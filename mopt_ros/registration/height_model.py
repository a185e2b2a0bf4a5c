"""Scanline stereo between the frame and the map, as a linear-chain conditional random field.

The chain runs outwards along the radial strips. A row's state is its kind of surface and its
disparity, which level surfaces keep, walls raise by one a row, and occlusions lower. Emissions are
log-linear in the stereo cues. `mopt_training.heights` fits the coefficients.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.engines import shipped_models_dir
from mopt_ros.errors import BundleError
from mopt_ros.registration.radial_strips import DISPARITIES, ROWS
from mopt_ros.registration.stereo_cues import MAP_ROWS, StereoCues

FORMAT = 1
"""Raise it when the cues, the strips or the moves change their meaning."""
FILE_NAME = "heights.json"


class Surface(IntEnum):
    """What a row of the frame shows."""

    GROUND = 0
    WALL = 1
    ROOF = 2
    CROWN = 3


_RISES = DISPARITIES - DISPARITIES[:, None]
MOVES = np.array(
    [
        _RISES == 0,
        _RISES == 1,
        _RISES == -1,
        (_RISES < -1) * np.exp(-abs(_RISES) / 6) / 5,
        (_RISES < -1) / 30,
        (_RISES > 1) * np.exp(-abs(_RISES) / 2),
    ],
    np.float32,
)
"""(moves, from, to): level, up, down, a short drop, any drop, and the jump onto an overhang."""
_IS_SMOOTH = np.kron(np.eye(len(Surface)), abs(_RISES) <= 1).astype(np.float32)
# No state is ruled out, so the recursions cannot underflow.
_LEAST = 1e-8


@dataclass(frozen=True, eq=False)
class HeightModel:
    """(cues, surfaces) weights for each part of the cues, and the moves' log weights."""

    pair: Array
    frame: Array
    map: Array
    height: Array
    breaks: Array
    """(the frame's cues, 1): for a change of surface or a jump, which come at edges."""
    moves: Array
    """(moves, surface before, surface after)."""

    def marginals(self, cues: StereoCues, rows: range, xp: ModuleType = np) -> Array:
        """(..., rows, surfaces, disparities) probabilities, by the forward-backward algorithm.

        Fitting passes batches of tensors, and torch as `xp`.
        """
        scores = (
            cues.pair @ self.pair
            + (cues.frame @ self.frame)[..., None, :]
            + (cues.map @ self.map)[..., MAP_ROWS, :]
            + (cues.height @ self.height)[..., None, :, :]
        ).swapaxes(-1, -2)
        scores = scores.reshape(*scores.shape[:-2], -1)
        emissions = list(
            xp.moveaxis(xp.exp(scores - xp.amax(scores, -1)[..., None]) + _LEAST, -2, 0)
        )
        transitions = xp.einsum("mab,mde->adbe", xp.exp(self.moves), xp.asarray(MOVES))
        transitions = transitions.reshape(scores.shape[-1], -1) + _LEAST
        smooth = transitions * xp.asarray(_IS_SMOOTH)
        broken = transitions - smooth
        breaks = list(xp.moveaxis(xp.exp(cues.frame @ self.breaks), -2, 0))
        forward, backward = [_normalised(emissions[0])], [xp.ones_like(emissions[0])]
        for row in range(1, rows.stop):
            moved = forward[-1] @ smooth + breaks[row] * (forward[-1] @ broken)
            forward.append(_normalised(moved * emissions[row]))
        for row in range(ROWS - 1, rows.start, -1):
            onward = backward[-1] * emissions[row]
            backward.append(_normalised(onward @ smooth.T + breaks[row] * (onward @ broken.T)))
        both = xp.stack([forward[row] * backward[ROWS - 1 - row] for row in rows], -2)
        return _normalised(both).reshape(*both.shape[:-1], len(Surface), -1)

    def to_json(self) -> str:
        """The text of the file, with one line for each part."""
        parts = {
            part.name: getattr(self, part.name).astype(float).round(3) for part in fields(self)
        }
        lines = (f'"{name}": {json.dumps(values.tolist())}' for name, values in parts.items())
        return f'{{"format": {FORMAT},\n' + ",\n".join(lines) + "}\n"

    @classmethod
    def read(cls, path: Path) -> HeightModel:
        """BundleError if the file is missing, damaged or of another format."""
        try:
            stored = json.loads(path.read_text())
            if stored["format"] != FORMAT:
                raise ValueError(f"its format is {stored['format']}, not {FORMAT}")
            return cls(*(np.array(stored[part.name], np.float32) for part in fields(cls)))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise BundleError(f"cannot read {path} ({error}): reinstall the package") from error


@cache
def shipped_height_model() -> HeightModel:
    """The coefficients that come with the package."""
    return HeightModel.read(shipped_models_dir() / FILE_NAME)


def _normalised(weights: Array) -> Array:
    shares: Array = weights / weights.sum(-1)[..., None]
    return shares
