"""Kernels for pixels of at most three bytes, whose every colour has a place in a table.

`pixels` is the raw bytes, and a colour's code is its bytes as a little-endian number.
"""

import numpy as np

from streamseg import simd
from streamseg.jit import inlined, kernel

BLOCK = 4096
LANES = 64


@inlined
def _encode(pixels: np.ndarray, width: int, codes: np.ndarray) -> int:
    count = len(pixels) // width
    # Spelled out for each width, since only a constant stride is vectorised.
    if width == 3:
        for at in range(count):
            codes[at] = pixels[3 * at] | pixels[3 * at + 1] << 8 | pixels[3 * at + 2] << 16
    elif width == 2:
        for at in range(count):
            codes[at] = pixels[2 * at] | pixels[2 * at + 1] << 8
    else:
        for at in range(count):
            codes[at] = pixels[at]
    return count


@kernel
def count(pixels: np.ndarray, width: int, table: np.ndarray, carries: np.ndarray) -> int:
    """Count into a table of bytes, which stays in the cache. Returns how many carries it listed.

    A carry is a code whose count went from 255 to 0.
    """
    codes, carried = np.empty(BLOCK, np.uint32), np.uint64(0)
    for start in range(0, len(pixels), BLOCK * width):
        for place in range(_encode(pixels[start : start + BLOCK * width], width, codes)):
            code = codes[place]
            tally = np.uint8(table[code] + 1)
            table[code] = tally
            if tally == 0:
                carries[carried] = code
                carried += np.uint64(1)
    return int(carried)


@kernel
def list_counted(table: np.ndarray, codes: np.ndarray, counts: np.ndarray) -> int:
    """List the table's entries that are not 0. Returns how many there are, or -1 for too many."""
    listed = 0
    for start in range(0, len(table), LANES):
        used = simd.bits(simd.load(table, start, LANES) > 0)
        if listed + simd.count_bits(used) > len(codes):
            return -1
        while used:
            code = start + simd.lowest_bit(used)
            codes[listed], counts[listed] = code, table[code]
            listed += 1
            used &= used - 1
    return listed


@kernel
def merge(
    first_codes: np.ndarray,
    first_counts: np.ndarray,
    second_codes: np.ndarray,
    second_counts: np.ndarray,
    codes: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Add two lists that are sorted by code. Returns the sum's length, or -1 for too long."""
    first = second = length = 0
    while first < len(first_codes) or second < len(second_codes):
        if length == len(codes):
            return -1
        one = int(first_codes[first]) if first < len(first_codes) else 1 << 32
        other = int(second_codes[second]) if second < len(second_codes) else 1 << 32
        codes[length] = min(one, other)
        counts[length] = (first_counts[first] if one <= other else 0) + (
            second_counts[second] if other <= one else 0
        )
        first += one <= other
        second += other <= one
        length += 1
    return length


@kernel
def look_up(pixels: np.ndarray, width: int, table: np.ndarray, labels: np.ndarray) -> None:
    """The table holds labels plus 1, so a colour that it lacks comes out as 255."""
    codes = np.empty(BLOCK, np.uint32)
    for start in range(0, len(labels), BLOCK):
        block = labels[start : start + BLOCK]
        for place in range(_encode(pixels[start * width : (start + BLOCK) * width], width, codes)):
            block[place] = table[codes[place]] - 1
