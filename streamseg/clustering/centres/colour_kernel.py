"""Kernels for pixels of at most three bytes, whose every colour has a place in a table.

`pixels` is the raw bytes, and a colour's code is its bytes as a little-endian number. For three
they are G, R − G and B − G: a scan has few hues, so its colours then share few lines of the cache.
"""

import numpy as np

from streamseg import simd
from streamseg.jit import kernel

LANES = 64
BLOCK = 1024


@kernel
def to_levels(values: np.ndarray, levels: np.ndarray) -> int:
    """Round 16-bit values to whole levels. Returns 0 where they all were whole."""
    lost = np.uint16(0)
    for place in range(len(values)):
        levels[place] = level = np.uint32(values[place] * 255 + 32895) >> 16
        lost = np.uint16(lost | values[place] ^ np.uint16(level * 257))
    return int(lost)


@kernel
def encode(pixels: np.ndarray, width: int, codes: np.ndarray) -> None:
    if width == 3:
        for place in range(len(pixels) // 3):
            red, green, blue = pixels[3 * place], pixels[3 * place + 1], pixels[3 * place + 2]
            codes[place] = green | np.uint8(red - green) << 8 | np.uint8(blue - green) << 16
    elif width == 2:
        for place in range(len(pixels) // 2):
            codes[place] = pixels[2 * place] | pixels[2 * place + 1] << 8
    else:
        for place in range(len(pixels)):
            codes[place] = pixels[place]


@kernel
def decode(codes: np.ndarray, values: np.ndarray) -> None:
    """The 16-bit values of codes of three bytes."""
    for place in range(len(codes)):
        code = codes[place]
        values[3 * place] = np.uint8((code >> 8) + code) * 257
        values[3 * place + 1] = np.uint8(code) * 257
        values[3 * place + 2] = np.uint8((code >> 16) + code) * 257


@kernel
def count(pixels: np.ndarray, width: int, table: np.ndarray, carries: np.ndarray) -> int:
    """Count into a table of bytes, which stays in the cache. Returns how many carries it listed.

    A carry is a code whose count went from 255 to 0.
    """
    codes, carried = np.empty(BLOCK, np.uint32), np.uint64(0)
    for start in range(0, len(pixels), BLOCK * width):
        block = pixels[start : start + BLOCK * width]
        encode(block, width, codes)
        for place in range(len(block) // width):
            code = codes[place]
            table[code] = tally = np.uint8(table[code] + 1)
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
        encode(pixels[start * width : (start + BLOCK) * width], width, codes)
        found = labels[start : start + BLOCK]
        for place in range(len(found)):
            found[place] = table[codes[place]] - 1
