"""Opens rasters with GDAL, which is kept from the network unless the user names a URL."""

from __future__ import annotations

import ctypes
import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import rasterio
from rasterio import _base
from rasterio._err import CPLE_BaseError
from rasterio.enums import MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.session import DummySession
from rasterio.vrt import WarpedVRT

from mopt_ros.errors import MapError

FAULTS = (RasterioError, CPLE_BaseError, OSError, UnicodeError)
"""What reading a bad file raises."""
# Formats that hold their own pixels, unlike WMS, WMTS, STAC and other descriptions of a service.
_DRIVERS = [
    "GTiff", "VRT", "PNG", "JPEG", "GPKG", "MBTiles", "JP2OpenJPEG", "JP2KAK", "JP2ECW", "ECW",
    "MrSID", "WEBP", "BMP", "GIF", "HFA", "NITF", "SRTMHGT", "DTED", "AAIGrid", "USGSDEM", "BT",
    "netCDF", "ENVI", "EHdr", "XYZ",
]  # fmt: skip
_SETTINGS = {
    # GDAL's own default is 5% of the machine's memory, which a long flight would fill.
    "GDAL_CACHEMAX": 128 * 2**20,
}
# For what the checks here cannot see, as inside an archive: curl knows no such proxy, and gives up.
_OFFLINE = {
    "GDAL_HTTP_PROXY": "offline://offline",
    "GDAL_HTTPS_PROXY": "offline://offline",
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
}
_ONLINE = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "GDAL_HTTP_TIMEOUT": 30}
_LOCAL_ARCHIVE = re.compile(r"/vsi(zip|gzip|tar)/(?!.*(vsi|://))")
_SIDECARS = ("ovr", "OVR", "msk", "MSK", "aux.xml")
_NOT_LOCAL = "which is not a file on this machine"
# A dataset is for one thread at a time, and the environment is the whole process's.
_lock = threading.RLock()
_hidden: set[str] = set()
# Ubuntu 22.04's rasterio does not take a name as text.
_parsed = rasterio.parse_path if rasterio.__version__.startswith("1.2.") else str

# GDAL's own PROJ, like pyproj's, would download a warped VRT's grids where PROJ_NETWORK is set.
# Rasterio has no call for this, but its compiled modules lead to the GDAL that it uses.
ctypes.CDLL(_base.__file__).OSRSetPROJEnableNetwork(0)


def url_in(name: str) -> str | None:
    """The URL that a name is, also after `Path` has made one slash of its two."""
    found = re.fullmatch(r"(https?):/+(.+)", name)
    return f"{found[1]}://{found[2]}" if found else None


@contextmanager
def environment(name: str, **more: str) -> Iterator[None]:
    """The context in which to open and read the dataset of that name, one thread at a time."""
    online = url_in(name)
    with (
        _lock,
        nullcontext() if online else _no_proxy_exceptions(),
        rasterio.Env(DummySession(), **_SETTINGS, **(_ONLINE if online else _OFFLINE), **more),
    ):
        yield


@contextmanager
def _no_proxy_exceptions() -> Iterator[None]:
    """Hides from curl the hosts that it would reach without the proxy. `os.environ` keeps them."""
    hidden = {name for name in ("no_proxy", "NO_PROXY") if name in os.environ} - _hidden
    _hidden.update(hidden)
    try:
        for name in hidden:
            os.putenv(name, "")
        yield
    finally:
        _hidden.difference_update(hidden)
        for name in hidden:
            os.putenv(name, os.environ.get(name, ""))


def open_dataset(name: str) -> Any:
    """A dataset, warped if only control points place it. Call it within `environment`."""
    if not url_in(name) and Path(name).is_file():
        _require_local(Path(name), set())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        # `rasterio.open` takes no list of drivers.
        dataset = DatasetReader(_parsed(name), driver=_DRIVERS)
    if not url_in(name):
        _require_no_host(name, dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS") or "")
    if dataset.transform.is_identity and dataset.gcps[0]:
        all_valid = dataset.mask_flag_enums[0] == [MaskFlags.all_valid]
        return WarpedVRT(
            dataset, dataset.gcps[1], resampling=Resampling.bilinear, add_alpha=all_valid
        )
    return dataset


def _require_local(path: Path, seen: set[Path]) -> None:
    """MapError unless the file and its sidecars hold pixels, or point at such on this machine."""
    if path in seen:
        return
    seen.add(path)
    with path.open("rb", buffering=0) as file:
        start = file.read(1024)
    if re.search(rb"<(\w+:)?(GDAL_WMT?S|WCS_GDAL|\w*Capabilities)", start):
        raise MapError(f"{path} describes a web service: download the flight's area to a file")
    # GDAL opens overviews and masks in any format, whatever their names end in.
    for sidecar in (f"{path}.{suffix}" for suffix in _SIDECARS):
        if os.path.isfile(sidecar):  # noqa: PTH113 (Path takes four times as long)
            _require_local(Path(sidecar), seen)
    if b"<PAMDataset" in start:
        found = re.search(r'"OVERVIEW_FILE"[^>]*>([^<]*)', path.read_text(errors="replace"))
        _require_no_host(path, found[1] if found else "")
    if b"<VRTDataset" in start:
        for name, source in _sources(path):
            if source.is_file():
                _require_local(source, seen)
            elif not _LOCAL_ARCHIVE.match(name):
                raise MapError(f"{path} points at {name}, {_NOT_LOCAL}")


def _require_no_host(path: Path | str, overviews: str) -> None:
    if re.search("/vsi|://", overviews):
        raise MapError(f"{path} points at {overviews}, {_NOT_LOCAL}")


def _sources(vrt: Path) -> set[tuple[str, Path]]:
    """Each name in a VRT, and the file that it would mean."""
    try:
        elements = list(ElementTree.parse(vrt).iter())
    except ElementTree.ParseError as error:
        raise MapError(f"{vrt} is damaged: {error}") from error
    names = {
        (element.text or "", "1" in (element.get("relativeToVRT"), element.get("relativetoVRT")))
        for element in elements
        if element.tag.lower() in ("sourcefilename", "sourcedataset")
    }
    folder = vrt.resolve().parent
    return {(name, folder / name if relative else Path(name)) for name, relative in names}
