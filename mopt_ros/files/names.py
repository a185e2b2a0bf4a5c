"""Finds a picture by a name that was written on another system, or in another table."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath
from unicodedata import normalize

from mopt_ros.errors import InputError


def plain_name(name: str) -> str:
    """A path normalised to forward slashes."""
    name = name.replace("\\", "/")
    return str(PurePosixPath(name)) if re.search(r"\./|//|/$", name) else name


def is_absolute(name: str) -> bool:
    """Whether a path is absolute on Windows or on POSIX."""
    return bool(re.match(r"/|[A-Za-z]:/", name))


class Names:
    """An index of paths by file name, for lookups that tolerate case and leading folders."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_last: dict[str, list[str]] = defaultdict(list)
        for name in names:
            self._by_last[_parts(name)[-1]].append(name)

    def find(self, name: str) -> str | None:
        """The name itself, or the one path that it means; InputError if it could mean several.

        Letter case does not count. A name may leave out leading folders, and an absolute one may
        have more of them.
        """
        parts = _parts(name)
        candidates = self._by_last.get(parts[-1], [])
        if name in candidates:
            return name
        shared = {}
        for candidate in candidates:
            other = _parts(candidate)
            count = min(len(parts), len(other))
            if parts[-count:] == other[-count:] and (count == len(parts) or is_absolute(name)):
                shared[candidate] = count, len(other) == len(parts)
        best = [candidate for candidate in shared if shared[candidate] == max(shared.values())]
        if len(best) > 1:
            raise InputError(f"the file '{name}' could be '{best[0]}' or '{best[1]}'")
        return best[0] if best else None


def _parts(name: str) -> list[str]:
    return normalize("NFC", name).casefold().split("/")
