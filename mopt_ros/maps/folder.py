"""Scans and hashes a folder of rasters, and caches the results until the folder changes."""

from __future__ import annotations

import hashlib
import json
import logging
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from mopt_ros.core.atomic import replacing
from mopt_ros.core.cache import cache_dir
from mopt_ros.core.digest import file_sha256
from mopt_ros.errors import InputError, MapError
from mopt_ros.maps.datasets import FAULTS, environment
from mopt_ros.maps.file_sheet import Header, headers_of

FORMAT = 1
_RASTERS = (
    ".tif", ".tiff", ".jp2", ".j2k", ".jpg", ".jpeg", ".png", ".webp", ".gpkg", ".mbtiles", ".img",
    ".ecw", ".sid", ".ntf", ".hgt", ".dt0", ".dt1", ".dt2", ".asc", ".dem", ".bil", ".flt", ".xyz",
)  # fmt: skip
# Less than this is computed again in a tenth of a second.
_FEW_FILES, _FEW_BYTES = 32, 30_000_000
_log = logging.getLogger(__name__)


def folder_headers(folder: Path, names: Sequence[str]) -> list[Header]:
    """The headers of the rasters in a folder. An unreadable one is left out, with a warning."""
    result = _cached("headers", folder, names, 0, lambda: _scan(folder, names))
    for fault in result["faults"]:
        _log.warning("left out: %s", fault)
    crss = result["crss"]
    return [
        Header(name, crss[crs], place and tuple(place), width, height, tuple(colours), *rest)
        for name, crs, place, width, height, colours, *rest in result["headers"]
    ]


def contents_hash(folder: Path, names: Sequence[str]) -> str:
    """A SHA-256 of the files' contents, which is the same for a copy on another machine."""

    def compute() -> str:
        paths = (folder / name for name in names)
        hashes = [file_sha256(path) for path in paths if path.is_file()]
        return hashlib.sha256(repr(hashes).encode()).hexdigest()

    return str(_cached("hash", folder, names, 1, compute))


def _scan(folder: Path, names: Sequence[str]) -> dict[str, Any]:
    from tqdm import tqdm

    rasters = [str(folder / name) for name in names if name.lower().endswith(_RASTERS)]
    headers, faults = [], []
    # GDAL would list the whole folder again for each file.
    with environment(str(folder), GDAL_DISABLE_READDIR_ON_OPEN="TRUE"):
        for name in tqdm(rasters, f"listing {folder}", unit="file", delay=1):
            try:
                headers += headers_of(name)
            except (*FAULTS, MapError) as error:
                faults.append(f"{name}: {error}")
    crss = {crs: number for number, crs in enumerate(dict.fromkeys(one.crs for one in headers))}
    rows = [[header.name, crss[header.crs], *header[2:]] for header in headers]
    return {"crss": list(crss), "headers": rows, "faults": faults}


def _cached(
    what: str, folder: Path, names: Sequence[str], share_read: int, compute: Callable[[], Any]
) -> Any:
    stamps = []
    for name in names:
        with suppress(OSError):
            status = os.stat(f"{folder}/{name}")  # noqa: PTH116 (Path takes four times as long)
            stamps.append((name, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    if len(names) < _FEW_FILES and share_read * sum(stamp[1] for stamp in stamps) < _FEW_BYTES:
        return compute()
    key = hashlib.sha256(repr((str(folder), stamps)).encode()).hexdigest()[:24]
    path = cache_dir() / "maps" / f"v{FORMAT}-{what}-{key}.json"
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    result = compute()
    with suppress(InputError), replacing(path) as partial:
        partial.write_text(json.dumps(result))
    return result
