"""Opens an input with its format's reader, and wraps it to give the picture as displayed."""

from __future__ import annotations

import os
from contextlib import closing
from typing import Any

from streamseg.errors import InputError, UsageError, option
from streamseg.locations import Location, absolute, is_path
from streamseg.readers.arrays import ArraySource
from streamseg.readers.base import Source
from streamseg.readers.colours import Displayed
from streamseg.readers.files import ZARR_MARKERS, File, client_libraries, is_folder
from streamseg.readers.host import QUIET_TIFFFILE
from streamseg.readers.registry import format_of, has_image_suffix
from streamseg.readers.stored import Stored, blame, choose_page
from streamseg.readers.upright import Upright

BESIDE_AN_IMAGE = (".msk", ".ovr")  # GDAL's masks and overviews, which are TIFFs


def open_source(
    image: Any,
    *,
    page: int | None = None,
    select: str | None = None,
    dpi: float | None = None,
    raw: bool = False,
) -> Source:
    """Open a path, a URL or anything array-like, upright and in the colours that a viewer shows.

    `page` counts from 1. `select` picks an array and a plane, as in "labels/nuclei,z=3,t=0".
    `dpi` is the resolution for a page that must be drawn, as in PDF.
    With `raw`, pixels are the stored values, such as palette indices, and nodata is a value too.
    """
    if isinstance(image, Source):
        return image
    source: Source
    if is_path(image):
        source = stored = _open_location(os.fspath(image), page, select, dpi)
    elif type(image).__module__.startswith("zarr."):
        from streamseg.readers.zarr.reader import ZarrSource

        source = stored = ZarrSource(image, page, select)
    elif hasattr(image, "getbands"):
        from streamseg.readers import pillow

        with blame("the image"):
            source = stored = pillow.source_of(image, page, select)
    else:
        source = stored = ArraySource(image, page, select)
    if not raw:
        source = Displayed(stored)
    return source if source.header.metadata.orientation == 1 else Upright(source)


def count_pages(path: Location) -> int:
    """The pages of a file, or the planes of a Zarr image."""
    location = os.fspath(path)
    with blame(location), QUIET_TIFFFILE:
        if is_folder(location):
            from streamseg.readers.zarr.reader import count_planes

            return count_planes(location)
        with closing(File(location)) as file:
            return _count_pages(file)


def is_image(path: Location) -> bool:
    """Whether a run over a folder should try this entry. A damaged image counts."""
    location = os.fspath(path)
    if os.path.isdir(location):
        marked = any(os.path.exists(os.path.join(location, name)) for name in ZARR_MARKERS)
        return marked or location.rstrip("/").lower().endswith(".zarr")
    if has_image_suffix(location) or location.endswith(BESIDE_AN_IMAGE):
        return has_image_suffix(location)
    try:
        with closing(File(location)) as file:
            return bool(format_of(file))
    except (OSError, InputError):
        return False


def _open_location(
    location: str, page: int | None, select: str | None, dpi: float | None
) -> Stored:
    with blame(location), QUIET_TIFFFILE:
        if is_folder(location):
            from streamseg.readers.zarr.reader import ZarrSource

            stored: Stored = ZarrSource(location, page, select)
        elif select:
            raise UsageError(
                f"{location}: {option('select')} is for Zarr; {option('page')} picks a page"
            )
        else:
            stored = _open_file(File(location), page, dpi)
    stored.header = stored.header.needing(client_libraries(location))
    stored.reopen = (_open_location, (absolute(location), page, select, dpi))
    return stored


def _count_pages(file: File) -> int:
    reader = format_of(file).reader
    return reader.count_pages(file) if hasattr(reader, "open_page") else 1


def _open_file(file: File, page: int | None, dpi: float | None) -> Stored:
    try:
        known, index = format_of(file), choose_page(file.name, page, _count_pages(file))
        if hasattr(known.reader, "open_page"):
            stored = known.reader.open_page(file, index, *[dpi] * known.is_drawn)
        else:
            stored = known.reader.open_image(file)
        if file.sidecars:
            from streamseg.readers.sidecars import with_sidecars

            stored = with_sidecars(stored, file)
        return stored
    except BaseException:
        file.close()  # Windows could not otherwise replace or delete it.
        raise
