"""Pairs each page of a volume with its page of hOCR or ALTO, and refuses any that does not fit."""

from __future__ import annotations

import itertools
import ntpath
import os
import posixpath
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from streamseg.errors import InputError
from streamseg.geometry import Shape
from streamseg.jobs.folder.naming import page_name
from streamseg.jobs.volume.contents import Leaf
from streamseg.options import Picking
from streamseg.readers.text.files import read_pages
from streamseg.readers.text.words import PageText, Word, moved
from streamseg.text import counted, dimensions

SUFFIXES = (".hocr", ".hocr.html", ".alto", ".alto.xml", ".html", ".xhtml", ".htm", ".xml")
ROUNDING = 2  # pixels
MEASURING_ERROR = 0.01  # of a side that is given in inches or millimetres
# OCR may have seen a smaller or a larger copy. One of nearly this size is another page.
LEAST_RESIZING = 1.1
MOST_STRAYS = 0.1  # the share of the words that may lie off the page


class _File(NamedTuple):
    path: str
    leaves: Sequence[Leaf]


class Transcripts:
    """One file for all pages in their order, or a folder with a file for each image."""

    def __init__(self, location: str, leaves: Sequence[Leaf]) -> None:
        self._stems = {_stem(leaf.name) for leaf in leaves}
        is_folder = os.path.isdir(location)
        self._files = _files_in(location, leaves) if is_folder else [_File(location, leaves)]

    def __iter__(self) -> Iterator[tuple[str, Leaf, PageText]]:
        for path, leaves in self._files:
            pages, count = read_pages(path), 0
            for leaf, page in zip(leaves, pages, strict=False):
                count += 1
                yield path, leaf, page
            if (count := count + sum(1 for _ in pages)) != len(leaves):
                raise InputError(
                    f"{path} has {counted(count, 'page')}, but is given for {len(leaves):,}"
                )

    def check(self, options: Picking) -> None:
        mismatch = None
        for path, leaf, page in self:  # To its end, since a wrong count explains a mismatch.
            with options.open(leaf.image, leaf.number) as source:
                is_drawn = source.header.format.startswith("PDF")
                cause = self._mismatch(leaf, page, source.header.shape, is_drawn)
            mismatch = mismatch or (cause and f"{path} does not match {leaf.place}: {cause}")
        if mismatch:
            raise InputError(mismatch)

    def _mismatch(self, leaf: Leaf, page: PageText, scan: Shape, is_drawn: bool) -> str | None:
        if (named := _stem(page.image)) in self._stems and named != _stem(leaf.name):
            return f"it is the text of {ntpath.basename(page.image)}"
        (height, width), size = scan, page.size or scan[::-1]
        if not page.size and not page.is_in_pixels:
            return "it does not give the size of its page"
        if not _is_same_page(
            np.array(size), np.array([width, height]), page.is_in_pixels, is_drawn
        ):
            return f"its page is {size[0]:g} × {size[1]:g}, and the image is {dimensions(scan)}"
        strays = sum(not (0 <= w.x <= size[0] and 0 <= w.y <= size[1]) for w in page.words)
        if strays > MOST_STRAYS * len(page.words):
            return f"it has {counted(strays, 'word')} outside the image"
        return None


def on_scan(page: PageText, scan: Shape) -> list[Word]:
    return moved(page.words, np.diag([*np.divide(scan[::-1], page.size or scan[::-1]), 1]))


def _is_same_page(size: np.ndarray, scan: np.ndarray, is_in_pixels: bool, is_drawn: bool) -> bool:
    if size.min() <= 0:
        return False
    scale = scan.sum() / size.sum()
    if not is_in_pixels or is_drawn:
        return bool(np.allclose(size * scale, scan, MEASURING_ERROR, ROUNDING))
    is_resized = max(scale, 1 / scale) >= LEAST_RESIZING
    return bool(np.allclose(size * (scale if is_resized else 1), scan, 0, ROUNDING * max(1, scale)))


def _files_in(folder: str, leaves: Sequence[Leaf]) -> list[_File]:
    files: list[_File] = []
    owners: dict[str, object] = {}
    images: list[list[Leaf]] = []
    for leaf in leaves:
        if images and images[-1][-1].key == (leaf.key[0], (leaf.number or 1) - 1):
            images[-1].append(leaf)
        else:
            images.append([leaf])
    for own in images:
        image = own[0].key[0]
        if path := _find(folder, own[0].name, None):
            found = [_File(path, own)]
        else:
            found = [_File(_find(folder, leaf.name, leaf.number), [leaf]) for leaf in own]
        for path, (leaf, *_) in found:
            if not path:
                raise InputError(f"{folder} has no hOCR or ALTO for {leaf.place}")
            if owners.setdefault(path, image) != image:
                raise InputError(f"{path} would be the text of both {owners[path]} and {image}")
        files += found
    return files


def _find(folder: str, name: str, number: int | None) -> str:
    """By the image's name with or without its suffix, in its own subfolder or else at the top."""
    for place in (name, posixpath.basename(name)):
        for base, suffix in itertools.product((place, os.path.splitext(place)[0]), SUFFIXES):
            for spelling in (suffix, suffix.upper()):
                if os.path.isfile(path := os.path.join(folder, page_name(base, number) + spelling)):
                    return path
    return ""


def _stem(name: str) -> str:
    return os.path.splitext(ntpath.basename(name))[0]
