"""Gives every image in a folder a result name of its own."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Callable, Sequence

SUFFIX = ".tif"
PAGE_MARK = re.compile(r"(.*)-p\d{4,}")


def page_name(base: str, page: int | None) -> str:
    return base if page is None else f"{base}-p{page:04}"


def base_of(output: str, page: int | None) -> str:
    """From the name of a result."""
    return os.path.splitext(output)[0].removesuffix(page_name("", page))


def base_names(names: Sequence[str], has_pages: Callable[[str], bool]) -> dict[str, str]:
    """Each result's name without its page and suffix.

    That is the stem, or where stems clash the whole name. The stem stays with a `.tif`. Case does
    not tell names apart, since on many file systems it does not.
    """
    stems = {name: os.path.splitext(name)[0] for name in names}
    # The stems that the pages of another file could be taken for.
    marks = (PAGE_MARK.fullmatch(text.casefold()) for text in (*stems.values(), *names))
    risky = {mark[1] for mark in marks if mark}
    rivals: dict[str, list[str]] = {}
    for name in sorted(names, key=lambda name: (not name.endswith(SUFFIX), name)):
        rivals.setdefault(stems[name].casefold(), []).append(name)

    bases: dict[str, str] = {}
    taken: set[str] = set()

    def claim(name: str, base: str) -> bool:
        if base.casefold() in taken or (base.casefold() in risky and has_pages(name)):
            return False
        taken.add(base.casefold())
        bases[name] = base
        return True

    for first, *others in rivals.values():
        if not others or first.endswith(SUFFIX):
            claim(first, stems[first])
    for name in names:
        if name not in bases and not claim(name, name):
            next(number for number in itertools.count(2) if claim(name, f"{name}~{number}"))
    return bases
