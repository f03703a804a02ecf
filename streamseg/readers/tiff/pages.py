"""Walks a TIFF's directories, and tells pages from thumbnails, masks and pyramid levels."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import tifffile

from streamseg.readers.files import File
from streamseg.readers.stored import blame
from streamseg.readers.tiff.tags import shape_of

REDUCED, PAGE, MASK = 1, 2, 4
THUMBNAIL_SIDE = 256
# tifffile drops a tag that it cannot read. Without one of these, the picture would be wrong.
VITAL_TAGS = {256, 257, 258, 259, 262, 266, 273, 274, 277, 278, 279, 284, 317, 320, 322, 323, 324}
VITAL_TAGS |= {325, 338, 339, 347, 529, 530, 532, 33550, 33922, 34264, 34735, 34736, 34737, 42113}


class PageOffsets(NamedTuple):
    """The file offsets of a page's directory and of its transparency mask's."""

    page: int
    mask: int | None = None


# Opening each page of a book in turn must not walk the whole book each time.
_long_files: dict[str, list[PageOffsets]] = {}


def parse(file: File) -> tifffile.TiffFile:
    with blame(file.name, "the TIFF header"):
        # These two flavours would load every page at once.
        return tifffile.TiffFile(file.stream(), name="", is_lsm=False, is_scanimage=False)


def load_page(tiff: tifffile.TiffFile, offset: int) -> tifffile.TiffPage:
    tiff.filehandle.seek(offset)
    return tifffile.TiffPage(tiff, index=0)


def list_pages(file: File) -> list[PageOffsets]:
    if entries := _long_files.get(file.identity()):
        return entries
    entries = _find_pages(file)
    if len(entries) > 8:
        if len(_long_files) > 16:
            _long_files.clear()
        _long_files[file.identity()] = entries
    return entries


@lru_cache(maxsize=4)  # An open file's pages are counted, and then one is picked.
def _find_pages(file: File) -> list[PageOffsets]:
    tiff = parse(file)
    entries: list[PageOffsets] = []
    previous = largest = None
    for page in _directories(file, tiff):
        if largest is None or page.size > largest.size:
            largest = page
        if page.subfiletype & MASK:
            if previous is not None and shape_of(page) == shape_of(previous):
                entries[-1] = PageOffsets(previous.offset, page.offset)
        elif not page.subfiletype & REDUCED and not (previous and _is_preview(page, previous)):
            entries.append(PageOffsets(page.offset))
            previous = page
    if largest is None:
        raise ValueError("the TIFF has no pages: it is truncated, or was never finished")
    if (
        len(entries) == 1
        and (planes := (tiff.imagej_metadata or {}).get("images", 1)) != 1
        and _has_more_planes(file, largest)
    ):
        raise ValueError(
            f"an ImageJ stack of {planes} planes in one directory: save it as OME-TIFF"
        )
    if tiff.is_svs or tiff.is_ndpi or tiff.is_philips or tiff.is_bif:
        # A slide's other pictures are its label and overviews.
        return [PageOffsets(largest.offset)]
    if not entries:  # The full picture may hang below its thumbnail.
        family = [largest, *(load_page(tiff, offset) for offset in largest.subifds or ())]
        return [PageOffsets(max(family, key=lambda page: page.size).offset)]
    return entries


def _has_more_planes(file: File, page: tifffile.TiffPage) -> bool:
    """One plane that is saved out of a stack keeps the stack's description."""
    return page.compression == 1 and file.size - page.dataoffsets[0] > 1.5 * page.nbytes


def _directories(file: File, tiff: tifffile.TiffFile) -> Iterator[tifffile.TiffPage]:
    """Unlike tifffile's own walk, this fails where the chain breaks, so no page goes missing."""
    form = tiff.tiff

    def number(position: int, layout: str) -> int:
        size = struct.calcsize(layout)
        if position + size > file.size:
            raise EOFError(f"truncated: the file ends at byte {file.size:,}")
        tiff.filehandle.seek(position)
        return struct.unpack(layout, tiff.filehandle.read(size))[0]

    seen: set[int] = set()
    offset = number(8 if tiff.is_bigtiff else 4, form.offsetformat)
    while offset and offset not in seen:
        seen.add(offset)
        with blame(file.name, f"directory {len(seen)} at byte {offset:,}"):
            start = offset + form.tagnosize
            end = start + number(offset, form.tagnoformat) * form.tagsize
            following = number(end, form.offsetformat)
            page = load_page(tiff, offset)
            codes = {number(at, tiff.byteorder + "H") for at in range(start, end, form.tagsize)}
            if lost := [code for code in codes & VITAL_TAGS if code not in page.tags]:
                raise ValueError(f"tag {tifffile.TIFF.TAGS[lost[0]]} is truncated or damaged")
        yield page
        offset = following


def _is_preview(page: tifffile.TiffPage, full: tifffile.TiffPage) -> bool:
    """Whether a directory that is not marked as reduced is plainly a small copy of `full`."""
    if page.subfiletype & PAGE or 0 in shape_of(page):
        return False
    factor = max(shape_of(full)) / max(shape_of(page))
    alike = abs(min(shape_of(full)) / max(factor, 1) - min(shape_of(page))) <= 1
    thumbnail = factor >= 4 and max(shape_of(page)) <= THUMBNAIL_SIDE
    level = factor >= 1.9 and page.is_tiled and full.is_tiled
    return alike and (thumbnail or level)
