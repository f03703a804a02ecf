"""The outline that a person drew round a page, as pixels or cells."""

from __future__ import annotations

import numpy as np

from streamseg.documents.morphology import dilated
from streamseg.geometry import Box, Shape


def inside(corners: np.ndarray, box: Box) -> np.ndarray:
    """Which pixels of `box` have their centres in the polygon. `corners` are x and y."""
    (x, y), (next_x, next_y) = corners.T, np.roll(corners, -1, axis=0).T
    centres = np.arange(box.top, box.bottom) + 0.5
    rows, edges = np.nonzero((y <= centres[:, None]) != (next_y <= centres[:, None]))
    crossings = x[edges] + (centres[rows] - y[edges]) * (next_x - x)[edges] / (next_y - y)[edges]
    columns = np.ceil(crossings - 0.5 - box.left).clip(0, box.shape[1]).astype(np.intp)
    # Winding numbers, so that an outline drawn past its own start leaves no gap.
    turns = np.zeros((box.shape[0], box.shape[1] + 1), np.int16)
    np.add.at(turns, (rows, columns), np.sign(next_y - y)[edges].astype(np.int16))
    return turns.cumsum(axis=1, dtype=np.int16)[:, :-1] != 0


def cells_outside(corners: np.ndarray, shape: Shape, side: int) -> np.ndarray:
    """The cells of this side that lie wholly outside."""
    cells = Box.of(shape).reduced(side)
    touched = inside(corners / side, cells)
    for start, end in zip(corners / side, np.roll(corners / side, -1, axis=0), strict=True):
        # A part that is narrower than a cell may hold no centre.
        steps = int(min(np.abs(end - start).max(), sum(cells.shape))) + 2
        columns, rows = np.linspace(start, end, steps).astype(np.intp).T
        touched[rows.clip(0, cells.bottom - 1), columns.clip(0, cells.right - 1)] = True
    return ~dilated(touched, 1)
