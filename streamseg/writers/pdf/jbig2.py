"""Codes a mask as one JBIG2 generic region (ITU-T T.88).

A generic region predicts each pixel from its neighbours and knows nothing of glyphs. So it is
lossless, and cannot put one letter for another.
"""

from __future__ import annotations

import struct

import numpy as np

from streamseg.jit import inlined, kernel
from streamseg.writers.pdf import mq

PAGE_INFORMATION, LOSSLESS_GENERIC_REGION = 48, 39  # types of segment
IS_LOSSLESS = 1  # a page's flag
# Template 0 with its adaptive pixels in their usual places, for which decoders have fast paths.
TEMPLATE = struct.pack(">B8b", 0, 3, -1, -3, -1, 2, -2, -2, -2)
END = b"\xff\xac"


def encode(bits: np.ndarray, width: int) -> bytes:
    """The stream that PDF's JBIG2Decode takes. `bits` is a mask as `np.packbits` packs its rows."""
    size = struct.pack(">4I", width, len(bits), 0, 0)
    out = np.zeros(mq.MOST_BYTES * len(bits) * width + 8, np.uint8)  # Little is ever touched.
    stop = _code(np.pad(bits, ((2, 0), (1, 1))), width, np.zeros(1 << 16, np.uint8), out)
    page = size + struct.pack(">BH", IS_LOSSLESS, 0)
    region = size + b"\0" + TEMPLATE + out[1:stop].tobytes() + END
    return _segment(0, PAGE_INFORMATION, page) + _segment(1, LOSSLESS_GENERIC_REGION, region)


def _segment(number: int, kind: int, content: bytes) -> bytes:
    return struct.pack(">IBBBI", number, kind, 0, 1, len(content)) + content


@inlined
def _three_bytes(row: np.ndarray, first: int) -> np.int64:
    at, one = np.uint64(first), np.uint64(1)
    return np.int64(row[at]) << 16 | np.int64(row[at + one]) << 8 | np.int64(row[at + one + one])


@kernel
def _code(bits: np.ndarray, width: int, contexts: np.ndarray, out: np.ndarray) -> int:
    """`bits` has two blank rows above it, and a blank byte at each side."""
    now = mq.START
    for y in range(2, len(bits)):
        far_row, near_row, own_row = bits[y - 2], bits[y - 1], bits[y]
        for column in range(bits.shape[1] - 2):
            far, near = _three_bytes(far_row, column), _three_bytes(near_row, column)
            own, count = _three_bytes(own_row, column), min(8, width - 8 * column)
            if not (far & 0x03FFC0 | near & 0x07FFE0 | own & 0x0FFF00):  # Blank paper.
                is_done, now = mq.put_zeros(contexts[0], count, now)
                if is_done:
                    continue
            for x in range(count):
                above = (far >> 13 - x & 31) << 7 | near >> 12 - x & 127
                now = mq.put(out, contexts, above << 4 | own >> 16 - x & 15, own >> 15 - x, now)
    return mq.flush(out, now)
