"""Even lighting: pixels divided by the paper under them."""

from __future__ import annotations

import numpy as np

from streamseg.geometry import Box
from streamseg.jit import kernel

WHITE = 224  # Paper in a flattened page, which leaves room for what is lighter.


def multiply(planes: np.ndarray, box: Box, gains: np.ndarray, side: int) -> None:
    """Multiply `planes`, which hold `box`, by `gains`, interpolated between the cells' centres."""

    def between(start: int, stop: int, cells: int) -> tuple[np.ndarray, np.ndarray]:
        place = np.clip((np.arange(start, stop) + 0.5) / side - 0.5, 0, cells - 1)
        return place.astype(np.uint32), (place % 1).astype(np.float32)

    rows = between(box.top, box.bottom, gains.shape[1])
    columns = between(box.left, box.right, gains.shape[2])
    _multiply(planes, gains, *rows, *columns)


@kernel
def _multiply(
    planes: np.ndarray,
    gains: np.ndarray,
    rows: np.ndarray,
    down: np.ndarray,
    columns: np.ndarray,
    across: np.ndarray,
) -> None:
    lines = np.empty((2, columns.size), np.float32)  # the grid's rows above and below, in turn
    last_row, last_column = gains.shape[1] - 1, np.uint32(gains.shape[2] - 1)
    for channel in range(planes.shape[0]):
        ready = np.int64(rows[0])
        for y in range(rows.size):
            while ready < rows[y] + 2:
                cells, line = gains[channel, min(ready, last_row)], lines[ready % 2]
                for x in range(line.size):
                    before = cells[columns[x]]
                    after = cells[min(np.uint32(columns[x] + 1), last_column)]
                    line[x] = before + across[x] * (after - before)
                ready += 1
            above, below, part = lines[ready % 2], lines[(ready + 1) % 2], down[y]
            pixels = planes[channel, y]
            for x in range(pixels.size):
                value = np.float32(pixels[x]) * (above[x] + part * (below[x] - above[x]))
                pixels[x] = np.int32(min(value + np.float32(0.5), np.float32(255)))
