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
    module: str = ""  # Without one, a file is named as not read, and fails in a folder run.
    is_drawn: bool = False  # whether `open_page` also takes a resolution to draw the page at

    @property
    def reader(self) -> Any:
        if not self.module:
            raise ValueError(f"{self.name} is not read: convert it to TIFF, PNG or PDF")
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
    Format("PDF", "pdf", rb"\s*(\xef\xbb\xbf)?%PDF-", ".pdf.reader", is_drawn=True),
    Format("PNM", "pbm pgm ppm pnm", rb"P[1-6]\s+[#\d]", ".pnm"),
    Format("WebP", "webp", rb"RIFF....WEBP", ".pillow"),
    Format("AVIF", "avif", rb"\0\0..ftyp(avi[fs]|mif1.*avif)", ".pillow"),
    Format("JPEG XL", "jxl", rb"\xff\x0a|\0\0\0\x0cJXL ", ".jpegxl"),
    Format("GIF", "gif", rb"GIF8[79]a", ".pillow"),
    Format("HEIC", "heic heif", rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)"),
    Format("DjVu", "djvu djv", rb"AT&TFORM"),
    Format("Photoshop", "psd psb", rb"8BPS\0[\1\2]"),
    Format("JPEG XR", "jxr wdp", rb"II\xbc"),
    Format("JBIG2", "jb2 jbig2", rb"\x97JB2\r\n"),
    Format("OpenEXR", "exr", rb"v/1\x01"),
    Format("PAM", "pam", rb"P7\s+[A-Z#]"),
    Format("MrSID", "sid", rb"msid"),
    Format("Camera raw", "cr3 raf", rb"....ftypcrx |FUJIFILMCCD-RAW"),
]


def has_image_suffix(location: str) -> bool:
    _, dot, suffix = location.lower().rpartition(".")
    return bool(dot) and any(suffix in known.suffixes.split() for known in FORMATS)


def format_of(file: File) -> Format:
    """By the content, since names mislead."""
    start = file.read(0, min(file.size, SIGNATURE_BYTES))
    for known in FORMATS:
        if re.match(known.signature, start, re.DOTALL):
            return known
    *others, last = (known.name for known in FORMATS if known.module)
    cause = f"not a {', '.join(others)} or {last} image" if start else "the file is empty"
    raise InputError(f"{file.name}: {cause}")
