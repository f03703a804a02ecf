"""Between a coarse grid of square cells and the pixels that it covers."""

from __future__ import annotations

from functools import reduce

import numpy as np

from streamseg.geometry import Box


def _near(grid: np.ndarray, side: int, box: Box) -> Box:
    return box.reduced(side).with_halo(1, (grid.shape[-2], grid.shape[-1]))


def around(grid: np.ndarray, side: int, box: Box) -> np.ndarray:
    """The cells that have a say in `box` when the grid is interpolated."""
    return grid[..., *_near(grid, side, box).slices]


def nearest(grid: np.ndarray, side: int, box: Box, step: int = 1) -> np.ndarray:
    """The grid's value for each block of `step` pixels in `box`, which may reach beyond it."""
    rows = np.arange(box.top + step // 2, box.bottom + step // 2, step) // side
    columns = np.arange(box.left + step // 2, box.right + step // 2, step) // side
    return grid.take(rows, -2, mode="clip").take(columns, -1, mode="clip")


def interpolated(grid: np.ndarray, side: int, box: Box, step: int = 1) -> np.ndarray:
    """Like `nearest`, but linear between the cells' centres, and in floats."""
    cells = _near(grid, side, box)
    grid = grid[..., *cells.slices].astype(np.float32, copy=False)
    for axis in (1, 0):
        centres = np.arange(box[axis], box[2 + axis], step) + step / 2
        place = (centres / side - 0.5 - cells[axis]).clip(0, cells.shape[axis] - 1)
        first, part = place.astype(np.intp), (place % 1).astype(np.float32)
        before, grid = (grid.take(first + k, axis - 2, mode="clip") for k in range(2))
        grid -= before
        grid *= part if axis else part[:, None]
        grid += before
    return grid


def shrunk(planes: np.ndarray, factor: int) -> np.ndarray:
    """The means of squares of `factor` pixels, in floats. A partial square repeats its edge."""
    spare = [(0, 0)] * (planes.ndim - 2) + [(0, -size % factor) for size in planes.shape[-2:]]
    planes = np.pad(planes, spare, "edge")
    rows = reduce(np.add, (planes[..., k::factor, :].astype(np.float32) for k in range(factor)))
    return reduce(np.add, (rows[..., k::factor] for k in range(factor))) / np.float32(factor**2)
