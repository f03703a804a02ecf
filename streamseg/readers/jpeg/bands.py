"""Decodes a sequential JPEG band by band, to the very pixels that a whole decode gives.

imagecodecs' libjpeg-turbo, the decoder of most viewers, takes only whole streams. GDAL streams, but
its libjpeg upsamples chroma in another way. So each row of coded units is rewritten, without loss,
as a restart interval that stands alone, and any run of rows is then a small JPEG of its own. The
rewriting also finds the damage that libjpeg only warns about.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from typing import Any

import imagecodecs
import numpy as np

from streamseg.geometry import ceil_div
from streamseg.readers.jpeg import markers as jpeg
from streamseg.readers.stored import BAND_BYTES
from streamseg.readers.streams import Reader, ahead

MOST_BLOCK_BYTES = 512  # 64 coefficients of 31 bits, with every byte stuffed
MOST_SLACK = 64  # Some cameras leave a few bytes after the last unit. More is a lost place.
# Every size of DC difference gets a code of five bits: the size itself.
DC_TABLE = jpeg.segment(jpeg.DHT, bytes([0, 0, 0, 0, 0, 16, *[0] * 11, *range(16)]))


def can_stream(markers: jpeg.Markers) -> bool:
    frame = jpeg.frame_of(markers)
    one_scan = markers[-1][1][:1] == bytes([len(frame.sampling)])
    has_tables = any(code == jpeg.DHT for code, _ in markers)  # Video frames rely on defaults.
    return frame.kind in jpeg.SEQUENTIAL and one_scan and has_tables


class Bands:
    def __init__(self, markers: jpeg.Markers, **colour_spaces: Any) -> None:
        self._markers, self._colour_spaces = markers, colour_spaces
        self._frame = frame = jpeg.frame_of(markers)
        self._sampling = frame.sampling if len(frame.sampling) > 1 else [(1, 1)]
        across, down = np.max(self._sampling, axis=0).tolist()
        self.unit_height, self._units = 8 * down, ceil_div(frame.width, 8 * across)
        # Chroma that is halved downwards is interpolated from the rows on both sides.
        self._context = int(any(blocks < down for _, blocks in self._sampling))
        self._row_bytes = self._units * sum(a * d for a, d in self._sampling) * MOST_BLOCK_BYTES
        context_bytes = 2 * self.unit_height * frame.width * len(frame.sampling)
        self.working_bytes = 4 * self._row_bytes + 6 * context_bytes + 2 * BAND_BYTES

    def decode(self, scan: Reader, height: int) -> Iterator[np.ndarray]:
        """Bands of `height` rows, a multiple of `unit_height`, from the bytes after the header."""
        for skipped, stream in ahead(self._streams(scan, height)):
            pixels = imagecodecs.jpeg8_decode(stream, **self._colour_spaces)
            yield np.atleast_3d(pixels[skipped : skipped + height])

    def _streams(self, scan: Reader, height: int) -> Iterator[tuple[int, bytes]]:
        """For each band, the rows of context above it, and a JPEG of it with its context."""
        unit, context, total = self.unit_height, self._context, self._frame.height
        coded, first = self._coded_rows(scan), 0
        held: list[bytes] = []
        for top in range(0, total, height):
            start = max(0, top // unit - context)
            end = min(ceil_div(top + height, unit) + context, ceil_div(total, unit))
            held, first = held[start - first :], start
            held += [next(coded) for _ in range(end - start - len(held))]
            parts = [self._header(min(end * unit, total) - start * unit)]
            for number, row in enumerate(held):
                parts += row, bytes([0xFF, 0xD0 + number % 8])
            yield top - start * unit, b"".join([*parts[:-1], jpeg.EOI])

    def _header(self, height: int) -> bytes:
        parts = [jpeg.SOI]
        for code, content in self._markers:
            if code in jpeg.FRAMES:
                content = content[:1] + height.to_bytes(2) + content[3:]
            elif code == jpeg.SOS:
                parts += DC_TABLE, jpeg.segment(jpeg.DRI, self._units.to_bytes(2))
                scan = bytearray(content)
                scan[2:-3:2] = bytes(tables & 15 for tables in scan[2:-3:2])
                content = bytes(scan)
            if code not in (jpeg.EXIF, jpeg.ICC):
                parts.append(jpeg.segment(code, content))
        return b"".join(parts)

    def _coded_rows(self, scan: Reader) -> Iterator[bytes]:
        from streamseg.readers.jpeg.kernel import POSITION, QUICK_BITS, STATE_SIZE, recode_row

        markers = dict(self._markers)
        interval = struct.unpack(">H", markers.get(jpeg.DRI, b"\0\0"))[0]
        choices = markers[jpeg.SOS][2:-3:2]
        blocks = np.array(
            [
                (component, tables >> 4 & 3, 4 + (tables & 3))
                for component, (tables, (a, d)) in enumerate(
                    zip(choices, self._sampling, strict=True)
                )
                for _ in range(a * d)
            ]
        )
        codes = _huffman_tables(self._markers)
        quick = codes[:, :: 1 << 16 - QUICK_BITS]
        quick = quick * (quick >> 8 <= QUICK_BITS)
        state = np.zeros(STATE_SIZE + len(self._sampling), np.int64)
        data, out, more = b"", np.empty(self._row_bytes + 16, np.uint8), True
        rows = ceil_div(self._frame.height, self.unit_height)
        for row in range(rows):
            if more and len(data) - state[POSITION] < self._row_bytes:
                block = scan.take(self._row_bytes)
                data, state[POSITION], more = data[state[POSITION] :] + block, 0, bool(block)
            coded = np.frombuffer(data, np.uint8)
            size = recode_row(coded, state, codes, quick, blocks, self._units, interval, out)
            if size < 0 or (row == rows - 1 and _slack(data[state[POSITION] :]) > MOST_SLACK):
                fault = "ends early" if state[POSITION] + 1 >= len(data) else "is corrupt"
                raise ValueError(f"the JPEG data {fault}, near row {row * self.unit_height}")
            yield out[:size].tobytes()


def _slack(rest: bytes) -> int:
    marker = re.search(rb"\xff[^\0]", rest)
    return len(rest[: marker.start() if marker else None].strip(b"\0"))


def _huffman_tables(markers: jpeg.Markers) -> np.ndarray:
    """By table and by the next 16 bits: the code's length × 256 + its symbol, or 0 for none."""
    tables = np.zeros((8, 1 << 16), np.uint16)
    for code, content in markers:
        while code == jpeg.DHT and len(content) > 16:
            lengths = np.repeat(np.arange(1, 17), list(content[1:17]))
            symbols = np.frombuffer(content, np.uint8, len(lengths), 17)
            spans = 1 << 16 - lengths
            if spans.sum() > 1 << 16:
                raise ValueError("a JPEG Huffman table is damaged")
            table = tables[4 * (content[0] >> 4 & 1) + (content[0] & 3)]
            table[: spans.sum()], table[spans.sum() :] = np.repeat(lengths << 8 | symbols, spans), 0
            content = content[17 + len(lengths) :]
    return tables
