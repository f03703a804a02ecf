"""The stroke pixels of a tile as a pyramid of nodes, each linked to those around it.

A level has a node for each cell of 1, 2, 4 or 8 pixels that holds a stroke, in reading order.
A table of links has a row for each node, with the numbers of the nodes it reads, or `NONE`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streamseg.geometry import ceil_div
from streamseg.jit import kernel

LEVELS = 4
ALIGNMENT = 1 << (LEVELS - 1)
NONE = -1


class Level(NamedTuple):
    places: np.ndarray  # n × 2: row and column
    around: np.ndarray  # n × 9: the 3 × 3 cells of this level
    finer: np.ndarray  # n × 4: the quarters of the cell, in the level below
    coarser: np.ndarray  # n × 4: the cell of the level above, in the column of the quarter this is


def pyramid(strokes: np.ndarray) -> list[Level]:
    """The levels, finest first."""
    levels: list[Level] = []
    held, finer = np.ascontiguousarray(strokes), np.empty((0, 4), np.int32)
    places, numbers, held = _numbered(held)
    for _ in range(LEVELS):
        cells, above, held = _numbered(held)
        around, coarser, quarters = _linked(places, numbers, above, len(cells))
        levels.append(Level(places, around, finer, coarser))
        numbers, places, finer = above, cells, quarters
    return levels


def _numbered(held: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each node's place; the node in each cell, with a border of `NONE`; and the next `held`."""
    places = np.empty((np.count_nonzero(held) + 1, 2), np.int32)
    numbers = np.full((held.shape[0] + 2, held.shape[1] + 2), NONE, np.int32)
    coarse = np.zeros([ceil_div(side, 2) for side in held.shape], bool)
    _number(held, places, numbers, coarse)
    return places[:-1], numbers, coarse


@kernel
def _number(held: np.ndarray, places: np.ndarray, numbers: np.ndarray, coarse: np.ndarray) -> None:
    count = np.uint64(0)
    for y in range(held.shape[0]):
        first = count
        for x in range(held.shape[1]):  # A branch on each cell could not be predicted.
            places[count, 1] = x
            count += np.uint64(held[y, x])
        for node in range(first, count):
            column = np.uint32(places[node, 1])
            places[node, 0], numbers[y + 1, column + 1], coarse[y >> 1, column >> 1] = y, node, True


def _linked(
    places: np.ndarray, numbers: np.ndarray, above: np.ndarray, parents: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    around = np.empty((len(places), 9), np.int32)
    coarser, quarters = (np.full((count, 4), NONE, np.int32) for count in (len(places), parents))
    _link(places, numbers, above, around, coarser, quarters)
    return around, coarser, quarters


@kernel
def _link(
    places: np.ndarray,
    numbers: np.ndarray,
    above: np.ndarray,
    around: np.ndarray,
    coarser: np.ndarray,
    quarters: np.ndarray,
) -> None:
    for node in range(len(places)):
        y, x = np.uint32(places[node, 0]), np.uint32(places[node, 1])
        for tap in range(9):
            around[node, tap] = numbers[y + tap // 3, x + tap % 3]
        parent, quarter = above[(y >> 1) + 1, (x >> 1) + 1], 2 * (y & 1) + (x & 1)
        coarser[node, quarter], quarters[parent, quarter] = parent, node
