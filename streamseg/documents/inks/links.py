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
    places, finer = _places(strokes), np.empty((0, 4), np.int32)
    numbers = _numbered(places, strokes.shape)
    for depth in range(1, LEVELS + 1):
        held = np.zeros([ceil_div(side, 1 << depth) for side in strokes.shape], bool)
        held.reshape(-1)[(places[:, 0] >> 1) * held.shape[1] + (places[:, 1] >> 1)] = True
        cells = _places(held)
        above = _numbered(cells, held.shape)
        shapes = (len(places), 9), (len(places), 4), (len(cells), 4)
        around, coarser, quarters = (np.full(shape, NONE, np.int32) for shape in shapes)
        _link(places, numbers, above, around, coarser, quarters)
        levels.append(Level(places, around, finer, coarser))
        numbers, places, finer = above, cells, quarters
    return levels


def _places(held: np.ndarray) -> np.ndarray:
    indices = np.flatnonzero(held).astype(np.int32)
    rows = indices // held.shape[1]
    return np.stack([rows, indices - rows * held.shape[1]], axis=1)


def _numbered(places: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The node in each cell, with a border of `NONE`."""
    numbers = np.full((shape[0] + 2, shape[1] + 2), NONE, np.int32)
    numbers.reshape(-1)[(places[:, 0] + 1) * (shape[1] + 2) + places[:, 1] + 1] = np.arange(
        len(places)
    )
    return numbers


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
