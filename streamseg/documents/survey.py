"""The first read of a page: a few numbers for each cell of a grid whose size is capped.

A cell keeps its lightest and its darkest 4 × 4 block, and the measurements of one 8 × 8 probe at
its corner. On a page the cells are the probes; on a larger image the probes are a regular sample.
"""

from __future__ import annotations

from math import isqrt
from typing import Any, NamedTuple

import numpy as np

from streamseg.geometry import Box, Grid, Shape, round_up
from streamseg.jit import kernel

PROBE = 8
MOST_CELLS = 1 << 18
# A cell is three words of four bytes. Each is zero until seen, and parts merge by their maximum.
LIGHTEST, DARKEST, PROBED = range(WORDS := 3)


class Cells(NamedTuple):
    """A survey as dark ink on light paper. Every array is rows × columns, or 3 of them for RGB."""

    light: np.ndarray  # RGB of the lightest block
    dark: np.ndarray  # RGB of the darkest block
    low: np.ndarray  # the least grey of the probe's 2 × 2 blocks
    step: np.ndarray  # the greatest difference between two of them that touch

    @classmethod
    def of(cls, words: np.ndarray, negative: bool) -> Cells:
        fields = words.astype("<u4", copy=False).view(np.uint8).reshape(*words.shape, 4)
        fields = np.ascontiguousarray(np.moveaxis(fields, -1, 1))
        # The dark word holds inverted values, so a negative only swaps it with the light one.
        light, dark = fields[[DARKEST, LIGHTEST] if negative else [LIGHTEST, DARKEST]]
        low, high, step, _ = fields[PROBED]
        return cls(light[:3], ~dark[:3], ~high if negative else low, step)


def cell_grid(shape: Shape) -> Grid:
    side = round_up(max(isqrt(shape[0] * shape[1] // MOST_CELLS), 1), PROBE)
    while (grid := Grid(shape, (side, side))).size > MOST_CELLS:
        side += PROBE
    return grid


def survey_tile(planes: np.ndarray, box: Box, side: int) -> tuple[Box, np.ndarray]:
    """The cells that `box` touches, and its part of their words. It starts on a probe's corner."""
    cells, margins = box.reduced(side), [(0, -size % PROBE) for size in box.shape]
    if any(after for _, after in margins):
        planes = np.pad(planes, [(0, 0), *margins], "edge")
    words = np.zeros((WORDS, *cells.shape), np.uint32)
    _survey(planes, box.top % side // PROBE, box.left % side // PROBE, side // PROBE, words)
    return cells, words


@kernel
def _survey(planes: np.ndarray, top: int, left: int, stride: int, words: np.ndarray) -> None:
    """`top`, `left` and `stride`, which is a cell's side, count probes."""
    channels, height, width = planes.shape
    pairs = np.empty((4, 4, width // 2), np.uint16)  # R, G, B and grey sums of 2 × 2 blocks
    blocks = np.empty((2, width // 4), np.uint32)
    for row in range(height // PROBE):
        for y in range(4):
            for channel in range(3):
                plane, sums = planes[channel % channels], pairs[channel, y]
                upper, lower = plane[row * PROBE + 2 * y], plane[row * PROBE + 2 * y + 1]
                for x in range(sums.size):
                    sums[x] = upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]
            red, green, blue, grey = pairs[0, y], pairs[1, y], pairs[2, y], pairs[3, y]
            for x in range(grey.size):
                grey[x] = (red[x] + 2 * green[x] + blue[x] + 8) >> 4
        blocks[:] = 0
        for y in range(2):
            for channel in range(4):
                upper2, lower2, packed = pairs[channel, 2 * y], pairs[channel, 2 * y + 1], blocks[y]
                shift = 4 if channel < 3 else 2
                for x in range(packed.size):
                    total = upper2[2 * x] + upper2[2 * x + 1] + lower2[2 * x] + lower2[2 * x + 1]
                    packed[x] |= np.uint32((total + 2 * shift - 2) >> shift) << 8 * channel
        i, probe_row = divmod(top + row, stride)
        j, probe_column = 0, left
        for column in range(width // PROBE):
            a, b = blocks[0, 2 * column], blocks[0, 2 * column + 1]
            c, d = blocks[1, 2 * column], blocks[1, 2 * column + 1]
            words[LIGHTEST, i, j] = max(words[LIGHTEST, i, j], a, b, c, d)
            words[DARKEST, i, j] = max(words[DARKEST, i, j], np.uint32(~min(a, b, c, d)))
            if probe_row == 0 and probe_column == 0:
                words[PROBED, i, j] = _probe(pairs[3], 4 * column)
            probe_column += 1
            if probe_column == stride:
                j, probe_column = j + 1, 0


@kernel
def _probe(greys: np.ndarray, start: int) -> int:
    low, high, step = 255, 0, 0
    for y in range(4):
        for x in range(4):
            grey: Any = np.int64(greys[y, start + x])
            low, high = min(low, grey), max(high, grey)
            beside, above = greys[y, start + max(x - 1, 0)], greys[max(y - 1, 0), start + x]
            step = max(step, abs(grey - np.int64(beside)), abs(grey - np.int64(above)))
    return low | high << 8 | step << 16
