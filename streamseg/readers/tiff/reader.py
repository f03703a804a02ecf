"""Opens a TIFF page with the reader that its layout and compression call for."""

from __future__ import annotations

import tifffile

from streamseg.locations import absolute
from streamseg.readers.base import Header, Metadata
from streamseg.readers.exif import orientation_of, resolution_of
from streamseg.readers.files import MIB, File
from streamseg.readers.gdal.georeferencing import geotags_of_page
from streamseg.readers.host import QUIET_TIFFFILE
from streamseg.readers.jpeg.markers import SOI
from streamseg.readers.masked import Masked
from streamseg.readers.stored import Stored, blame, grouped
from streamseg.readers.tiff.cells import CellSource
from streamseg.readers.tiff.pages import list_pages, load_page, parse
from streamseg.readers.tiff.samples import dtype_of
from streamseg.readers.tiff.segments import Segments
from streamseg.readers.tiff.strips import StripSource, can_stream
from streamseg.readers.tiff.tags import (
    JPEG,
    OLD_JPEG,
    encoding_of,
    name_of,
)

FAX = {2, 3, 4, 32771}
LARGE_STRIP_BYTES = 6 * MIB


def count_pages(file: File) -> int:
    return len(list_pages(file))


def open_page(file: File, index: int) -> Stored:
    entry, tiff = list_pages(file)[index], parse(file)
    source = _open_directory(file, load_page(tiff, entry.page))
    if entry.mask is not None:
        source = Masked(source, _open_directory(file, load_page(tiff, entry.mask)))
    source.part = entry.page
    return source


def open_overview(location: str, depth: int) -> Stored | None:
    """Directory `depth` of a pyramid, counted from 0, if it is there and is marked as reduced."""
    with blame(location), QUIET_TIFFFILE:
        pages = parse(file := File(location)).pages
        page = pages[depth] if depth < len(pages) else None
        if not isinstance(page, tifffile.TiffPage) or not page.is_reduced:
            return None
        source = _open_directory(file, page)
    source.part = page.offset
    source.reopen = open_overview, (absolute(location), depth)  # type: ignore[assignment]
    return source


def _open_directory(file: File, page: tifffile.TiffPage) -> Stored:
    segments, encoding, dtype = Segments(file, page), encoding_of(page), dtype_of(page)
    grid, compression = segments.grid, page.compression
    layout = "tiled" if segments.tiled else "one strip" if grid.size == 1 else "striped"
    header = Header(
        shape=grid.image,
        channels=page.samplesperpixel,
        dtype=dtype,
        chunks=grouped(grid.cell, grid.image),
        format=f"{'Big' * page.parent.is_bigtiff}TIFF, {layout}, {name_of(compression)}",
        # tifffile keeps the table as tuples of Python integers.
        resident_bytes=200 * len(segments.counts) + 2 * MIB,
        metadata=Metadata(resolution_of(page), orientation_of(page), geotags_of_page(page)),
    )
    if compression == OLD_JPEG and grid.size == 1 and file.read(segments.extent(0)[0], 2) == SOI:
        page.compression = JPEG  # An ordinary JPEG file, wrapped.
    elif compression in FAX or compression == OLD_JPEG:
        from streamseg.readers.tiff.legacy import LegacySource

        return LegacySource(file, page, segments, header, encoding)
    if compression != 1 and compression not in tifffile.TIFF.DECOMPRESSORS:
        raise ValueError(f"the compression {name_of(compression)} is not supported")
    large = grid.cell[0] * grid.cell[1] * header.pixel_bytes > LARGE_STRIP_BYTES
    reader = StripSource if large and can_stream(file, page, segments) else CellSource
    return reader(file, page, segments, header, encoding)
