"""Finds the middle and the width of a stroke along each edge, and which way its ends point.

Edge `i` has the pixels from `starts[i]` to `starts[i + 1]` of `path`, and the ends `2 * i` and
`2 * i + 1`. Points are in the block's pixels, whose centres are whole numbers.
"""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from streamseg.jit import inlined, kernel
from streamseg.tracing.lines.skeleton_kernel import LOOP, run, thickness

# A point's row. Where a stroke is not plain, its WIDTH is 0.
X, Y, WIDTH, POINT_COLUMNS = range(4)
# An end's row has these too: the way out, and the pixels before X and Y that are not to be trusted.
OUT_X, OUT_Y, SKIP, END_COLUMNS = range(3, 7)

# A cut across a stroke has met another if its middle is off by more pixels, and share of its length.
LARGEST_SHIFT, SHIFT_SHARE = 0.75, 0.125
LEAST_SPAN, SPAN_WIDTHS, MOST_SPAN = 5, 3, 28  # the pixels that give an end its direction


@inlined
def place_of(starts: ndarray, end: int, inward: int) -> int:
    """Where in `path` a pixel lies that is so far from an end."""
    return starts[(end >> 1) + 1] - 1 - inward if end & 1 else starts[end >> 1] + inward


@inlined
def pixels_in(starts: ndarray, end: int) -> int:
    return starts[(end >> 1) + 1] - starts[end >> 1]


@inlined
def _smooth(points: ndarray, low: int, high: int) -> None:
    """By weights of 1, 2, 1. The ends stay."""
    x, y = points[low, X], points[low, Y]
    for place in range(low + 1, high - 1):
        mean_x = (x + points[place + 1, X] + 2 * points[place, X]) / 4
        mean_y = (y + points[place + 1, Y] + 2 * points[place, Y]) / 4
        x, y = points[place, X], points[place, Y]
        points[place, X], points[place, Y] = mean_x, mean_y


@kernel
def centre(
    ranks: ndarray, stride: int, path: ndarray, starts: ndarray, most: int, points: ndarray
) -> None:
    """Cut across the stroke at each pixel, along the row or the column that is nearer to square."""
    grid = np.empty((len(path), 2), np.int16)
    for place in range(len(path)):
        row = np.uint32(path[place]) // np.uint32(stride)
        grid[place, X], grid[place, Y] = path[place] - row * stride, row
    for edge in range(len(starts) - 1):
        low, high = starts[edge], starts[edge + 1]
        for place in range(low, high):
            before, after = max(place - 3, low), min(place + 3, high - 1)
            dx = np.float32(abs(grid[after, X] - grid[before, X]))
            dy = np.float32(abs(grid[after, Y] - grid[before, Y]))
            step = stride if dx >= dy else 1
            ahead, behind = (
                run(ranks, path[place], step, most),
                run(ranks, path[place], -step, most),
            )
            shift, width = np.float32(ahead - behind) / 2, np.float32(0)
            if abs(shift) <= LARGEST_SHIFT + SHIFT_SHARE * (ahead + behind) and ahead < most and dx + dy > 0:
                width = np.float32(ahead + behind + 1) * max(dx, dy) / np.sqrt(dx * dx + dy * dy)
            else:
                shift = np.float32(0)
            points[place, X] = grid[place, X] + (dx < dy) * shift
            points[place, Y] = grid[place, Y] + (dx >= dy) * shift
            points[place, WIDTH] = width
        _smooth(points, low, high)
        _smooth(points, low, high)


@inlined
def _width_near(points: ndarray, starts: ndarray, end: int, first: int, last: int) -> float:
    total, count = 0.0, 0
    for inward in range(first, last):
        width = points[place_of(starts, end, inward), WIDTH]
        total, count = total + width, count + (width > 0)
    return total / count if count else 1.0


@kernel
def fork_sizes(ranks: ndarray, stride: int, forks: ndarray, most: int, sizes: ndarray) -> None:
    for fork in range(len(forks)):
        sizes[fork] = thickness(ranks, stride, forks[fork], most)


@kernel
def aim(points: ndarray, starts: ndarray, forks: ndarray, sizes: ndarray, ends: ndarray) -> None:
    """Fill each end's row. `forks` has its fork, and `sizes` the thickness of each fork."""
    for end in range(len(forks)):
        count = pixels_in(starts, end)
        reach = int(sizes[forks[end]]) if forks[end] >= 0 else 0
        width = _width_near(points, starts, end, min(reach, count // 3), min(count, reach + 12))
        # A skeleton bends where it meets another, and into a corner of a blunt end.
        wanted = min(1.25 * reach, 3 * width) if forks[end] >= 0 else 0 if forks[end] == LOOP else width - 1
        skip = max(min(int(wanted), count // 3), 0)
        span = min(LEAST_SPAN + int(SPAN_WIDTHS * width), MOST_SPAN, count - skip)
        # A straight line, by least squares.
        mean_x = mean_y = out_x = out_y = moment = 0.0
        for inward in range(span):
            place, lever = place_of(starts, end, skip + inward), (span - 1) / 2 - inward
            mean_x, mean_y = mean_x + points[place, X], mean_y + points[place, Y]
            out_x, out_y = out_x + lever * points[place, X], out_y + lever * points[place, Y]
            moment += lever * lever
        length, lever = max(np.sqrt(out_x**2 + out_y**2), 1e-9), (span - 1) / 2 / max(moment, 1e-9)
        ends[end, X], ends[end, Y] = mean_x / span + lever * out_x, mean_y / span + lever * out_y
        ends[end, OUT_X], ends[end, OUT_Y] = out_x / length, out_y / length
        ends[end, WIDTH], ends[end, SKIP] = width, skip
