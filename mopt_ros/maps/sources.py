"""Finds the sheets in what a user names: a file, a folder of files or of tiles, or a URL."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

from mopt_ros.core.arrays import Array
from mopt_ros.core.listing import file_names
from mopt_ros.errors import MapError
from mopt_ros.maps.crs import same_crs
from mopt_ros.maps.datasets import FAULTS, environment, open_dataset, url_in
from mopt_ros.maps.file_sheet import DatasetPool, FileSheet, Header, headers_of
from mopt_ros.maps.folder import contents_hash, folder_headers
from mopt_ros.maps.sheet import Sheet
from mopt_ros.maps.tiles import tile_sheets

_log = logging.getLogger(__name__)


class BandDecoder(Protocol):
    """Chooses a raster's files and bands, and converts their values to colours or heights."""

    role: str
    """Names the raster in messages."""
    crs_remedy: str
    takes_tiles: bool

    def choose(self, headers: Sequence[Header]) -> list[Header]:
        """The files that hold this content; MapError if none does."""

    def bands(self, header: Header) -> tuple[int, ...]:
        """Which of a file's bands to read."""

    def convert(self, dataset: Any, raw: Array) -> tuple[Array, Array | None]:
        """Those bands as the content's values, and which pixels have one; None for all."""


def find_sheets(
    path: Path, decoder: BandDecoder, crs: str
) -> tuple[list[Sheet], Callable[[], str]]:
    """The sheets, and a way to get a hash of their files. `crs` is for files that name none."""
    title = f"the {decoder.role} {url_in(str(path)) or path}"
    if not url_in(str(path)) and not path.exists():
        raise MapError(f"{title} does not exist")
    name = url_in(str(path)) or str(path.resolve())
    try:
        if path.is_dir():
            names = file_names(Path(name))
            tiles = tile_sheets(Path(name), names) if decoder.takes_tiles else []
            headers = [] if tiles else folder_headers(Path(name), names)
            sheets = tiles or _file_sheets(headers, decoder, crs, DatasetPool(title))
            return sheets, lambda: contents_hash(Path(name), names)
        with environment(name):
            headers = headers_of(name)
        return _file_sheets(headers, decoder, crs, DatasetPool(title)), lambda: _file_hash(name)
    except (*FAULTS, MapError) as error:
        raise MapError(f"cannot read {title}: {error}") from error


def _file_sheets(
    headers: list[Header], decoder: BandDecoder, crs: str, files: DatasetPool
) -> list[Sheet]:
    if not headers:
        raise MapError("it holds no raster, and no tiles laid out as zoom/x/y")
    placed = [header for header in headers if header.transform]
    if not placed:
        raise MapError("it is not georeferenced: it needs a CRS and a position, or a world file")
    if len(placed) < len(headers):
        first = next(header.name for header in headers if not header.transform)
        _log.warning(
            "left out, with no position: %s (%d in all)", first, len(headers) - len(placed)
        )
    placed = decoder.choose(placed)
    bare = [header for header in placed if not header.crs]
    if bare and not crs:
        which = bare[0].name if len(headers) > 1 else "it"
        raise MapError(f"{which} has no CRS: {decoder.crs_remedy}")
    if crs and not bare and not any(same_crs(crs, own) for own in {one.crs for one in placed}):
        raise MapError("it names a CRS of its own, which is not the one given: leave that out")
    return [
        FileSheet(
            one.crs or crs, one.transform or (), one.width, one.height, one, files,
            decoder.bands(one), decoder.convert,
        )
        for one in placed
    ]  # fmt: skip


def _file_hash(name: str) -> str:
    if url_in(name):
        return name
    with environment(name):
        dataset = open_dataset(name)
    files = getattr(dataset, "src_dataset", dataset).files
    return contents_hash(Path("/"), list(dict.fromkeys([name, *files])))
