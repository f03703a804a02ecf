"""PBM, PGM and PPM. A file of several pictures, one after another, has pages."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from streamseg.readers.base import Header
from streamseg.readers.files import File
from streamseg.readers.raw_rows import RawRows, row_bytes
from streamseg.readers.stored import Encoding, Stored
from streamseg.readers.whole import Cut, WholeSource, cuts_of

NUMBER = rb"(?:\s|#[^\r\n]*+)++(\d{1,9})"
HEADER = re.compile(rb"\s*+P(?:([14])" + 2 * NUMBER + rb"|([2356])" + 3 * NUMBER + rb")\s")
MOST_HEADER_BYTES = 1 << 16
TEXT_BYTES = 4  # for each byte of a file in plain text: itself, without comments, and as numbers


def count_pages(file: File) -> int:
    return sum(1 for _ in _pictures(file))


def open_page(file: File, index: int) -> Stored:
    return next(islice(_pictures(file), index, None))


def _pictures(file: File) -> Iterator[Stored]:
    offset = 0
    while (start := file.read(offset, min(MOST_HEADER_BYTES, file.size - offset))).strip(
        b"\0\t\r\n "
    ):
        if not (match := HEADER.match(start)):
            raise ValueError(f"the PNM header at byte {offset:,} is truncated or damaged")
        kind, width, height, white = [*map(int, filter(None, match.groups())), 1][:4]
        if not 0 < white < 65536:
            raise ValueError(f"a greatest value of {white} is not valid")
        channels, dtype = 3 if kind in (3, 6) else 1, np.dtype("u1" if white < 256 else "u2")
        header = Header((height, width), channels, dtype, (1, width), "PNM")
        is_bitonal, offset = kind in (1, 4), offset + match.end()
        encoding = (
            Encoding("min-is-white", 1) if is_bitonal else Encoding(white=white % 65535 or None)
        )
        if kind < 4:
            yield _in_plain_text(file, header, encoding, offset)
            return
        stride = row_bytes(width, 1 if is_bitonal else 8 * header.pixel_bytes)
        yield RawRows(file, header, encoding, offset, stride, upward=False)
        offset += height * stride


def _in_plain_text(file: File, header: Header, encoding: Encoding, offset: int) -> Stored:
    def decode() -> Cut:
        text = re.sub(rb"#[^\r\n]*", b"", file.read(offset, file.size - offset))
        if text.translate(None, b"0123456789 \t\r\n"):
            raise ValueError("its pixels hold something other than numbers")
        if encoding.bits == 1:  # These need no spaces between them.
            values = np.frombuffer(text.translate(None, b" \t\r\n"), np.uint8) - ord("0")
        else:  # Without a space after it, the last number may have been cut short.
            values = np.fromstring(text.rstrip(b"0123456789"), np.uint16, sep=" ")  # type: ignore[call-overload]
        if values.size != (needed := header.area * header.channels):
            raise ValueError(f"it holds {values.size:,} whole values, where {needed:,} should be")
        return cuts_of(values.reshape(*header.shape, -1))

    header = replace(header, decode_bytes=TEXT_BYTES * file.size)
    return WholeSource(file, header, encoding, decode)
