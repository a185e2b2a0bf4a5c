"""Polls a condition with a timeout, for programs that drive other processes."""

from __future__ import annotations

import subprocess
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from mopt_ros.errors import MoptError

_T = TypeVar("_T")
_PERIOD_S = 0.02


def wait_until(
    what: str,
    condition: Callable[[], _T],
    timeout_s: float,
    *,
    processes: Mapping[str, subprocess.Popen[bytes]] | None = None,
    idle: Callable[[float], object] = time.sleep,
) -> _T:
    """Returns the first true value of `condition()`.

    Raises MoptError on a timeout, or as soon as one of the named `processes` has exited. Between
    polls it calls `idle(seconds)`, which may spin a ROS executor instead of sleeping.
    """
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        for name, process in (processes or {}).items():
            if process.poll() is not None:
                raise MoptError(f"{name} has stopped")
        if time.monotonic() > deadline:
            raise MoptError(f"timed out after {timeout_s:g} s waiting for {what}")
        idle(_PERIOD_S)
    return value
