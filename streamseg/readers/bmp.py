"""BMP. Uncompressed rows are read at random, and the rare other kinds through Pillow."""

from __future__ import annotations

import struct

import numpy as np

from streamseg.geometry import round_up
from streamseg.readers.base import Header, Metadata
from streamseg.readers.files import File
from streamseg.readers.raw_rows import RawRows, row_bytes
from streamseg.readers.stored import Encoding, Stored, dots_per_inch

PLAIN, BIT_FIELDS = 0, 3
INFO_START, OLDEST_INFO, INFO_WITH_ALPHA = 14, 12, 56
BYTE_OF_MASK = {0xFF << 8 * byte: byte for byte in range(4)}


def open_image(file: File) -> Stored:
    start, info_size = struct.unpack("<II", file.read(10, 8))
    if info_size == OLDEST_INFO:
        return _through_pillow(file)
    width, height, _, bits, coding, _, *dots, used = struct.unpack("<iiHHIIiiI", file.read(18, 32))
    if coding == PLAIN and bits in (1, 4, 8):
        entries = file.read(INFO_START + info_size, 4 * min(used or 256, 1 << bits))
        palette = np.frombuffer(entries, np.uint8).reshape(-1, 4)[:, 2::-1]
        encoding = Encoding("palette", bits % 8 or None, palette=palette)
    elif coding == PLAIN and bits in (24, 32):
        encoding = Encoding(colours=(2, 1, 0))
    elif (coding, bits) == (BIT_FIELDS, 32):
        *colours, alpha = struct.unpack("<4I", file.read(54, 16))
        if not set(colours) <= BYTE_OF_MASK.keys():
            return _through_pillow(file)
        opacity = BYTE_OF_MASK.get(alpha) if info_size >= INFO_WITH_ALPHA else None
        encoding = Encoding(colours=tuple(BYTE_OF_MASK[mask] for mask in colours), alpha=opacity)
    else:
        return _through_pillow(file)
    shape, metadata = (abs(height), width), Metadata(dots_per_inch(*dots))
    header = Header(shape, max(1, bits // 8), np.dtype(np.uint8), shape, "BMP", metadata=metadata)
    return RawRows(file, header, encoding, start, round_up(row_bytes(width, bits), 4), height > 0)


def _through_pillow(file: File) -> Stored:
    from streamseg.readers import pillow

    return pillow.open_page(file, 0)
