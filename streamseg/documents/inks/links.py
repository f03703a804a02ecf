"""The stroke pixels of a tile as a pyramid of nodes, each linked to those around it.

A level has a node for each cell of 1, 2, 4 or 8 pixels that holds a stroke, in reading order.
A table of links has a row for each node, with the numbers of the nodes it reads, or `NONE`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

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
    held = np.array(strokes, bool, order="C")
    numbers, places = _numbered(held)
    finer = np.empty((0, 4), np.int32)
    for _ in range(LEVELS):
        held = np.zeros([(side + 1) // 2 for side in held.shape], bool)
        held[places[:, 0] >> 1, places[:, 1] >> 1] = True
        above, cells = _numbered(held)
        around, coarser, quarters = _linked(places, numbers, above, len(cells))
        levels.append(Level(places, around, finer, coarser))
        numbers, places, finer = above, cells, quarters
    return levels


def _numbered(held: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's number, with a border of `NONE`, and each number's cell."""
    places = np.stack(np.divmod(np.flatnonzero(held).astype(np.int32), held.shape[1]), axis=1)
    numbers = np.full([side + 2 for side in held.shape], NONE, np.int32)
    numbers[places[:, 0] + 1, places[:, 1] + 1] = np.arange(len(places))
    return numbers, places


def _linked(
    places: np.ndarray, numbers: np.ndarray, above: np.ndarray, cells: int
) -> tuple[np.ndarray, ...]:
    shapes = (len(places), 9), (len(places), 4), (cells, 4)
    tables = tuple(np.full(shape, NONE, np.int32) for shape in shapes)
    _link(places, numbers, above, *tables)
    return tables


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
        y, x = places[node, 0], places[node, 1]
        for tap in range(9):
            around[node, tap] = numbers[y + tap // 3, x + tap % 3]
        parent, quarter = above[(y >> 1) + 1, (x >> 1) + 1], 2 * (y & 1) + (x & 1)
        coarser[node, quarter], quarters[parent, quarter] = parent, node
