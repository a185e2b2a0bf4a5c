"""Opens rasters with GDAL, which is kept from the network unless the user names a URL."""

from __future__ import annotations

import re
import warnings
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import rasterio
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
# For what a file's sidecars may point at: curl knows no such proxy, and gives up at once.
_OFFLINE = {
    "GDAL_HTTP_PROXY": "offline://offline",
    "GDAL_HTTPS_PROXY": "offline://offline",
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
}
_ONLINE = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "GDAL_HTTP_TIMEOUT": 30}
_LOCAL_ARCHIVE = re.compile(r"/vsi(zip|gzip|tar)/(?!.*(vsi|://))")
# Ubuntu 22.04's rasterio does not take a name as text.
_parsed = rasterio.parse_path if rasterio.__version__.startswith("1.2.") else str


def url_in(name: str) -> str | None:
    """The URL that a name is, also after `Path` has made one slash of its two."""
    found = re.fullmatch(r"(https?):/+(.+)", name)
    return f"{found[1]}://{found[2]}" if found else None


def environment(name: str, **more: str) -> Any:
    """The context in which to open and read the dataset of that name."""
    return rasterio.Env(
        DummySession(), **_SETTINGS, **(_ONLINE if url_in(name) else _OFFLINE), **more
    )


def open_dataset(name: str) -> Any:
    """A dataset, warped if only control points place it. Call it within `environment`."""
    if not url_in(name) and Path(name).is_file():
        _require_local(Path(name), set())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        # `rasterio.open` takes no list of drivers.
        dataset = DatasetReader(_parsed(name), driver=_DRIVERS)
    overviews = dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS") or ""
    if re.search("/vsi|://", overviews) and not url_in(name):
        raise MapError(f"{name} points at {overviews}, which is not a file on this machine")
    if dataset.transform.is_identity and dataset.gcps[0]:
        solid = dataset.mask_flag_enums[0] == [MaskFlags.all_valid]
        return WarpedVRT(dataset, dataset.gcps[1], resampling=Resampling.bilinear, add_alpha=solid)
    return dataset


def _require_local(path: Path, seen: set[Path]) -> None:
    """MapError unless the file holds pixels, or is a VRT of such files on this machine."""
    with path.open("rb", buffering=0) as file:
        start = file.read(1024)
    if re.search(rb"<(\w+:)?(GDAL_WMT?S|WCS_GDAL|\w*Capabilities)", start):
        raise MapError(f"{path} describes a web service: download the flight's area to a file")
    if b"<VRTDataset" not in start or path.resolve() in seen:
        return
    seen.add(path.resolve())
    try:
        elements = list(ElementTree.parse(path).iter())
    except ElementTree.ParseError as error:
        raise MapError(f"{path} is damaged: {error}") from error
    sources = {
        (element.text or "", "1" in (element.get("relativeToVRT"), element.get("relativetoVRT")))
        for element in elements
        if element.tag.lower() in ("sourcefilename", "sourcedataset")
    }
    for name, relative in sources:
        source = path.resolve().parent / name if relative else Path(name)
        if source.is_file():
            _require_local(source, seen)
        elif not _LOCAL_ARCHIVE.match(name):
            raise MapError(f"{path} points at {name}, which is not a file on this machine")
