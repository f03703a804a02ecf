"""Baseline JPEG, written strip by strip.

The encoder takes only whole pictures. A restart marker resets a decoder to its state at the start
of one, so strips that were coded apart, with the same tables, join into one file.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence

import simplejpeg

from streamseg.geometry import Shape, ceil_div
from streamseg.readers import Metadata, Source
from streamseg.store.paths import StorePath
from streamseg.writers.pictures.bands import strip_rows, strips

QUALITY = 90
BLOCK = 8  # Colour is not subsampled, since that would grey thin, coloured strokes.
JFIF, FRAME, INTERVAL, SCAN, RESTART = 0xE0, 0xC0, 0xDD, 0xDA, 0xD0
START, END = b"\xff\xd8", b"\xff\xd9"


def write(levels: Sequence[Source], metadata: Metadata, target: StorePath) -> None:
    header = levels[0].header
    colours = ("RGB", "444") if header.channels == 3 else ("GRAY", "Gray")
    blocks = strip_rows(header) // BLOCK * ceil_div(header.shape[1], BLOCK)
    with open(target.path, "wb") as file:
        for number, strip in enumerate(strips(levels[0])):
            segments, coded = _split(
                simplejpeg.encode_jpeg(strip, QUALITY, *colours, fastdct=False)
            )
            if number:
                file.write(bytes([0xFF, RESTART + (number - 1) % 8]))
            else:
                file.write(_head(segments, header.shape, blocks, metadata))
            file.write(coded)
        file.write(END)


def _split(content: bytes) -> tuple[list[tuple[int, bytes]], bytes]:
    """The segments, up to that which starts the scan, and the coded pixels."""
    segments, at = list[tuple[int, bytes]](), len(START)
    while not segments or segments[-1][0] != SCAN:
        marker, size = struct.unpack_from(">xBH", content, at)
        segments.append((marker, content[at + 4 : at + 2 + size]))
        at += 2 + size
    return segments, content[at : -len(END)]


def _head(
    segments: list[tuple[int, bytes]], shape: Shape, blocks: int, metadata: Metadata
) -> bytes:
    *before, scan = segments
    head = START
    for marker, body in (*before, (INTERVAL, blocks.to_bytes(2)), scan):
        if marker == FRAME:
            body = body[:1] + shape[0].to_bytes(2) + body[3:]
        elif marker == JFIF and metadata.resolution:
            dots = (min(max(round(dots), 1), 65535) for dots in metadata.resolution)
            body = body[:7] + struct.pack(">BHH", 1, *dots) + body[12:]
        head += struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body
    return head
