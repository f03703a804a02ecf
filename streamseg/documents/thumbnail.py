"""A small copy of the page, summed from tiles in integers so that no tiling shows in it."""

from __future__ import annotations

from math import isqrt

import numpy as np

from streamseg.geometry import Box, Grid, Shape
from streamseg.jit import kernel

MOST_PIXELS = 1 << 17


def thumbnail_grid(shape: Shape) -> Grid:
    side = max(isqrt(shape[0] * shape[1] // MOST_PIXELS), 1)
    while (grid := Grid(shape, (side, side))).size > MOST_PIXELS:
        side += 1
    return grid


def sum_tile(planes: np.ndarray, box: Box, side: int) -> tuple[Box, np.ndarray]:
    """The thumbnail's pixels that `box` touches, and its part of their sums."""
    cells = box.reduced(side)
    sums = np.zeros((len(planes), *cells.shape), np.uint32)
    for plane, out in zip(planes, sums, strict=True):
        _add(plane, box.top % side, box.left % side, side, out)
    return cells, sums


def thumbnail_of(sums: np.ndarray, shape: Shape) -> np.ndarray:
    """RGB levels, as floats, from the sums over an image of this shape."""
    side = thumbnail_grid(shape).cell[0]
    rows, columns = (np.minimum(size - np.arange(0, size, side), side) for size in shape)
    return (sums / np.outer(rows, columns)).astype(np.float32)[np.arange(3) % len(sums)]


@kernel
def _add(plane: np.ndarray, top: int, left: int, side: int, sums: np.ndarray) -> None:
    height, width = plane.shape
    columns = np.empty(width, np.uint32)
    for row in range(sums.shape[0]):
        columns[:] = 0
        for y in range(max(row * side - top, 0), min((row + 1) * side - top, height)):
            line = plane[y]
            for x in range(width):
                columns[x] += line[x]
        for column in range(sums.shape[1]):
            total = 0
            for x in range(max(column * side - left, 0), min((column + 1) * side - left, width)):
                total += columns[np.uint64(x)]
            sums[row, column] = total
