"""Mends pinholes in strokes, and takes out what is too wide to be a stroke.

`ranks` is a flat block, `stride` to a row, in a blank frame. `pixels` are those to trace.
"""

from __future__ import annotations

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import ndarray

from streamseg.jit import inlined, kernel
from streamseg.tracing.columns import BLANK
from streamseg.tracing.lines.neighbours import ACROSS, DOWN
from streamseg.tracing.lines.skeleton_kernel import run

LARGEST_PINHOLE = 4  # pixels
STRAIGHT, DIAGONAL = 3, 4  # the lengths of steps, for distances in whole numbers


@kernel
def list_bits(words: ndarray, places: ndarray) -> None:
    """As `np.flatnonzero`, in a fifth of the time."""
    count = np.uint64(0)
    for number in range(len(words)):
        word = words[number]
        while word:
            places[count] = 64 * number + np.int64(trailing_zeros(word))  # type: ignore[call-arg]
            word, count = word & (word - np.uint64(1)), count + np.uint64(1)


@inlined
def _flood(ranks: ndarray, stride: int, rank: int, hole: ndarray) -> int:
    """The size of the hole whose first pixel is given, or 0 if that is no pinhole."""
    size, done = 1, 0
    while done < size:
        if not stride < hole[done] < len(ranks) - stride - 1:
            return 0
        for way in range(0, 8, 2):
            other = hole[done] + ACROSS[way] + stride * DOWN[way]
            is_new = ranks[other] != rank
            for known in range(size):
                is_new &= hole[known] != other
            if is_new:
                if size == len(hole) or ranks[other] != BLANK:
                    return 0
                hole[size] = other
                size += 1
        done += 1
    return size


@kernel
def fill_pinholes(ranks: ndarray, stride: int, pixels: ndarray, is_traced: ndarray) -> None:
    """Each would put a loop in a skeleton."""
    hole, corners, count = np.empty(LARGEST_PINHOLE, np.int64), np.empty_like(pixels), 0
    for pixel in pixels:  # Without a branch, this rules out most pixels quickly.
        rank, after = ranks[np.uint64(pixel)], pixel + 1
        is_closed = False
        for ahead in range(1, LARGEST_PINHOLE + 1):
            is_closed |= ranks[np.uint64(after + ahead)] == rank
        is_under = ranks[np.uint64(after - stride)] == rank
        corners[np.uint64(count)] = pixel
        count += (ranks[np.uint64(after)] == BLANK) & is_under & is_closed
    for pixel in corners[:count]:
        rank, after = ranks[pixel], pixel + 1
        while (ranks[after] == BLANK) & (ranks[after - stride] == rank):
            after += 1
        if (pixel + 1 < after <= pixel + 1 + LARGEST_PINHOLE) & (ranks[after] == rank):
            hole[0] = pixel + 1
            for place in range(_flood(ranks, stride, rank, hole)):
                ranks[hole[place]], is_traced[hole[place]] = rank, True


@kernel
def may_be_wide(ranks: ndarray, stride: int, cores: ndarray, max_width: int) -> bool:
    """Whether the ink round any of `cores` goes on far enough in every direction."""
    for core in cores:
        way = 0
        while way < 8:
            reach = max_width // (3 if way & 1 else 2)
            if run(ranks, core, ACROSS[way] + stride * DOWN[way], reach) < reach:
                break
            way += 1
        if way == 8:
            return True
    return False


@kernel
def wide_areas(ranks: ndarray, stride: int, pixels: ndarray, max_width: int, areas: ndarray) -> int:
    """Copy to `areas` the middles of wide parts, and what lies downhill of them; count the pixels.

    Depth falls all the way into a corner, but not along a stroke, so this keeps the one and leaves
    the other.
    """
    depths = np.zeros(len(ranks), np.uint16)
    for sweep in range(2):
        for place in range(len(pixels)):
            pixel = pixels[len(pixels) - 1 - place if sweep else place]
            depth = np.int64(depths[pixel]) if sweep else 1 << 15
            for way in range(4 - 4 * sweep, 8 - 4 * sweep):
                other = pixel + ACROSS[way] + stride * DOWN[way]
                beyond = depths[other] if ranks[other] == ranks[pixel] else 0
                depth = min(depth, beyond + (DIAGONAL if way & 1 else STRAIGHT))
            depths[pixel] = depth
    queue, size, done = np.empty(len(pixels), np.int32), 0, 0
    for pixel in pixels:
        if 2 * depths[pixel] > STRAIGHT * (max_width + 1):
            queue[size], areas[pixel] = pixel, ranks[pixel]
            size += 1
    for _ in range(max_width):  # Further than this, tiles might disagree.
        done, fringe = size, queue[done:size]
        for pixel in fringe:
            for way in range(8):
                other = pixel + ACROSS[way] + stride * DOWN[way]
                if (
                    not areas[other]
                    and ranks[other] == ranks[pixel]
                    and depths[other] < depths[pixel]
                ):
                    queue[size], areas[other] = other, ranks[pixel]
                    size += 1
    return size
