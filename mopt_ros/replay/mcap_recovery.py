"""Recovers the messages of a damaged .mcap file by a linear scan.

`mcap` parses each record. Its StreamReader is not used, since it stops at the first bad record and
drops a last chunk that was cut short.
"""

from __future__ import annotations

import io
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import lz4.frame  # type: ignore[import-untyped]
import zstandard
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, Message, Schema
from mcap.stream_reader import MAGIC_SIZE, read_magic

from mopt_ros.errors import InputError
from mopt_ros.replay.storage import Record, Topic

_RECORD_HEADER = struct.Struct("<BQ")  # opcode and length
# lz4 raises RuntimeError, and a garbled length OverflowError.
_DAMAGE = (
    McapError, struct.error, zstandard.ZstdError, KeyError, OverflowError, RuntimeError, ValueError,
)  # fmt: skip


class McapRecovery:
    """The Storage of an .mcap file whose index, end or chunks are lost."""

    def __init__(self, path: Path) -> None:
        self._path, self.damaged = path, True
        self._channels: dict[int, tuple[str, str, str]] = {}
        with path.open("rb") as file:
            try:
                read_magic(ReadDataStream(file))
            except _DAMAGE:
                raise InputError(f"{path} is empty or not an MCAP file") from None
        counts = Counter(topic for topic, _, _ in self._scan())
        self.topics = [Topic(*each, counts[each[0]]) for each in set(self._channels.values())]

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """The whole messages on these topics, in the file's order."""
        return (record for record in self._scan() if record[0] in topics)

    def close(self) -> None:
        """Does nothing: each scan opens the file for itself."""

    def _scan(self) -> Iterator[Record]:
        schemas: dict[int, Schema] = {}
        for opcode, body in self._unchunked():
            stream = ReadDataStream(io.BytesIO(body))
            with suppress(*_DAMAGE):
                if opcode == Opcode.SCHEMA:
                    schema = Schema.read(stream)
                    schemas[schema.id] = schema
                elif opcode == Opcode.CHANNEL:
                    channel = Channel.read(stream)
                    schema = schemas[channel.schema_id]
                    definition = schema.data.decode(errors="replace")
                    self._channels[channel.id] = channel.topic, schema.name, definition
                elif opcode == Opcode.MESSAGE:
                    message = Message.read(stream, len(body))
                    yield self._channels[message.channel_id][0], message.log_time, message.data

    def _unchunked(self) -> Iterator[tuple[int, bytes]]:
        with self._path.open("rb") as file:
            file.seek(MAGIC_SIZE)
            for opcode, body, whole in _split_records(file):
                if opcode == Opcode.CHUNK:
                    inner = _split_records(io.BytesIO(_decompress_chunk(body)))
                    yield from ((opcode, body) for opcode, body, whole in inner if whole)
                elif whole:
                    yield opcode, body


def _split_records(file: BinaryIO) -> Iterator[tuple[int, bytes, bool]]:
    """Each record's opcode and body, and whether the body is whole."""
    start = file.tell()
    size = file.seek(0, io.SEEK_END)
    file.seek(start)
    header = file.read(_RECORD_HEADER.size)
    while len(header) == _RECORD_HEADER.size and header[0] not in (0, Opcode.DATA_END):
        opcode, length = _RECORD_HEADER.unpack(header)
        body = file.read(min(length, size - file.tell()))
        header = file.read(_RECORD_HEADER.size)
        # After a power loss a file may end in zeros, which start somewhere in the last record.
        zeroed = header[:1] == b"\0" and body.endswith(b"\0")
        yield opcode, body.rstrip(b"\0") if zeroed else body, len(body) == length and not zeroed


def _decompress_chunk(body: bytes) -> bytes:
    """A chunk's records. Streaming decompressors also give the start of a truncated one."""
    with suppress(*_DAMAGE):
        chunk = Chunk.read(ReadDataStream(io.BytesIO(body)))
        if chunk.compression == "zstd":
            return zstandard.ZstdDecompressor().decompressobj().decompress(chunk.data)
        if chunk.compression == "lz4":
            return bytes(lz4.frame.LZ4FrameDecompressor().decompress(chunk.data))
        if not chunk.compression:
            return bytes(chunk.data)
    return b""
