"""JPEG XL. imagecodecs tells nothing before it has decoded all, so the header is read here."""

from __future__ import annotations

import struct

import imagecodecs
import numpy as np

from streamseg.geometry import Shape
from streamseg.readers.base import Header, Metadata
from streamseg.readers.files import File
from streamseg.readers.stored import Encoding, Stored
from streamseg.readers.whole import Cut, WholeSource, cuts_of

HEADER_BYTES = 4096
SAMPLE_BYTES = 5  # that the decoder may hold for each sample, beside the result
ASPECTS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
ALPHA, GREY = 0, 1  # a kind of extra channel, and a colour space


class _Bits:
    def __init__(self, content: bytes) -> None:
        self._rest = int.from_bytes(content, "little")

    def take(self, count: int) -> int:
        self._rest, value = divmod(self._rest, 1 << count)
        return value

    def number(self, *choices: tuple[int, int]) -> int:
        """Two bits choose a base, and how many further bits are added to it."""
        base, count = choices[self.take(2)]
        return base + self.take(count)

    def kind(self) -> int:
        return self.number((0, 0), (1, 0), (2, 4), (18, 6))

    def shape(self) -> Shape:
        is_small = self.take(1)

        def side() -> int:
            return (
                8 * (self.take(5) + 1)
                if is_small
                else self.number((1, 9), (1, 13), (1, 18), (1, 30))
            )

        height = side()
        if aspect := self.take(3):
            wide, high = ASPECTS[aspect - 1]
            return height, height * wide // high
        return height, side()

    def depth(self) -> tuple[int, bool]:
        """The bits of a sample, and whether it is a float."""
        if self.take(1):
            bits = self.number((32, 0), (16, 0), (24, 0), (1, 6))
            self.take(4)
            return bits, True
        return self.number((8, 0), (10, 0), (12, 0), (1, 6)), False


def open_image(file: File) -> Stored:
    bits = _Bits(_start_of_codestream(file)[2:])
    shape, orientation, (depth, is_float), alphas, is_grey = bits.shape(), 1, (8, False), 0, False
    if not bits.take(1):  # Not all is as by default.
        if bits.take(1):
            orientation = 1 + bits.take(3)
            if bits.take(1):
                bits.shape()  # the size that it asks to be shown at
            if bits.take(2):
                raise ValueError("JPEG XL with a preview or an animation is not supported")
        depth, is_float = bits.depth()
        bits.take(1)
        alphas = bits.number((0, 0), (1, 0), (2, 4), (1, 12))
        if alphas > 1 or (alphas and not _skip_alpha(bits)):
            raise ValueError("JPEG XL with channels other than colour and alpha is not supported")
        bits.take(1)
        if not bits.take(1):
            bits.take(1)
            is_grey = bits.kind() == GREY
    colours = 1 if is_grey else 3
    dtype = np.dtype("f4" if is_float else "u1" if depth <= 8 else "u2")

    def decode() -> Cut:
        pixels = imagecodecs.jpegxl_decode(
            file.read(0, file.size), keeporientation=True, numthreads=2
        )
        return cuts_of(pixels.reshape(*shape, colours + alphas))

    held = file.size + shape[0] * shape[1] * (colours + alphas) * (dtype.itemsize + SAMPLE_BYTES)
    metadata = Metadata(orientation=orientation)
    header = Header(
        shape, colours + alphas, dtype, shape, "JPEG XL", decode_bytes=held, metadata=metadata
    )
    known = None if is_float or depth % 8 == 0 else depth
    encoding = Encoding(
        bits=known, colours=tuple(range(colours)), alpha=colours if alphas else None
    )
    return WholeSource(file, header, encoding, decode)


def _skip_alpha(bits: _Bits) -> bool:
    """Pass over an extra channel's description, if it is one of alpha."""
    if bits.take(1):
        return True
    if bits.kind() != ALPHA:
        return False
    bits.depth()
    bits.number((0, 0), (3, 0), (4, 0), (1, 3))
    bits.take(8 * bits.number((0, 0), (0, 4), (16, 5), (48, 10)) + 1)  # its name, and one flag
    return True


def _start_of_codestream(file: File) -> bytes:
    if file.read(0, 2) == b"\xff\x0a":
        return file.read(0, min(HEADER_BYTES, file.size))
    content, offset = b"", 0
    while offset < file.size and len(content) < HEADER_BYTES:
        length, kind = struct.unpack(">I4s", file.read(offset, 8))
        start = offset + 8
        if length == 1:
            length, start = int.from_bytes(file.read(start, 8)), start + 8
        offset = max(offset + length, start) if length else file.size
        if kind in (b"jxlc", b"jxlp"):  # The second is a numbered part.
            start += 4 * (kind == b"jxlp")
            content += file.read(start, max(0, min(HEADER_BYTES, offset - start)))
    if not content:
        raise EOFError("truncated: there is no codestream")
    return content
