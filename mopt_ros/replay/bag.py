"""The messages of a ROS 2 bag, whole or cut off."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import zstandard
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)

from mopt_ros.core.atomic import temporary_folder
from mopt_ros.errors import InputError
from mopt_ros.replay.bag_file import BagFile
from mopt_ros.replay.storage import BAG_FILE, Topic

_IDL_PART = re.compile(r"^=+\nIDL: .*\n", re.MULTILINE)


@contextmanager
def open_bag(path: Path, packages: Sequence[Path] = ()) -> Iterator[Bag]:
    """Opens a bag's folder, or one of its files. `packages` have the .msg files that it lacks."""
    files, notes = [path], []
    if not BAG_FILE.fullmatch(path.name) or path.is_dir():
        folder = path if path.is_dir() else path.parent
        files = _files_in(folder)
        if not (folder / "metadata.yaml").exists():
            notes.append(f"{folder} has no metadata.yaml, so its recording was cut off")
    with ExitStack() as stack:
        storages: dict[Path, BagFile] = {}
        unread = []
        for file in files:
            try:
                storages[file] = stack.enter_context(closing(_open(file, stack)))
            except InputError as error:
                unread.append(str(error))
        if not storages:
            raise InputError(unread[0])
        yield Bag(storages, packages, notes + unread)


class Bag:
    """The topics and deserialised messages of a bag's files.

    metadata.yaml is not read: it is written last, and so is lost first.
    """

    def __init__(
        self, storages: dict[Path, BagFile], packages: Sequence[Path], notes: list[str]
    ) -> None:
        self._notes = notes
        self._lost: Counter[str] = Counter()
        self.topics: dict[str, Topic] = {}
        self._storages, self._packages = storages, packages
        self._types = get_typestore(Stores.ROS2_JAZZY)
        for topic in (each for file in storages.values() for each in file.topics if each.count):
            first = self.topics.get(topic.name, replace(topic, count=0))
            self.topics[topic.name] = replace(first, count=first.count + topic.count)

    def register_type(self, topic: Topic) -> None:
        """Adds a topic's message type to the type store; InputError if it is defined nowhere."""
        if topic.type in self._types.fielddefs:
            return
        package, _, name = topic.type.split("/")
        files = (file for folder in self._packages for file in sorted(folder.rglob(f"{name}.msg")))
        try:
            text = topic.definition or next((file.read_text() for file in files), "")
            if not text:
                raise InputError(
                    f"the bag does not define {topic.type}, the type of {topic.name}: give the "
                    f"folder of the {package} that it was recorded with as --msgs"
                )
            found = {}
            if _IDL_PART.match(text):
                for part in filter(None, _IDL_PART.split(text)):
                    found.update(get_types_from_idl(part))
            else:
                found.update(get_types_from_msg(text, topic.type))
            self._types.register({key: found[key] for key in found.keys() - self._types.fielddefs})
        except (TypesysError, OSError, UnicodeError) as error:
            raise InputError(f"cannot read the definition of {topic.type}: {error}") from error

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, float, Any]]:
        """Each message's topic, arrival in seconds and fields."""
        for storage in self._storages.values():
            for topic, arrival_ns, data in storage.records(topics):
                try:
                    packed = data.startswith(zstandard.FRAME_HEADER)  # --compression-mode message
                    plain = zstandard.decompress(data) if packed else data
                    message = self._types.deserialize_cdr(plain, self.topics[topic].type)
                except Exception:  # rosbags passes on whatever broken bytes cause
                    self._lost[topic] += 1
                else:
                    yield topic, arrival_ns / 1e9, message

    def notes(self) -> list[str]:
        """A line for each file or topic that has turned out to be damaged."""
        damaged = (path for path, storage in self._storages.items() if storage.damaged)
        return [
            *self._notes,
            *(f"{path} is cut off or damaged: all that can be read was used" for path in damaged),
            *(
                f"{count} of the messages on {name} cannot be read"
                for name, count in self._lost.items()
            ),
        ]


def _files_in(folder: Path) -> list[Path]:
    names = {path.name for path in folder.iterdir() if BAG_FILE.fullmatch(path.name)}
    # A file that was being compressed is still there in plain.
    names -= {f"{name}.zstd" for name in names}
    if not names:
        raise InputError(f"{folder} is no bag: it has no .mcap or .db3 file")
    if len({re.sub(r"(_\d+)?\.\w+(\.zstd)?$", "", name) for name in names}) > 1:
        raise InputError(f"{folder} holds several bags: name one of {', '.join(sorted(names))}")
    return [
        folder / name for name in sorted(names, key=lambda name: (len(name.split(".")[0]), name))
    ]


def _open(path: Path, stack: ExitStack) -> BagFile:
    try:
        if path.suffix == ".zstd":
            plain = Path(stack.enter_context(temporary_folder()), path.stem)
            with path.open("rb") as source, plain.open("wb") as target:
                zstandard.ZstdDecompressor().copy_stream(source, target)
            path = plain
        return BagFile(path)
    except (OSError, zstandard.ZstdError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error
