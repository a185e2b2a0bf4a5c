"""The file in which an engine is kept, with how it was built and what was refused before it."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from mopt_ros.core.atomic import replacing
from mopt_ros.engines.tensorrt_build import LADDER, Form
from mopt_ros.errors import EngineError

FORMAT = 1
"""Raise it when the file's layout, the ladder or the builder's settings change."""


@dataclass(frozen=True)
class KeptEngine:
    """A plan, and the fault of each faster form. Where all forms are wrong, the plan is empty."""

    plan: bytes
    faults: tuple[str, ...]

    @property
    def form(self) -> Form:
        """The form of the plan."""
        return LADDER[len(self.faults)]

    @classmethod
    def read(cls, path: Path) -> KeptEngine:
        """EngineError if it is damaged: TensorRT trusts a plan, and may crash on a bad one."""
        try:
            with path.open("rb") as file:
                header, plan = json.loads(file.readline()), file.read()
            if header["format"] != FORMAT:
                raise EngineError("it is of another format")
            if header["sha256"] != hashlib.sha256(plan).hexdigest():
                raise EngineError("it is damaged")
            return cls(plan, tuple(header["faults"]))
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise EngineError(f"it cannot be read ({error})") from error

    def write(self, path: Path) -> None:
        """One line of JSON and then the plan, put in place at once."""
        digest = hashlib.sha256(self.plan).hexdigest()
        header = json.dumps({"format": FORMAT, "faults": self.faults, "sha256": digest})
        with replacing(path) as partial, partial.open("wb") as file:
            file.writelines([header.encode(), b"\n", self.plan])
