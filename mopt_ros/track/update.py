"""What the tracker says about one object in one frame."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from mopt_ros.locate import Fix, Status

FOLLOWED = (Status.MATCHED, Status.TELEMETRY)
"""An ambiguous answer is not followed, since it may be of the wrong object."""


class State(str, Enum):
    """Where an object is in its life."""

    FIRST = "first"
    """The answer to the prompt."""
    TRACKED = "tracked"
    """Seen in this frame."""
    LOST = "lost"
    """No longer seen. The position is the last known one."""
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Update:
    """`id` and `text` are the prompt's."""

    id: str
    state: State
    fix: Fix
    text: str = ""
    is_news: bool = True
    """False when only the frame is new: the object was tracked before, with the same status."""
