"""Filters for the survey's small grid. They work on the last two axes."""

from __future__ import annotations

import numpy as np

from streamseg.jit import kernel


def _padded(grid: np.ndarray, margin: int) -> np.ndarray:
    return np.pad(grid, [(0, 0)] * (grid.ndim - 2) + [(margin, margin)] * 2, "edge")


def _swept(grid: np.ndarray, join: np.ufunc, radius: int) -> np.ndarray:
    """`join` over every square that fits, so the result is smaller by `radius` on each side."""
    for _ in range(radius):
        grid = join(join(grid[..., :-2, :], grid[..., 2:, :]), grid[..., 1:-1, :])
        grid = join(join(grid[..., :-2], grid[..., 2:]), grid[..., 1:-1])
    return grid


def dilated(grid: np.ndarray, radius: int) -> np.ndarray:
    return _swept(_padded(grid, radius), np.maximum, radius)


def eroded(grid: np.ndarray, radius: int) -> np.ndarray:
    return _swept(_padded(grid, radius), np.minimum, radius)


def closed(grid: np.ndarray, radius: int) -> np.ndarray:
    """Without narrow dark things, except those along the border, which may go on beyond it."""
    return _swept(_swept(_padded(grid, 2 * radius), np.maximum, radius), np.minimum, radius)


def smoothed(grid: np.ndarray, radius: int = 1) -> np.ndarray:
    return _swept(_padded(grid, radius), np.add, radius) / np.float32(9**radius)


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


@kernel
def components(mask: np.ndarray) -> np.ndarray:
    """The 4-connected parts of a mask, numbered from 1."""
    rows, columns = mask.shape
    parts = np.zeros((rows, columns), np.int32)
    stack = np.empty(rows * columns, np.int32)
    count = 0
    for row in range(rows):
        for column in range(columns):
            if not mask[row, column] or parts[row, column]:
                continue
            count += 1
            parts[row, column], stack[0], size = count, row * columns + column, 1
            while size:
                size -= 1
                i, j = divmod(stack[size], columns)
                for y, x in ((i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)):
                    if 0 <= y < rows and 0 <= x < columns and mask[y, x] and not parts[y, x]:
                        parts[y, x], stack[size] = count, y * columns + x
                        size += 1
    return parts
