"""The data that the console receives from the agent, and its interface for requests."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, Protocol

from mopt_ros.locate.fix import Fix
from mopt_ros.locate.prompt import Prompt


@dataclass(frozen=True)
class ObjectReport:
    """One object's fix and tracking state in one frame."""

    id: str
    stamp_ns: int
    state: Literal["first", "tracked", "lost", "cancelled"]
    fix: Fix
    text: str = ""
    simulated: bool = False


@dataclass(frozen=True)
class AgentStatus:
    """The agent's heartbeat: its objects, its problems and the camera's position."""

    objects: tuple[ObjectReport, ...] = ()
    problems: tuple[str, ...] = ()
    camera: tuple[float, float] | None = None
    """Latitude and longitude, as the footprint's corners are."""
    camera_matched: bool = False
    heading_deg: float | None = None
    footprint: tuple[tuple[float, float], ...] = ()
    simulated: bool = False


@dataclass(frozen=True)
class PreviewFrame:
    """A downscaled JPEG frame. Its size and its objects' pixels are the full image's."""

    stamp_ns: int
    width: int
    height: int
    jpeg: bytes
    objects: tuple[ObjectReport, ...] = ()


class AgentLink(Protocol):
    """The console's requests to the agent. None of them blocks."""

    def prompt(self, object_id: str, stamp_ns: int, prompt: Prompt) -> None:
        """Ask about the frame with this stamp."""

    def cancel(self, object_id: str) -> None:
        """Stop following an object."""

    def hold(self, stamp_ns: int) -> None:
        """Keep a frame for later prompts."""
