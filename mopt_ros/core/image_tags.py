"""What a picture's header says: its size, and its EXIF and XMP."""

from __future__ import annotations

import math
import re
import struct
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, BinaryIO

from PIL import ExifTags, Image

from mopt_ros.errors import InputError

DAMAGED = "it is damaged, or not a picture"
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "PPM", "JPEG2000")
_EXIF_IFD, _GPS_IFD, _TIFF_XMP, _GDAL_METADATA = 0x8769, 0x8825, 700, 42112
_THUMBNAIL_IFD, _THUMBNAIL_OFFSET, _THUMBNAIL_LENGTH, _THUMBNAIL = -1, 513, 514, "ThumbnailImage"
_ALIASES = {"ExifImageWidth": "PixelXDimension", "ExifImageHeight": "PixelYDimension"}
# Attributes and elements alike, and also from a packet that is not well-formed, as many are not.
_XMP_VALUE = re.compile(r"""[<\s]([\w-]{1,40}:\w{1,60})(?:\s*=\s*["']|>)([^<"']*)""")
_DAMAGE = (OSError, SyntaxError, ValueError, TypeError, KeyError, struct.error)


@dataclass(frozen=True)
class Tags:
    """A picture's stored size, format and metadata, by EXIF name or by prefixed XMP name."""

    width: int
    height: int
    format: str
    values: Mapping[str, Any]
    header_bytes: int

    @property
    def thumbnail(self) -> bytes:
        """The JPEG that the EXIF holds, or no bytes."""
        return bytes(self.values.get(_THUMBNAIL, b""))

    def text(self, name: str) -> str:
        """A tag's text, or "" without one."""
        return str(self.values.get(name, "")).strip("\0 ")

    def numbers(self, name: str) -> list[float]:
        """A tag's numbers; none if it is missing, or holds anything else."""
        value = self.values.get(name, ())
        if isinstance(value, str):
            # GDAL puts each number in brackets, and DJI a date before a semicolon.
            value = re.findall(r"[^\s(),]+", value.rpartition(";")[2])
        with suppress(ValueError, TypeError, ZeroDivisionError):
            numbers = [
                float(one) for one in (value if isinstance(value, tuple | list) else [value])
            ]
            if all(map(math.isfinite, numbers)):
                return numbers
        return []

    def number(self, *names: str) -> float | None:
        """The number in the first of these tags that has one."""
        return next((found[0] for found in map(self.numbers, names) if len(found) == 1), None)

    @property
    def time_s(self) -> float | None:
        """When the picture was taken, in seconds since 1970 by the camera's clock."""
        try:
            taken = datetime.strptime(self.text("DateTimeOriginal"), "%Y:%m:%d %H:%M:%S")
        except ValueError:
            return None
        digits = self.text("SubsecTimeOriginal") or self.text("SubSecTime_Original")
        fraction = float(f"0.{digits}") if digits.isdecimal() else 0
        return taken.replace(tzinfo=timezone.utc).timestamp() + fraction


def read_tags(path: Path) -> Tags:
    """Reads a picture's header without decoding it. Damaged metadata counts as none."""
    try:
        with path.open("rb") as file:
            return tags_in(file, f"the image {path}")
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"cannot read the image {path}: {cause}") from error


def tags_in(file: BinaryIO, title: str) -> Tags:
    """Reads the header of an open picture. `title` names the picture in messages."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            picture: Any = Image.open(file, formats=_FORMATS)
            header_bytes = file.tell()
            values: dict[str, Any] = {}
            for read in (_read_exif, _read_xmp):
                with suppress(*_DAMAGE):
                    read(picture, values)
    except Image.DecompressionBombError as error:
        raise InputError(f"{title} has more pixels than the limit") from error
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or DAMAGED
        raise InputError(f"cannot read {title}: {cause}") from error
    # Pillow's size of a TIFF is already turned.
    width, height = picture.size
    if picture.format == "TIFF":
        width, height = picture.tag_v2[256], picture.tag_v2[257]
    return Tags(width, height, picture.format, values, header_bytes)


def _read_exif(picture: Any, values: dict[str, Any]) -> None:
    if picture.format == "TIFF":
        # Where GDAL puts the EXIF of a photo that it converts.
        items = picture.tag_v2.get(_GDAL_METADATA, "")
        values |= re.findall(r'<Item name="EXIF_(\w+)">([^<]*)', items)
        values.pop("Orientation", None)
        exif = picture.getexif()
    else:
        # `getexif` would decode a PNG.
        exif = Image.Exif()
        exif.load(picture.info.get("exif", b""))
    for section, names in (
        (0, ExifTags.TAGS),
        (_GPS_IFD, ExifTags.GPSTAGS),
        (_EXIF_IFD, ExifTags.TAGS),
    ):
        for tag, value in (exif.get_ifd(section) if section else exif).items():
            name = names.get(tag, "")
            values[_ALIASES.get(name, name)] = value
    thumbnail = exif.get_ifd(_THUMBNAIL_IFD)
    if _THUMBNAIL_OFFSET in thumbnail:
        block = picture.info["exif"].removeprefix(b"Exif\0\0")
        values[_THUMBNAIL] = block[thumbnail[_THUMBNAIL_OFFSET] :][: thumbnail[_THUMBNAIL_LENGTH]]


def _read_xmp(picture: Any, values: dict[str, Any]) -> None:
    packets = [
        *(data for _, data in getattr(picture, "applist", ()) if data.startswith(b"http://ns")),
        getattr(picture, "tag_v2", {}).get(_TIFF_XMP),
        picture.info.get("xmp") or picture.info.get("XML:com.adobe.xmp"),
    ]
    for packet in filter(None, packets):
        text = packet if isinstance(packet, str) else bytes(packet).decode(errors="replace")
        values |= _XMP_VALUE.findall(text)
