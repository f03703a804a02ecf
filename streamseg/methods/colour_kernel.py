"""Kernels for pixels of at most three bytes, whose every colour has a place in a table.

`pixels` is the raw bytes, and a colour's code is its bytes as a little-endian number.
"""

import numpy as np

from streamseg import simd
from streamseg.jit import inlined, kernel

LANES = 64


@inlined
def _code(pixels: np.ndarray, width: int, place: int) -> np.uint64:
    start = place * width
    if start + 4 <= len(pixels):
        return np.uint64(simd.word_at(pixels, start) & (1 << 8 * width) - 1)
    code = 0
    for byte in range(width):
        code |= pixels[start + byte] << 8 * byte
    return np.uint64(code)


@kernel
def count(pixels: np.ndarray, width: int, table: np.ndarray, carries: np.ndarray) -> int:
    """Count into a table of bytes, which stays in the cache. Returns how many carries it listed.

    A carry is a code whose count went from 255 to 0.
    """
    carried = 0
    for place in range(len(pixels) // width):
        code = _code(pixels, width, place)
        table[code] = tally = np.uint8(table[code] + 1)
        if tally == 0:
            carries[carried] = code
            carried += 1
    return carried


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
    for place in range(len(labels)):
        labels[place] = table[_code(pixels, width, place)] - 1
