"""One .mcap or .db3 file of a bag, read by `rosbags` and recovered where that fails."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from rosbags.rosbag2 import Reader

from mopt_ros.replay.mcap_recovery import McapRecovery
from mopt_ros.replay.sqlite_recovery import SqliteRecovery, has_write_ahead_log
from mopt_ros.replay.storage import Record, Storage, Topic


class BagFile:
    """A read-only storage file. Opening raises InputError if nothing in it can be read."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._reader: Reader | None = None
        self._recovery: Storage | None = None
        # rosbags would silently leave out the messages in a write-ahead log.
        if not has_write_ahead_log(path):
            with suppress(Exception):  # rosbags passes on whatever damage causes
                reader = Reader(path)
                reader.open()
                self._reader = reader
        if self._reader is None:
            self.topics = self._recovered().topics
        else:
            self.topics = [
                Topic(each.topic, each.msgtype, each.msgdef.data, each.msgcount)
                for each in self._reader.connections
            ]

    @property
    def damaged(self) -> bool:
        """Whether part of the file is lost, which may show only while it is read."""
        return self._recovery is not None and self._recovery.damaged

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """All readable messages on these topics, in the order of arrival."""
        read_ns = -1
        if self._reader is not None:
            wanted = [each for each in self._reader.connections if each.topic in topics]
            with suppress(Exception):
                for connection, read_ns, data in self._reader.messages(wanted) if wanted else ():
                    yield connection.topic, read_ns, data
                return
            self._recovered().damaged = True
        yield from (each for each in self._recovered().records(topics) if each[1] > read_ns)

    def close(self) -> None:
        """Closes the file."""
        for opened in (self._reader, self._recovery):
            if opened is not None:
                opened.close()

    def _recovered(self) -> Storage:
        if self._recovery is None:
            is_mcap = self._path.suffix == ".mcap"
            self._recovery = McapRecovery(self._path) if is_mcap else SqliteRecovery(self._path)
        return self._recovery
