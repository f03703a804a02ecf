"""Uncompressed rows at a fixed distance from each other, as in PNM and BMP."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from streamseg.geometry import Box, ceil_div
from streamseg.readers.base import Header, Patch
from streamseg.readers.files import File
from streamseg.readers.stored import Encoding, Stored, blame, check_size, grouped


class RawRows(Stored):
    """Samples are big-endian. Those under 8 bits are packed, the first in the highest bits."""

    def __init__(
        self, file: File, header: Header, encoding: Encoding, start: int, stride: int, upward: bool
    ) -> None:
        check_size(header.shape, header.channels)
        self.name, self.file, self.encoding = file.name, file, encoding
        self._start, self._stride, self._upward = start, stride, upward
        if (end := start + header.shape[0] * stride) > file.size:
            raise EOFError(f"truncated: byte {end:,} is needed, of {file.size:,}")
        chunks = grouped((1, header.shape[1]), header.shape)
        self.header = replace(header, chunks=chunks, decode_bytes=10 * chunks[0] * stride)

    def read(self, box: Box) -> Patch:
        assert self.file
        (height, width), rows, dtype = self.header.shape, box.shape[0], self.header.dtype
        first = height - box.bottom if self._upward else box.top
        with blame(self.name, box):
            data = self.file.read(self._start + first * self._stride, rows * self._stride)
        lines = np.frombuffer(data, np.uint8).reshape(rows, -1)[:: -1 if self._upward else 1]
        if (bits := self.encoding.bits or 8) == 1:
            lines = np.unpackbits(lines, axis=1)
        elif bits == 4:
            lines = np.stack([lines >> 4, lines & 15], axis=2).reshape(rows, -1)
        samples = lines[:, : width * self.header.pixel_bytes].view(dtype.newbyteorder(">"))
        pixels = samples.reshape(rows, width, -1)[:, box.left : box.right]
        return Patch(np.ascontiguousarray(pixels, dtype))


def row_bytes(width: int, bits: int) -> int:
    return ceil_div(width * bits, 8)
