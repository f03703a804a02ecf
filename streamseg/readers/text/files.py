"""Opens a file of hOCR or ALTO, whatever its name and encoding."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from functools import partial

from streamseg.readers.stored import blame
from streamseg.readers.text import alto, hocr
from streamseg.readers.text.words import PageText

CHUNK = 1 << 16
DECLARED_ENCODING = re.compile(
    rb"<(?:\?xml|meta)[^>]*(?:encoding|charset)\s*=\s*[\"']?([\w-]+)", re.I
)


def read_pages(path: str) -> Iterator[PageText]:
    """One page at a time, so that a file of a whole volume is never held."""
    with blame(path), open(path, encoding=_encoding(path)) as file:
        is_alto = re.search(r"<(\w+:)?alto[\s>]", file.read(CHUNK))
        file.seek(0)
        pages = (alto if is_alto else hocr).pages(iter(partial(file.read, CHUNK), ""))
        if (first := next(pages, None)) is None:
            raise ValueError("it holds no page of hOCR or ALTO")
        yield first
        yield from pages


def _encoding(path: str) -> str:
    with open(path, "rb") as file:
        start = file.read(CHUNK)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    declared = DECLARED_ENCODING.search(start)
    name = declared[1].decode().lower() if declared else "utf-8"
    return "utf-8-sig" if name.startswith("utf") or start.startswith(codecs.BOM_UTF8) else name
