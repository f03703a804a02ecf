"""A small copy of the page, summed from tiles in integers so that no tiling shows in it."""

from __future__ import annotations

from math import isqrt

import numpy as np

from streamseg.documents.morphology import filled
from streamseg.geometry import Box, Grid, Shape
from streamseg.jit import kernel

MOST_PIXELS = 1 << 17
SUMS = 4  # R, G, B, and the number of valid pixels


def thumbnail_grid(shape: Shape) -> Grid:
    side = max(isqrt(shape[0] * shape[1] // MOST_PIXELS), 1)
    while (grid := Grid(shape, (side, side))).size > MOST_PIXELS:
        side += 1
    return grid


def sum_tile(
    planes: np.ndarray, valid: np.ndarray | None, box: Box, side: int
) -> tuple[Box, np.ndarray]:
    """The thumbnail's pixels that `box` touches, and its part of their sums."""
    cells = box.reduced(side)
    sums = np.zeros((SUMS, *cells.shape), np.uint32)
    counted = np.ones(box.shape, np.uint8) if valid is None else valid.astype(np.uint8)
    for plane, out in zip(planes, sums, strict=False):
        _add(
            plane if valid is None else plane * counted, box.top % side, box.left % side, side, out
        )
    sums[len(planes) : 3] = sums[0]
    _add(counted, box.top % side, box.left % side, side, sums[3])
    return cells, sums


def thumbnail_of(sums: np.ndarray) -> np.ndarray:
    """RGB levels as floats. Where no pixel is valid, the colours around are continued."""
    if not (seen := sums[3] > 0).any():
        return np.full(sums[:3].shape, 255, np.float32)
    return filled((sums[:3] / np.maximum(sums[3], 1)).astype(np.float32), seen)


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
