"""Corrects what width alone says: a solid blob is an area, and a thick crossing is none.

Both are small enough for every tile that they reach to see them whole.
"""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from streamseg.jit import inlined, kernel
from streamseg.tracing.columns import BLANK, ENOUGH_LENGTH
from streamseg.tracing.lines.neighbours import ACROSS, DOWN

CORE = 2  # A blob has ink this many pixels from its middle, in each direction.
LEAST_SOLIDITY = 0.8
LEAST_ATTACHED = 0.3  # the share of a crossing's border where strokes go on
UNSEEN, TAKEN, QUEUED = range(3)


@inlined
def _piece(
    ranks: ndarray, stride: int, seed: int, extent: int, marks: ndarray, queue: ndarray
) -> int:
    """Put a connected piece in `queue`, and give its size.

    That is 0 if it is larger than `extent` either way, or reaches a pixel that is TAKEN.
    """
    top, left = bottom, right = divmod(seed, stride)
    queue[0], marks[seed], size, done, is_whole = seed, QUEUED, 1, 0, True
    while done < size and is_whole:
        pixel, done = int(queue[done]), done + 1
        y, x = divmod(pixel, stride)
        top, left, bottom, right = min(top, y), min(left, x), max(bottom, y), max(right, x)
        is_whole = max(bottom - top, right - left) < extent
        for way in range(8):
            other = pixel + ACROSS[way] + stride * DOWN[way]
            if ranks[other] == ranks[seed]:
                is_whole &= marks[other] != TAKEN
                if marks[other] == UNSEEN:
                    queue[size], marks[other] = other, QUEUED
                    size += 1
    for place in range(size):
        marks[queue[place]] = TAKEN
    return size * is_whole


@inlined
def _is_blob(queue: ndarray, size: int, stride: int, least_width: float) -> bool:
    """By the rectangle that has the same second moments."""
    x = y = xx = xy = yy = 0.0
    for place in range(size):
        row, column = divmod(queue[place], stride)
        dx, dy = column - queue[0] % stride, row - queue[0] // stride
        x, y, xx, xy, yy = x + dx, y + dy, xx + dx * dx, xy + dx * dy, yy + dy * dy
    xx, xy, yy = (xx - x * x / size) / size, (xy - x * y / size) / size, (yy - y * y / size) / size
    spread = np.sqrt((xx - yy) ** 2 + 4 * xy**2)
    length, width = np.sqrt(6 * (xx + yy + spread) + 1), np.sqrt(6 * (xx + yy - spread) + 1)
    is_solid = size >= LEAST_SOLIDITY * length * width
    return is_solid and width + 0.5 >= least_width and length <= width + ENOUGH_LENGTH + 2


@kernel
def find_cores(ranks: ndarray, stride: int, pixels: ndarray, cores: ndarray) -> int:
    """Count the pixels that may be the middle of a blob or of an area."""
    count = 0
    for pixel in pixels:
        is_core = True
        for way in range(8):
            other = np.uint64(pixel + CORE * (ACROSS[way] + stride * DOWN[way]))
            is_core &= ranks[other] == ranks[np.uint64(pixel)]
        cores[np.uint64(count)] = pixel
        count += is_core
    return count


@kernel
def add_blobs(
    ranks: ndarray, stride: int, cores: ndarray, least_width: float, extent: int, areas: ndarray
) -> int:
    """Copy to `areas` what is too short for a line and too thick for stipple, and count it."""
    marks, queue = np.zeros(len(ranks), np.uint8), np.empty((extent + 3) ** 2, np.int32)
    count = 0
    for core in cores:
        if marks[core] == UNSEEN:
            size = _piece(ranks, stride, np.int64(core), extent, marks, queue)
            if size and _is_blob(queue, size, stride, least_width):
                count += 1
                for pixel in queue[:size]:
                    areas[pixel] = ranks[pixel]
    return count


@kernel
def remove_crossings(
    ranks: ndarray, stride: int, cores: ndarray, extent: int, areas: ndarray
) -> None:
    """Where thick strokes meet, the ink is wider than any of them."""
    marks, queue = np.zeros(len(ranks), np.uint8), np.empty((extent + 3) ** 2, np.int32)
    for core in cores:
        if marks[core] == UNSEEN and areas[core] != BLANK:
            size = _piece(areas, stride, np.int64(core), extent, marks, queue)
            border = attached = 0
            for pixel in queue[:size]:
                for way in range(0, 8, 2):
                    other = pixel + ACROSS[way] + stride * DOWN[way]
                    if areas[other] != areas[pixel]:
                        border, attached = border + 1, attached + (ranks[other] == ranks[pixel])
            if attached > LEAST_ATTACHED * border:
                for pixel in queue[:size]:
                    areas[pixel] = BLANK
