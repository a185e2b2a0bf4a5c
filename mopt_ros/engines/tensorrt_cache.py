"""The cache file of a TensorRT engine, with a checksum and the variants that failed before it."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from mopt_ros.core.atomic import replacing
from mopt_ros.engines.tensorrt_build import FALLBACK_ORDER, BuildVariant
from mopt_ros.errors import EngineError

FORMAT = 1
"""Raise it when the file's layout, FALLBACK_ORDER or the builder's settings change."""


@dataclass(frozen=True)
class CachedEngine:
    """A serialised engine and the fault of each faster variant. If all failed, `plan` is empty."""

    plan: bytes
    faults: tuple[str, ...]

    @property
    def variant(self) -> BuildVariant:
        """The variant of the plan."""
        return FALLBACK_ORDER[len(self.faults)]

    @classmethod
    def read(cls, path: Path) -> CachedEngine:
        """Reads and checks a cache file, since TensorRT may crash on a damaged plan."""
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
