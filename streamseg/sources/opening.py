"""Picks the reader for an input by its content, and wraps it to give the picture as shown."""

from __future__ import annotations

import os
import re
from contextlib import closing
from typing import Any

from streamseg.errors import InputError, UsageError
from streamseg.locations import Location, absolute, is_path
from streamseg.sources.arrays import ArraySource
from streamseg.sources.base import Source
from streamseg.sources.colours import Shown
from streamseg.sources.files import ZARR_MARKERS, File, is_folder
from streamseg.sources.stored import Stored, blame, choose_page
from streamseg.sources.upright import Upright

# Keyed by the name of GDAL's driver.
SIGNATURES = {
    "GTiff": rb"II[*+]\0|MM\0[*+]",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "JPEG": rb"\xff\xd8\xff",
    "JP2OpenJPEG": rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
}
# Some of these we cannot read. In a folder they are then reported, not passed over.
SUFFIXES = re.compile(
    r"\.(tiff?|btf|svs|png|jpe?g|jp[2fx]|j2[kc]|bmp|zarr|webp|gif|heic|avif|jxl|p[bgp]m)$",
    re.IGNORECASE,
)


def open_source(
    image: Any, *, page: int | None = None, select: str | None = None, raw: bool = False
) -> Source:
    """Open a path, a URL or anything array-like, upright and in the colours that a viewer shows.

    `page` counts from 1. `select` picks an array and a plane, as in "labels/nuclei,z=3,t=0".
    With `raw`, pixels are the stored values, such as palette indices, and nodata is a value too.
    """
    if isinstance(image, Source):
        return image
    source: Source
    if is_path(image):
        source = stored = _open_location(os.fspath(image), page, select)
    elif type(image).__module__.startswith("zarr."):
        from streamseg.sources.zarr_arrays import ZarrSource

        source = stored = ZarrSource(image, page, select)
    else:
        source = stored = ArraySource(image, page, select)
    if not raw:
        source = Shown(stored)
    return source if source.header.metadata.orientation == 1 else Upright(source)


def count_pages(path: Location) -> int:
    """The pages of a TIFF or the planes of a Zarr image. Other files have one."""
    location = os.fspath(path)
    with blame(location):
        if is_folder(location):
            from streamseg.sources.zarr_arrays import count_planes

            return count_planes(location)
        with closing(File(location)) as file:
            if _format_of(file) != "GTiff":
                return 1
            from streamseg.sources.tiff_pages import list_pages

            return len(list_pages(file))


def is_image(path: Location) -> bool:
    """Whether a run over a folder should try this entry. A damaged image counts."""
    location = os.fspath(path)
    if os.path.isdir(location):
        marked = any(os.path.exists(os.path.join(location, name)) for name in ZARR_MARKERS)
        return marked or location.rstrip("/").lower().endswith(".zarr")
    if SUFFIXES.search(location):
        return True
    try:
        with closing(File(location)) as file:
            return bool(_format_of(file))
    except (OSError, InputError):
        return False


def _format_of(file: File) -> str:
    start = file.read(0, min(file.size, 32))
    for name, signature in SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return name
    cause = "not a TIFF, PNG, JPEG, JPEG 2000 or BMP image" if start else "the file is empty"
    raise InputError(f"{file.name}: {cause}")


def _open_location(location: str, page: int | None, select: str | None) -> Stored:
    with blame(location):
        if is_folder(location):
            from streamseg.sources.zarr_arrays import ZarrSource

            stored: Stored = ZarrSource(location, page, select)
        elif select:
            raise UsageError(f"{location}: --select is for Zarr; --page picks a page of a file")
        else:
            stored = _open_file(File(location), page)
    stored.reopen = (_open_location, (absolute(location), page, select))
    return stored


def _open_file(file: File, page: int | None) -> Stored:
    driver = _format_of(file)
    if driver == "GTiff":
        from streamseg.sources.tiff import open_tiff

        return open_tiff(file, page)
    choose_page(file.name, page, 1)
    if driver == "JPEG":
        from streamseg.sources.jpeg import JpegSource

        return JpegSource(file)
    if driver == "JP2OpenJPEG":
        from streamseg.sources.jp2 import open_jp2

        return open_jp2(file)
    from streamseg.sources.pictures import open_picture

    return open_picture(file, driver)
