"""Every format that can be read. A reader, and the library behind it, is imported on demand."""

from __future__ import annotations

import importlib
import re
from typing import Any, NamedTuple

from streamseg.errors import InputError
from streamseg.readers.files import File

SIGNATURE_BYTES = 32


class Format(NamedTuple):
    """`module` has `open_image(file)`. For a format with pages it has `count_pages(file)` and
    `open_page(file, index)` in its place, and the index counts from 0."""

    name: str
    suffixes: str  # A file with one of these is an image, even if it is damaged.
    signature: bytes  # matches the start of the file
    module: str

    @property
    def reader(self) -> Any:
        return importlib.import_module(self.module, __package__)


FORMATS = [
    Format("TIFF", "tif tiff btf svs", rb"II[*+]\0|MM\0[*+]", ".tiff.reader"),
    Format("PNG", "png", rb"\x89PNG\r\n\x1a\n", ".png"),
    Format("JPEG", "jpg jpeg", rb"\xff\xd8\xff", ".jpeg.reader"),
    Format(
        "JPEG 2000",
        "jp2 jpf jpx j2k j2c",
        rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
        ".jpeg2000.reader",
    ),
    Format("BMP", "bmp", rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", ".bmp"),
]
# In a folder these are reported as failures, not passed over.
UNREAD_SUFFIXES = "webp gif heic avif jxl pbm pgm ppm zarr"


def has_image_suffix(location: str) -> bool:
    _, dot, suffix = location.lower().rpartition(".")
    listed = (UNREAD_SUFFIXES, *(known.suffixes for known in FORMATS))
    return bool(dot) and any(suffix in suffixes.split() for suffixes in listed)


def format_of(file: File) -> Format:
    """By the content, since names mislead."""
    start = file.read(0, min(file.size, SIGNATURE_BYTES))
    for known in FORMATS:
        if re.match(known.signature, start, re.DOTALL):
            return known
    *others, last = (known.name for known in FORMATS)
    cause = f"not a {', '.join(others)} or {last} image" if start else "the file is empty"
    raise InputError(f"{file.name}: {cause}")
