"""Rewrites one row of a sequential JPEG's units so that it decodes without the rows above."""

from __future__ import annotations

from typing import Any

import numpy as np

from streamseg.jit import kernel

# `state` holds these, and then each component's last DC value.
POSITION, BITS, COUNT, MISSING, UNITS, STATE_SIZE = range(6)
QUICK_BITS = 10  # Codes this short are found in a table that fits the first-level cache.


@kernel
def _refill(data: np.ndarray, at: int, bits: int, count: int, missing: int) -> tuple[int, ...]:
    """Top `bits` up. At a marker or the end, zeros stand in and are counted as missing."""
    while count <= 54:
        byte: Any = 0
        if at < data.size and data[np.uint64(at)] != 0xFF:
            byte = np.int64(data[np.uint64(at)])
            at += 1
        elif at + 1 < data.size and data[at + 1] == 0:
            byte = 0xFF
            at += 2
        else:
            missing += 8
        bits = bits << 8 | byte
        count += 8
    return at, bits, count, missing


@kernel
def _flush(out: np.ndarray, size: int, bits: int, count: int) -> tuple[int, int]:
    while count >= 8:
        count -= 8
        byte = bits >> count & 0xFF
        out[np.uint64(size)], out[np.uint64(size + 1)] = byte, 0
        size += 1 + (byte == 0xFF)
    return size, count


@kernel
def recode_row(
    data: np.ndarray,
    state: np.ndarray,
    codes: np.ndarray,
    quick: np.ndarray,
    blocks: np.ndarray,
    units: int,
    interval: int,
    out: np.ndarray,
) -> int:
    """The number of bytes written to `out`, or -1 for damage.

    `blocks` has the component, DC table and AC table of each block in a unit. AC codes are copied.
    DC differences are coded anew, counting from zero at the row's start.
    """
    at, bits, count, missing = state[POSITION], state[BITS], state[COUNT], state[MISSING]
    read_dc = state[STATE_SIZE:]
    written_dc = np.zeros_like(read_dc)
    size = out_bits = out_count = 0
    sound = True
    for _ in range(units):
        if interval and state[UNITS] and state[UNITS] % interval == 0:
            while at + 2 < data.size and data[at] == 0xFF and data[at + 1] == 0xFF:
                at += 1
            restart = 0xD0 + (state[UNITS] // interval - 1) % 8
            sound = sound and at + 1 < data.size and data[at] == 0xFF and data[at + 1] == restart
            at, count, missing = at + 2, 0, 0
            read_dc[:] = 0
        state[UNITS] += 1
        for block in range(len(blocks)):
            component, table, index = blocks[block, 0], np.uint64(blocks[block, 1]), 0
            while index < 64:
                if count < 32:
                    at, bits, count, missing = _refill(data, at, bits, count, missing)
                ahead = bits >> count - 16 & 0xFFFF
                entry: Any = np.int64(quick[table, np.uint64(ahead >> 16 - QUICK_BITS)])
                if entry == 0:
                    entry = np.int64(codes[table, np.uint64(ahead)])
                    sound = sound and entry != 0
                extra = entry & 15
                length = (entry >> 8) + extra
                count -= length
                word = bits >> count & (1 << length) - 1
                if index == 0:
                    value = word & (1 << extra) - 1
                    read_dc[component] += value if 2 * value >> extra else value - (1 << extra) + 1
                    value = read_dc[component] - written_dc[component]
                    written_dc[component], extra = read_dc[component], 0
                    while abs(value) >> extra and extra < 15:
                        extra += 1
                    word, length = (
                        extra << extra | value - (value < 0) & (1 << extra) - 1,
                        5 + extra,
                    )
                    table, index = np.uint64(blocks[block, 2]), 1
                elif extra or entry & 0xF0 == 0xF0:
                    index += (entry >> 4 & 15) + 1
                else:
                    index = 64
                out_bits, out_count = out_bits << length | word, out_count + length
                if out_count >= 32:
                    size, out_count = _flush(out, size, out_bits, out_count)
            sound = sound and index == 64
        if not sound or missing > count:
            state[POSITION] = at
            return -1
    state[POSITION], state[BITS], state[COUNT], state[MISSING] = at, bits, count, missing
    return _flush(out, size, out_bits << 7 | 0x7F, out_count + 7)[0]
