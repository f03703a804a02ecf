"""The pages of a volume, in their order."""

from __future__ import annotations

import itertools
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from streamseg.errors import InputError, StreamsegError, UsageError
from streamseg.locations import absolute, is_path, is_url, public_name, without_secrets
from streamseg.options import Picking
from streamseg.pages import is_folder_of_images, pages_of, walk
from streamseg.readers.files import sidecars_of
from streamseg.writers.pdf.objects import HEADER

NUMBER = re.compile(r"(\d+)")


class Leaf(NamedTuple):
    """One page of the volume."""

    image: Any  # a path, a URL or an array
    name: str  # within the folder that was given
    number: int | None = None  # in a file of several, from 1

    @property
    def place(self) -> str:
        """For messages."""
        name = without_secrets(self.image) if is_path(self.image) else self.name
        return f"{name}, page {self.number}" if self.number else name

    @property
    def key(self) -> tuple[object, int | None]:
        """The same for a page that is given twice."""
        return absolute(os.fspath(self.image)) if is_path(self.image) else self.name, self.number


class Contents(NamedTuple):
    leaves: list[Leaf]
    failures: list[str]  # files whose pages cannot even be counted
    passed_over: Counter[str]  # the files that are no images, by suffix


def contents_of(inputs: Sequence[Any], output: str, options: Picking) -> Contents:
    found = Contents([], [], Counter())
    for position, image in enumerate(in_order(inputs), 1):
        if is_folder_of_images(image):
            files = _images_in(image, found.passed_over)
            files = [file for file in files if not _is_earlier_output(file.image, output)]
        elif is_path(image) and not is_url(image) and not os.path.exists(image):
            raise InputError(f"{image}: No such file or directory")
        else:
            files = [Leaf(image, public_name(image) if is_path(image) else f"image {position}")]
        for file in files:
            try:
                pages = pages_of(file.image, options.page, options.select)
                found.leaves.extend(file._replace(number=page.number) for page in pages)
            except StreamsegError as error:
                found.failures.append(str(error))
    if not found.leaves and not found.failures:
        raise UsageError("a PDF needs at least one image")
    return found


def in_order(inputs: Sequence[Any]) -> list[Any]:
    """As given, but a numbered series that a shell has sorted as text is put in natural order."""
    ordered = []
    named = (os.fspath(image) if is_path(image) else image for image in inputs)
    for series, members in itertools.groupby(named, _series):
        names = list(members)
        is_from_shell = series and any(names == sorted(names, key=key) for key in _COLLATIONS)
        ordered += sorted(names, key=natural) if is_from_shell else names
    return ordered


def natural(path: str) -> tuple[list[list[Any]], str]:
    """A key by which 2 comes before 10, and 2 before 2a."""
    stem, suffix = os.path.splitext(path.casefold())
    parts = (NUMBER.split(part) for part in (*stem.replace(os.sep, "/").split("/"), "", suffix))
    return [[int(run) if n % 2 else run for n, run in enumerate(runs)] for runs in parts], path


def _series(image: Any) -> tuple[str, str] | None:
    if not isinstance(image, str):
        return None
    folder, name = os.path.split(image)
    return NUMBER.sub("", folder), NUMBER.split(os.path.splitext(name)[0])[0].casefold()


# Shells sort by code points, or without regard to case, or to punctuation either.
_COLLATIONS = (str, str.casefold, lambda name: re.sub(r"[\W_]", "", name).casefold())


def _is_earlier_output(path: str, output: str) -> bool:
    """A volume may be written among its scans, and is then no page of the next run."""
    with suppress(OSError):
        if os.path.samefile(path, output):
            with open(path, "rb") as file:
                return file.read(len(HEADER)) == HEADER
    return False


def _images_in(root: str, passed_over: Counter[str]) -> list[Leaf]:
    def unreadable(_: str, error: InputError) -> None:
        raise error

    def names() -> Iterator[str]:
        for folder, images, others in walk(root, unreadable):
            rest = others.difference(*(sidecars_of(name, others.__contains__) for name in images))
            passed_over.update(os.path.splitext(name)[1].lower() for name in rest)
            yield from (posixpath.join(folder, name) for name in images)

    if not (found := sorted(names(), key=natural)):
        raise InputError(f"{root} holds no images")
    return [Leaf(os.path.join(root, name), name) for name in found]
