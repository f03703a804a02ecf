"""LZW and PackBits decoders that can pause, which no library's can.

Each decodes whole units while it is before byte `stop` of `data` and has written fewer than
`wanted` bytes, and returns how many it wrote. The caller leaves room for one more unit on both.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from streamseg.jit import kernel

POSITION, STATUS, STYLE = 0, 1, 2  # of `state`; the position is in bits
ENDED, DAMAGED = 1, 2
NEW_STYLE, OLD_STYLE = 1, 2  # Before TIFF 5, LZW codes began at the low bit and widened later.

CLEAR, END, FIRST = 256, 257, 258
# LZW's unit runs from one Clear code to the next. Like libtiff, allow one to come 1,024 codes late.
LZW_MOST_CODES = 4096 - FIRST + 1024
LZW_MOST_READ = 2 * LZW_MOST_CODES
LZW_MOST_WRITTEN = 4096 * (2048 + 1024)


@kernel
def lzw(data: np.ndarray, stop: int, out: np.ndarray, wanted: int, state: np.ndarray) -> int:
    """A table entry is a stretch of the output: the string of one code, and the next byte."""
    if state[STYLE] == 0:
        state[STYLE] = OLD_STYLE if data.size > 1 and data[0] == 0 and data[1] & 1 else NEW_STYLE
    old = state[STYLE] == OLD_STYLE
    starts = np.empty(LZW_MOST_CODES + 1, np.int64)
    position, written, last = state[POSITION], 0, data.size - 1
    codes, width = 0, 9
    while codes or (position >> 3 < stop and written < wanted):
        if position + width > 8 * data.size:  # Some writers leave out the End code.
            state[STATUS] = ENDED
            break
        at = position >> 3
        a, b = np.int64(data[np.uint64(at)]), np.int64(data[np.uint64(at + 1)])
        c = np.int64(data[np.uint64(min(at + 2, last))])
        if old:
            code = (a | b << 8 | c << 16) >> (position & 7) & (1 << width) - 1
        else:
            code = (a << 16 | b << 8 | c) >> 24 - width - (position & 7) & (1 << width) - 1
        position += width
        if code == CLEAR:
            codes, width = 0, 9
            continue
        if code == END or code - FIRST >= codes or codes == LZW_MOST_CODES:
            state[STATUS] = ENDED if code == END else DAMAGED
            break
        starts[np.uint64(codes)] = written
        if code < CLEAR:
            out[np.uint64(written)] = code
            written += 1
        else:
            start = starts[np.uint64(code - FIRST)]
            length = starts[np.uint64(code - FIRST + 1)] - start + 1
            for i in range(length):  # Unsigned indices spare numba's test for negative ones.
                out[np.uint64(written + i)] = out[np.uint64(start + i)]
            written += length
        codes += 1
        if FIRST + codes - old == 1 << width and width < 12:
            width += 1
    state[POSITION] = position
    return written


@kernel
def packbits(data: np.ndarray, stop: int, out: np.ndarray, wanted: int, state: np.ndarray) -> int:
    at, written = state[POSITION] >> 3, 0
    while at < stop and written < wanted:
        if at + 1 >= data.size:
            state[STATUS] = ENDED
            break
        header: Any = np.int64(data[at])
        at += 1
        if header < 128:
            length = min(header + 1, data.size - at)
            for i in range(length):
                out[np.uint64(written + i)] = data[np.uint64(at + i)]
            at, written = at + length, written + length
        elif header > 128:
            out[written : written + 257 - header] = data[at]
            at, written = at + 1, written + 257 - header
    state[POSITION] = at << 3
    return written
