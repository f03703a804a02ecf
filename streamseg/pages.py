"""Finds the images in a folder, and the pages in a file."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from streamseg.errors import InputError
from streamseg.locations import Location, is_path
from streamseg.manifest import MARK, holds_results
from streamseg.readers import count_pages, is_image
from streamseg.store.workspace import SUFFIX


class InputPage(NamedTuple):
    image: Any  # a path, a URL or an array
    number: int | None = None  # from 1, where a file has several


def is_folder_of_images(image: Any) -> bool:
    return is_path(image) and os.path.isdir(image) and not is_image(image)


def pages_of(image: Any, page: int | None, select: str | None) -> list[InputPage]:
    """Every page, unless the user has picked one."""
    count = count_pages(image) if is_path(image) and not (page or select) else 1
    return (
        [InputPage(image, number + 1) for number in range(count)]
        if count > 1
        else [InputPage(image, page)]
    )


class Listing(NamedTuple):
    folder: str  # relative to the root
    images: list[str]  # sorted
    others: set[str]  # the files that are not images


def has_images(root: Location) -> bool:
    return any(listing.images for listing in walk(os.fspath(root), lambda *_: None))


def walk(root: str, unreadable: Callable[[str, InputError], None]) -> Iterator[Listing]:
    """Each folder below `root`, in order.

    Hidden entries, scratch and folders of results are passed over. Links are followed, once.
    """
    seen = {os.path.realpath(root)}
    waiting = [""]
    while waiting:
        folder = waiting.pop()
        try:
            with os.scandir(path := os.path.join(root, folder)) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            unreadable(folder, InputError(f"{path}: {error.strerror}"))
            continue
        if folder and any(entry.name == MARK for entry in entries) and holds_results(path):
            continue
        images, others, below = [], set(), []
        for entry in entries:
            if entry.name.startswith(".") or entry.name.endswith(SUFFIX):
                continue
            is_link = entry.is_symlink()  # It may lead nowhere, or round in a circle.
            is_folder = os.path.isdir(entry.path) if is_link else entry.is_dir()
            is_file = os.path.isfile(entry.path) if is_link else entry.is_file()
            if (is_file or is_folder or not os.path.exists(entry.path)) and is_image(entry.path):
                images.append(entry.name)
            elif not is_folder:
                others.add(entry.name)
            elif (real := os.path.realpath(entry.path)) not in seen:
                seen.add(real)
                below.append(posixpath.join(folder, entry.name))
        yield Listing(folder, images, others)
        waiting += reversed(below)
