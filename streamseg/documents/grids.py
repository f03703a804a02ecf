"""Between a coarse grid of square cells and the pixels that it covers."""

from __future__ import annotations

from functools import lru_cache, reduce

import numpy as np

from streamseg.geometry import Box
from streamseg.jit import kernel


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
    near = np.array(grid[..., *cells.slices], np.float32, order="C", ndmin=3)
    rows, columns = (
        _places(box[k] - side * cells[k], box.shape[k], step, side, cells.shape[k]) for k in (0, 1)
    )
    pixels = np.empty((*grid.shape[:-2], len(rows[0]), len(columns[0])), np.float32)
    _interpolate(near, *rows, *columns, pixels.reshape(len(near), *pixels.shape[-2:]))
    return pixels


@lru_cache(maxsize=64)
def _places(start: int, length: int, step: int, side: int, cells: int) -> tuple[np.ndarray, ...]:
    """The cell before each block's centre, and how far the centre lies towards the next."""
    places = ((np.arange(start, start + length, step) + step / 2) / side - 0.5).clip(0, cells - 1)
    return places.astype(np.uint32), (places % 1).astype(np.float32)


@kernel
def _interpolate(
    grid: np.ndarray,
    rows: np.ndarray,
    down: np.ndarray,
    columns: np.ndarray,
    across: np.ndarray,
    pixels: np.ndarray,
) -> None:
    lines = np.empty((grid.shape[1], columns.size), np.float32)
    last_row, last_column = grid.shape[1] - 1, np.uint32(grid.shape[2] - 1)
    for channel in range(len(grid)):
        for row in range(len(lines)):
            cells, line = grid[channel, row], lines[row]
            for x in range(line.size):
                before = cells[columns[x]]
                after = cells[min(np.uint32(columns[x] + 1), last_column)]
                line[x] = before + across[x] * (after - before)
        for y in range(rows.size):
            above, below = lines[rows[y]], lines[min(rows[y] + 1, last_row)]
            out, part = pixels[channel, y], down[y]
            for x in range(out.size):
                out[x] = above[x] + part * (below[x] - above[x])


def shrunk(planes: np.ndarray, factor: int) -> np.ndarray:
    """The means of squares of `factor` pixels, in floats. A partial square repeats its edge."""
    spare = [(0, 0)] * (planes.ndim - 2) + [(0, -size % factor) for size in planes.shape[-2:]]
    planes = np.pad(planes, spare, "edge")
    rows = reduce(np.add, (planes[..., k::factor, :].astype(np.float32) for k in range(factor)))
    return reduce(np.add, (rows[..., k::factor] for k in range(factor))) / np.float32(factor**2)
