"""Recovers the messages of a .db3 file that is damaged or has a write-ahead log."""

from __future__ import annotations

import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from operator import itemgetter
from pathlib import Path

from mopt_ros.errors import InputError
from mopt_ros.replay.storage import Record, Topic

_MAX_LOST_IN_A_ROW = 5000
_ROWS = "SELECT id, topic_id, timestamp FROM messages"


def has_write_ahead_log(path: Path) -> bool:
    """Whether messages lie in a log beside the file, as after a recording that was killed."""
    log = path.with_name(f"{path.name}-wal")
    return log.exists() and log.stat().st_size > 0


class SqliteRecovery:
    """The Storage of a .db3 file, read row by row so that a lost page costs only its own rows."""

    def __init__(self, path: Path) -> None:
        self.damaged = False
        mode = "mode=ro" if has_write_ahead_log(path) else "immutable=1"
        try:
            self._db = sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)
            try:
                self._db.execute("SELECT count(*) FROM sqlite_master").fetchall()
            except sqlite3.DatabaseError:
                # With this, SQLite opens a file that is shorter than its header says.
                self._db.execute("PRAGMA writable_schema = ON")
                self.damaged = True
            names = self._db.execute("SELECT id, name, type FROM topics").fetchall()
        except sqlite3.Error as error:
            raise InputError(f"cannot read {path}: {error}") from error
        definitions: dict[str, str] = {}
        with suppress(sqlite3.Error):  # Humble records none
            definitions.update(
                self._db.execute(
                    "SELECT topic_type, encoded_message_definition FROM message_definitions"
                )
            )
        self._rows = sorted(self._readable_rows(), key=itemgetter(2))
        self._names = {number: name for number, name, _ in names}
        counts = Counter(row[1] for row in self._rows)
        self.topics = [
            Topic(name, kind, definitions.get(kind, ""), counts[number])
            for number, name, kind in names
        ]

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """The readable messages on these topics, in the order of arrival."""
        for number, topic, arrival_ns in self._rows:
            if (name := self._names.get(topic, "")) in topics:
                try:
                    query = self._db.execute("SELECT data FROM messages WHERE id = ?", [number])
                    (data,) = query.fetchone()
                except (sqlite3.DatabaseError, TypeError):
                    self.damaged = True
                else:
                    yield name, arrival_ns, data

    def close(self) -> None:
        """Closes the database."""
        self._db.close()

    def _readable_rows(self) -> list[tuple[int, int, int]]:
        rows: list[tuple[int, int, int]] = []
        try:
            rows.extend(self._db.execute(f"{_ROWS} ORDER BY id"))
        except sqlite3.DatabaseError:
            # A scan ends at the first lost page, but the rows beyond it can be asked for singly.
            self.damaged, number = True, rows[-1][0] if rows else 0
            while number < (rows[-1][0] if rows else 0) + _MAX_LOST_IN_A_ROW:
                number += 1
                with suppress(sqlite3.DatabaseError):
                    rows.extend(self._db.execute(f"{_ROWS} WHERE id = ?", [number]))
        return [row for row in rows if isinstance(row[2], int)]
