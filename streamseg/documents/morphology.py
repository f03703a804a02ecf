"""Filters for small grids and windows. They work on the last two axes."""

from __future__ import annotations

import numpy as np
from scipy import ndimage


def padded(grid: np.ndarray, margin: int) -> np.ndarray:
    """With its edges repeated. On grids this small, `np.pad` takes several times as long."""
    *planes, rows, columns = grid.shape
    wider = np.empty((*planes, rows + 2 * margin, columns + 2 * margin), grid.dtype)
    middle = wider[..., margin : margin + rows, :]
    middle[..., margin : margin + columns] = grid
    middle[..., :margin], middle[..., margin + columns :] = grid[..., :1], grid[..., -1:]
    wider[..., :margin, :] = middle[..., :1, :]
    wider[..., margin + rows :, :] = middle[..., -1:, :]
    return wider


def _swept(grid: np.ndarray, join: np.ufunc, radius: int) -> np.ndarray:
    """`join` over every square that fits. This is many times faster than SciPy's filters."""
    done = 1
    while step := min(done, 2 * radius + 1 - done):
        grid = join(grid[..., :-step, :], grid[..., step:, :])
        grid = join(grid[..., :-step], grid[..., step:])
        done += step
    return grid


def dilated(grid: np.ndarray, radius: int) -> np.ndarray:
    return _swept(padded(grid, radius), np.maximum, radius)


def eroded(grid: np.ndarray, radius: int) -> np.ndarray:
    return _swept(padded(grid, radius), np.minimum, radius)


def opened(grid: np.ndarray, radius: int) -> np.ndarray:
    return dilated(eroded(grid, radius), radius)


def closed(grid: np.ndarray, radius: int) -> np.ndarray:
    """Without narrow dark things, except those along the border, which may go on beyond it."""
    return _swept(_swept(padded(grid, 2 * radius), np.maximum, radius), np.minimum, radius)


def smoothed(grid: np.ndarray, radius: int = 1) -> np.ndarray:
    """A mean over 3 × 3, `radius` times. Unlike a running sum, it rounds alike in every place."""
    grid = padded(grid, radius)
    for _ in range(radius):
        grid = grid[..., :-2, :] + grid[..., 2:, :] + grid[..., 1:-1, :]
        grid = grid[..., :-2] + grid[..., 2:] + grid[..., 1:-1]
    return grid / np.float32(9**radius)


def filled(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Float planes whose unknown cells continue the known ones, of which there is at least one."""
    if known.all():
        return values
    rows, columns = known.shape

    def halved(grid: np.ndarray) -> np.ndarray:
        grid = np.pad(grid, [(0, 0), (0, rows % 2), (0, columns % 2)])
        grid = grid[:, ::2] + grid[:, 1::2]
        return grid[..., ::2] + grid[..., 1::2]

    counts = halved(known[None].astype(np.float32))
    coarse = filled(halved(values * known) / np.maximum(counts, 1), counts[0] > 0)
    return np.where(known, values, smoothed(coarse.repeat(2, 1).repeat(2, 2)[:, :rows, :columns]))


def on_border(grid: np.ndarray) -> np.ndarray:
    return np.concatenate([grid[0], grid[-1], grid[:, 0], grid[:, -1]])


def components(mask: np.ndarray) -> np.ndarray:
    """The 4-connected parts of a mask, numbered from 1."""
    return ndimage.label(mask)[0]
