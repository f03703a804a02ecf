"""Finds pale writing in a background, such as pencil that was not taken for ink.

It is coded finely, since the paper's own step would leave only a smudge of it.
"""

from __future__ import annotations

import numpy as np

from streamseg.jit import inlined, kernel
from streamseg.writers.pdf.reducing import FULL_WEIGHT

CELL_REACHES = 4  # in the side of a cell. Each is judged together with the eight around it.
# Shares of those cells that lie on lines. Specks cover less, and the edges of leaves run one way.
LEAST_LINED, LEAST_EACH_WAY = 0.075, 0.02
PALE = 64  # levels; a line that stands out by more needs no help
DARKEST_POSITIVE = 96  # On a page that is darker than this, marks are light.


def faint_marks(levels: np.ndarray, weights: np.ndarray, reach: int, least: float) -> np.ndarray:
    """Where lines stand out by `least` levels from the paper `reach` pixels to each side."""
    side, (height, width) = CELL_REACHES * reach, levels.shape
    if levels[::side, ::side].mean() < DARKEST_POSITIVE:
        levels = ~levels
    counts = _line_pixels(levels, weights, reach, round(least), side)
    upright, level = (_with_neighbours(cells) / (3 * side) ** 2 for cells in counts)
    is_writing = (upright + level > LEAST_LINED) & (np.minimum(upright, level) > LEAST_EACH_WAY)
    cells = (_with_neighbours(is_writing.astype(np.int32)) > 0) & counts.any(axis=0) | is_writing
    return cells.repeat(side, 1)[:, :width].repeat(side, 0)[:height]


def _with_neighbours(cells: np.ndarray) -> np.ndarray:
    padded = np.pad(cells, 1)
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    return rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]


@inlined
def _is_line(before: int, own: int, after: int, least: int) -> bool:
    depth = min(before, after) - own
    return (depth >= 3 * least) & (max(before, after) - own < 3 * PALE)


@kernel
def _line_pixels(
    levels: np.ndarray, weights: np.ndarray, reach: int, least: int, side: int
) -> np.ndarray:
    """For each cell, those on upright and on level lines. Sums of three quieten the grain."""
    height, width = levels.shape
    counts = np.zeros((2, -(-height // side), -(-width // side)), np.int32)
    along, down = np.empty((3, width), np.int32), np.empty(width, np.int32)
    found, inner = np.zeros(width, np.uint8), width - 2 * reach
    for y in range(reach, height - reach):
        above, own, below = levels[y - 1], levels[y], levels[y + 1]
        for x in range(width):
            down[x] = above[x] + own[x] + below[x]
        for k in range(3):
            line, summed = levels[y + (k - 1) * reach], along[k]
            for x in range(width - 2):
                summed[x] = line[x] + line[x + 1] + line[x + 2]
        top, middle, bottom = along[0, reach - 1 :], along[1, reach - 1 :], along[2, reach - 1 :]
        centre, right = down[reach:], down[2 * reach :]
        over, under = weights[y - reach, reach:], weights[y + reach, reach:]
        left_weight, weight, right_weight = weights[y], weights[y, reach:], weights[y, 2 * reach :]
        for x in range(inner):
            ways = _is_line(down[x], centre[x], right[x], least)
            ways += 2 * _is_line(top[x], middle[x], bottom[x], least)
            # Beside a stroke that was lifted, what is left of its blur is no mark.
            bare = over[x] & under[x] & left_weight[x] & weight[x] & right_weight[x]
            found[x] = ways * (bare == FULL_WEIGHT)
        for x in range(inner):
            if found[x] in (1, 2):  # What is a line both ways is a speck.
                counts[found[x] - 1, y // side, (x + reach) // side] += 1
    return counts
