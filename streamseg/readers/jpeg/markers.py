"""The marker segments of a JPEG stream, up to its first scan."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

SOI, EOI = b"\xff\xd8", b"\xff\xd9"
DHT, SOS, DRI, JFIF, EXIF, ICC, ADOBE = 0xC4, 0xDA, 0xDD, 0xE0, 0xE1, 0xE2, 0xEE
FRAMES = set(range(0xC0, 0xD0)) - {DHT, 0xC8, 0xCC}
SEQUENTIAL = {0xC0, 0xC1}  # Huffman-coded, and not progressive or lossless
PROGRESSIVE, FIRST_ARITHMETIC = 0xC2, 0xC9

Markers = list[tuple[int, bytes]]


class Frame(NamedTuple):
    kind: int
    bits: int
    height: int
    width: int
    sampling: list[tuple[int, int]]  # blocks across and down in one unit, by component


def read_markers(take: Callable[[int], bytes]) -> Iterator[tuple[int, bytes]]:
    """Each segment's code and content. `take` is left at the start of the coded pixels."""

    def exactly(count: int) -> bytes:
        if count < 0 or len(data := take(count)) < count:
            raise EOFError("the JPEG header is truncated or damaged")
        return data

    code = 0
    while code != SOS:
        previous, code = code, exactly(1)[0]
        if previous == 0xFF and 0xC0 <= code < 0xFF and not 0xD0 <= code <= 0xD9:
            content = exactly(int.from_bytes(exactly(2)) - 2)
            if code < 0xE0 or code in (JFIF, EXIF, ICC, ADOBE):
                yield code, content
        elif code == SOS:  # A stray byte, not the marker.
            code = 0


def frame_of(markers: Markers) -> Frame:
    for code, content in markers:
        if code in FRAMES:
            bits, height, width, components = struct.unpack_from(">BHHB", content)
            sampling = [divmod(byte, 16) for byte in content[7::3]]
            if len(sampling) != components or not all(0 < n <= 4 for s in sampling for n in s):
                break
            return Frame(code, bits, height, width, sampling)
    raise ValueError("the JPEG frame header is missing or damaged")


def segment(code: int, content: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, code, len(content) + 2) + content
