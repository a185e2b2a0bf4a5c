"""A bag's .mcap file: by its index through rosbags, or record by record where that is lost."""

from __future__ import annotations

import io
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO

import lz4.frame  # type: ignore[import-untyped]
import zstandard
from rosbags.rosbag2 import Reader

from mopt_ros.errors import InputError
from mopt_ros.replay.storage import Record, Topic

_MAGIC = b"\x89MCAP0\r\n"
_SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _DATA_END = 0x03, 0x04, 0x05, 0x06, 0x0F
_START = struct.Struct("<BQ")  # a record's kind and length
_MESSAGE_START = struct.Struct("<HIQQ")  # channel, sequence, log time and publish time
_CHUNK_START_BYTES = 28  # two times, the plain size and a checksum


class McapFile:
    """See Storage."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._channels: dict[int, tuple[str, str, str]] = {}
        with path.open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise InputError(f"{path} is empty or not an MCAP file")
        self._reader: Reader | None = None
        try:
            reader = Reader(path)
            reader.open()
        except Exception:  # rosbags passes on whatever a broken index causes
            self.damaged = True
            counts = Counter(name for name, _, _ in self._scan())
            self.topics = [Topic(*each, counts[each[0]]) for each in set(self._channels.values())]
        else:
            self._reader, self.damaged = reader, False
            self.topics = [
                Topic(each.topic, each.msgtype, each.msgdef.data, each.msgcount)
                for each in reader.connections
            ]

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """See Storage."""
        read_ns = -1
        if self._reader:
            wanted = [each for each in self._reader.connections if each.topic in topics]
            try:
                for connection, read_ns, data in self._reader.messages(wanted) if wanted else ():
                    yield connection.topic, read_ns, data
                return
            except Exception:  # or a broken chunk
                self.damaged = True
        yield from (each for each in self._scan() if each[0] in topics and each[1] > read_ns)

    def close(self) -> None:
        """See Storage."""
        if self._reader:
            self._reader.close()

    def _scan(self) -> Iterator[Record]:
        schemas: dict[int, tuple[str, str]] = {}
        for kind, body in self._unchunked():
            record = io.BytesIO(body)
            try:
                if kind == _SCHEMA:
                    number, name, _, definition = _number(record), *_texts(record, 3)
                    schemas[number] = name, definition
                elif kind == _CHANNEL:
                    number, schema, topic = _number(record), _number(record), *_texts(record, 1)
                    self._channels[number] = (topic, *schemas[schema])
                elif kind == _MESSAGE:
                    number, _, arrival_ns, _ = _MESSAGE_START.unpack_from(body)
                    yield self._channels[number][0], arrival_ns, body[_MESSAGE_START.size :]
            except (KeyError, struct.error):
                continue

    def _unchunked(self) -> Iterator[tuple[int, bytes]]:
        with self._path.open("rb") as file:
            file.seek(len(_MAGIC))
            for kind, body, whole in _records(file):
                if kind == _CHUNK:
                    inner = _records(io.BytesIO(_unpacked(body)))
                    yield from ((kind, body) for kind, body, whole in inner if whole)
                elif whole:
                    yield kind, body


def _records(file: BinaryIO) -> Iterator[tuple[int, bytes, bool]]:
    """Each record's kind and body, and whether that is whole."""
    start = file.tell()
    size = file.seek(0, io.SEEK_END)
    file.seek(start)
    head = file.read(_START.size)
    while len(head) == _START.size and head[0] not in (0, _DATA_END):
        kind, length = _START.unpack(head)
        body = file.read(min(length, size - file.tell()))
        head = file.read(_START.size)
        # After a power loss a file may end in zeros, which start somewhere in the last record.
        zeroed = head[:1] == b"\0" and body.endswith(b"\0")
        yield kind, body.rstrip(b"\0") if zeroed else body, len(body) == length and not zeroed


def _unpacked(chunk: bytes) -> bytes:
    """A chunk's records, or as many as there are in its beginning."""
    file = io.BytesIO(chunk)
    file.seek(_CHUNK_START_BYTES)
    (compression,) = _texts(file, 1)
    packed = file.read()[8:]
    try:
        if compression == "zstd":
            return zstandard.ZstdDecompressor().decompressobj().decompress(packed)
        if compression == "lz4":
            return bytes(lz4.frame.LZ4FrameDecompressor().decompress(packed))
    except (zstandard.ZstdError, RuntimeError):
        return b""
    return b"" if compression else packed


def _number(file: BinaryIO, size: int = 2) -> int:
    return int.from_bytes(file.read(size), "little")


def _texts(file: BinaryIO, count: int) -> list[str]:
    return [file.read(_number(file, 4)).decode(errors="replace") for _ in range(count)]
