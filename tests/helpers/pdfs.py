"""Writes PDFs with pikepdf, and draws them with Poppler."""

import io
import shutil
import subprocess
import zlib

import numpy as np
import pikepdf
import pytest
from pikepdf import Name
from PIL import Image
from source_files import encoded


def image_of(document, pixels, coding="flate", **entries):
    pixels = np.atleast_3d(pixels)
    height, width, channels = pixels.shape
    is_bitonal = pixels.dtype == bool
    raw = (np.packbits(pixels[..., 0], axis=1) if is_bitonal else pixels).tobytes()
    content, name = {
        "raw": lambda: (raw, None),
        "flate": lambda: (zlib.compress(raw), "/FlateDecode"),
        "jpeg": lambda: (encoded(pixels, "JPEG"), "/DCTDecode"),
        "jp2": lambda: (encoded(pixels, "JPEG2000"), "/JPXDecode"),
    }[coding]()
    described = {
        "Type": Name.XObject,
        "Subtype": Name.Image,
        "Width": width,
        "Height": height,
        "BitsPerComponent": 1 if is_bitonal else 8,
        "ColorSpace": Name.DeviceGray if channels == 1 else Name.DeviceRGB,
    } | ({"Filter": Name(name)} if name else {})
    return pikepdf.Stream(document, content, **described | entries)


def add_page(document, size, placed=(), drawing="", **entries):
    """`placed` has each image with its matrix."""
    page = document.add_blank_page(page_size=size)
    images = {f"/I{number}": image for number, (image, _) in enumerate(placed)}
    font = pikepdf.Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica)
    page.Resources = pikepdf.Dictionary(XObject=images, Font={"/F": font})
    steps = (f"q {' '.join(f'{v:f}' for v in m)} cm /I{n} Do Q" for n, (_, m) in enumerate(placed))
    page.Contents = document.make_stream(" ".join([*steps, drawing]).encode())
    for key, value in entries.items():
        page.obj[f"/{key}"] = value
    return page


def saved(document, **options):
    none = pikepdf.StreamDecodeLevel.none
    options = options or {"compress_streams": False, "stream_decode_level": none}
    document.save(buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def scanned(*pictures, dpi=144, coding="flate", **entries):
    """A page for each picture, which fills it."""
    document = pikepdf.new()
    for pixels in pictures:
        height, width = (side * 72 / dpi for side in pixels.shape[:2])
        placed = [(image_of(document, pixels, coding), (width, 0, 0, height, 0, 0))]
        add_page(document, (width, height), placed, **entries)
    return saved(document)


def by_poppler(path, page, resolution, *window):
    if not shutil.which("pdftoppm"):
        pytest.skip("needs pdftoppm (Debian: poppler-utils)")
    options = ["-f", page, "-l", page, "-rx", resolution[0], "-ry", resolution[1], *window]
    drawn = subprocess.check_output(["pdftoppm", "-cropbox", *map(str, options), path])
    return np.asarray(Image.open(io.BytesIO(drawn)))
