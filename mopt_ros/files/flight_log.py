"""The flight log: a line of JSON that names the format, then one for each fix.

Each line is handed to the kernel whole and at once, so killing the process loses nothing, and a
line that a full disk or a power cut has torn costs that line alone.
"""

from __future__ import annotations

import itertools
import json
import math
import os
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from mopt_ros.errors import InputError
from mopt_ros.geometry.datum import Datum
from mopt_ros.locate.fix import Candidate, Fix, Position, Status
from mopt_ros.track import State, Update
from mopt_ros.track.update import FOLLOWED

FORMAT = 1
_KIND = "mopt_ros flight log"
_TRACKED_PERIOD_S = 1.0
_MAX_UNWRITTEN = 20_000  # 30 MB
_MAX_UNFOLLOWED = 1024


def default_log_dir() -> Path:
    """The flight logs' folder, under `XDG_STATE_HOME`."""
    return user_state_path("mopt_ros") / "flights"


@dataclass(frozen=True)
class LogEntry:
    """An update, the computer's time when it was made, and the frame's stamp."""

    update: Update
    prompt: int
    """Counts the log's prompts. Unlike an id, it is never used again."""
    time: str
    stamp_s: float
    simulated: bool


class FlightLog:
    """An append-only JSON Lines log in `folder`, with `about` in its header line.

    The file is created with the first entry.
    """

    def __init__(self, folder: Path, about: Mapping[str, str]) -> None:
        self.path = folder / f"{datetime.now(timezone.utc):%Y%m%dT%H%M%SZ}-{os.getpid()}.jsonl"
        self.problem = ""
        """Why entries are waiting in memory."""
        # Keyed so that, while the disk is full, an object's newer fix replaces its older one.
        self._unwritten: dict[object, str] = {
            "header": json.dumps({"kind": _KIND, "format": FORMAT, **about})
        }
        self._last: dict[str, tuple[int, float, Position | None]] = {}
        self._unfollowed: dict[str, int] = {}
        """The numbers of recent answers without an object, which a search may yet correct."""
        self._numbers = itertools.count(1)
        self._file: int | None = None
        self._is_torn = False
        self._lock = threading.Lock()

    def add(
        self, update: Update, stamp_s: float, *, simulated: bool, followed: bool = True
    ) -> None:
        """Logs each change of state or status, and a changed position at most once a second."""
        now, position = time.monotonic(), update.fix.position
        is_first = update.state is State.FIRST
        with self._lock:
            unknown = self._unfollowed.get(update.id, 0), -math.inf, None
            number, last, logged = self._last.get(update.id, unknown)
            if not update.is_news and (now - last < _TRACKED_PERIOD_S or position == logged):
                return
            number = next(self._numbers) if is_first else number
            if update.state is State.CANCELLED:
                self._last.pop(update.id, None)
            elif followed and update.fix.status in FOLLOWED:
                self._last[update.id] = number, now, position
            elif followed:
                self._unfollowed.pop(update.id, None)
                self._unfollowed[update.id] = number
                if len(self._unfollowed) > _MAX_UNFOLLOWED:
                    del self._unfollowed[next(iter(self._unfollowed))]
            record = {
                "time": datetime.now(timezone.utc).isoformat(timespec="milliseconds"),
                "stamp_s": stamp_s, "prompt": number, "id": update.id, "text": update.text,
                "state": update.state, "simulated": simulated, "fix": asdict(update.fix),
            }  # fmt: skip
            self._unwritten.pop((number, is_first), None)
            # Refusals leave room for fixes.
            if len(self._unwritten) < _MAX_UNWRITTEN // (1 if position else 4):
                self._unwritten[number, is_first] = json.dumps(record, default=float)
            self._write()

    def sync(self) -> None:
        """Retries the unwritten entries, and calls fsync, which can be slow."""
        with self._lock:
            if self.problem:
                self._write()
        try:
            if self._file is not None:
                os.fsync(self._file)
        except OSError as error:
            self.problem = f"cannot write the flight log {self.path}: {error.strerror}"

    def close(self) -> None:
        """Syncs and closes the file."""
        self.sync()
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def _write(self) -> None:
        try:
            if self._file is None:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._file = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            while self._unwritten:
                key = next(iter(self._unwritten))
                line = ("\n" * self._is_torn + self._unwritten[key] + "\n").encode()
                written = os.write(self._file, line)
                self._is_torn = written < len(line)
                if self._is_torn:
                    raise OSError(0, "the disk is full")
                del self._unwritten[key]
            self.problem = ""
        except OSError as error:
            self.problem = (
                f"cannot write the flight log {self.path} ({error.strerror}): "
                "fixes wait in memory until that is mended"
            )


def read_log(path: Path) -> Iterator[LogEntry | None]:
    """Each entry in order, and None for each torn line."""
    has_header = False
    try:
        with path.open("rb") as file:
            for line in filter(bytes.strip, file):
                try:
                    record = json.loads(line.strip(b"\0"))
                    if "kind" in record:
                        has_header = _check_header(path, record)
                    elif has_header:
                        yield _entry(record)
                except (ValueError, LookupError, TypeError):
                    yield None
    except OSError as error:
        raise InputError(f"cannot read the flight log {path}: {error.strerror}") from error
    if not has_header:
        raise InputError(f"{path} is not a flight log")


def _check_header(path: Path, header: Mapping[str, Any]) -> bool:
    if header["kind"] == _KIND and header["format"] != FORMAT:
        raise InputError(
            f"{path} has format {header['format']}, and this version reads {FORMAT}: upgrade it"
        )
    return bool(header["kind"] == _KIND)


def _entry(record: Mapping[str, Any]) -> LogEntry:
    values = {name: _frozen(value) for name, value in record["fix"].items()}
    values |= {
        "status": Status(values["status"]),
        "position": _position(values["position"]),
        "camera": _position(values["camera"]),
        "candidates": tuple(
            Candidate(_frozen(one["frame_box"]), one["score"]) for one in values["candidates"]
        ),
    }
    update = Update(record["id"], State(record["state"]), Fix(**values), record["text"])
    return LogEntry(
        update, record["prompt"], record["time"], record["stamp_s"], record["simulated"]
    )


def _position(values: Mapping[str, Any] | None) -> Position | None:
    if values is None:
        return None
    datum = values["altitude_datum"] and Datum(values["altitude_datum"])
    covariance = _frozen(values["covariance_m2"])
    return Position(**{**values, "covariance_m2": covariance, "altitude_datum": datum})


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
