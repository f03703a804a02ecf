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
# An end's row has these too: the way out, the pixels before X and Y that are not to be trusted, and
# the pixels from there on that gave the way.
OUT_X, OUT_Y, SKIP, SPAN, END_COLUMNS = range(3, 8)

# A cut across a stroke has met another if its middle is off by these pixels and this share.
LARGEST_SHIFT, SHIFT_SHARE = 0.75, 0.125
THICK = 14  # From here on, a slanting cut would miss the middle of a curve. Diagonals are coarser.
TREAD = 5  # pixels to either side, over which a step is spread
PLAIN, PLAIN_SHARE = 0.6, 0.1  # how far a plain stroke's width varies, in pixels and as a share
# An end's direction comes from so many pixels and widths, and from more where it is straight.
LEAST_SPAN, SPAN_WIDTHS, MOST_SPAN = 6, 1, 27
STRAIGHT = 0.27  # pixels, as a root mean square; the grid alone gives nearly this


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


@inlined
def _level(points: ndarray, low: int, high: int, levelled: ndarray) -> None:
    """Spread out the lone steps of a line that runs almost along a row or a column."""
    for axis in range(2):
        for place in range(low + TREAD, high - TREAD):
            before, after = points[place - TREAD, axis], points[place + TREAD, axis]
            levelled[place] = points[place, axis]
            if 0 < abs(after - before) <= 1:
                total, is_between = 0.0, True
                for near in range(place - TREAD, place + TREAD + 1):
                    total += points[near, axis]
                    is_between &= (points[near, axis] - before) * (points[near, axis] - after) <= 0
                if is_between:
                    levelled[place] = total / (2 * TREAD + 1)
        for place in range(low + TREAD, high - TREAD):
            points[place, axis] = levelled[place]


@inlined
def _cut(ranks: ndarray, pixel: int, step: int, most: int) -> tuple[int, int]:
    return run(ranks, pixel, step, most), run(ranks, pixel, -step, most)


@kernel
def centre(
    ranks: ndarray, stride: int, path: ndarray, starts: ndarray, most: int, points: ndarray
) -> None:
    """Cut across the stroke at each pixel, along the way through the grid that is most square."""
    grid, levelled = np.empty((len(path), 2), np.int16), np.empty(len(path), np.float32)
    for place in range(len(path)):
        row = np.uint32(path[place]) // np.uint32(stride)
        grid[place, X], grid[place, Y] = path[place] - row * stride, row
    for edge in range(len(starts) - 1):
        low, high = starts[edge], starts[edge + 1]
        for place in range(low, high):
            before, after = max(place - 3, low), min(place + 3, high - 1)
            dx = np.float32(grid[after, X] - grid[before, X])
            dy = np.float32(grid[after, Y] - grid[before, Y])
            across, down = (1, 0) if abs(dx) < abs(dy) else (0, 1)
            ahead, behind = _cut(ranks, path[place], across + down * stride, most)
            if ahead + behind >= THICK and 2 * min(abs(dx), abs(dy)) > max(abs(dx), abs(dy)):
                across, down = -1 if dx * dy > 0 else 1, 1
                ahead, behind = _cut(ranks, path[place], across + stride, most)
            shift, width = np.float32(ahead - behind) / 2, np.float32(0)
            is_plain = abs(shift) <= LARGEST_SHIFT + SHIFT_SHARE * (ahead + behind) and ahead < most
            if is_plain and (dx or dy):
                square = abs(across * dy - down * dx) / np.sqrt(dx * dx + dy * dy)
                width = np.float32((ahead + behind + 1) * square)
            else:
                shift = np.float32(0)
            points[place, X] = grid[place, X] + across * shift
            points[place, Y] = grid[place, Y] + down * shift
            points[place, WIDTH] = width
        _level(points, low, high, levelled)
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


@inlined
def _fit(points: ndarray, starts: ndarray, end: int, skip: int, span: int, row: ndarray) -> float:
    """Lay a straight line through some of an end's points. Gives their mean square distance."""
    near = place_of(starts, end, skip)
    x, y = points[near, X], points[near, Y]
    mean_x = mean_y = out_x = out_y = xx = xy = yy = 0.0
    for inward in range(span):
        place, lever = near - inward if end & 1 else near + inward, (span - 1) / 2 - inward
        dx, dy = points[place, X] - x, points[place, Y] - y
        mean_x, mean_y, out_x, out_y = (
            mean_x + dx,
            mean_y + dy,
            out_x + lever * dx,
            out_y + lever * dy,
        )
        xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
    length = max(np.sqrt(out_x**2 + out_y**2), 1e-9)
    out_x, out_y = out_x / length, out_y / length
    aside = (mean_y * out_x - mean_x * out_y) / span
    row[X], row[Y], row[OUT_X], row[OUT_Y] = x - aside * out_y, y + aside * out_x, out_x, out_y
    return (yy * out_x**2 - 2 * xy * out_x * out_y + xx * out_y**2) / span - aside**2


@kernel
def aim(points: ndarray, starts: ndarray, forks: ndarray, sizes: ndarray, ends: ndarray) -> None:
    """Fill each end's row. `forks` has its fork, and `sizes` the thickness of each fork."""
    for end in range(len(forks)):
        count = pixels_in(starts, end)
        near = min(2 * int(sizes[forks[end]]) if forks[end] >= 0 else 0, count // 3)
        width = _width_near(points, starts, end, near, min(count, near + MOST_SPAN))
        # A skeleton bends where it meets another, and into a corner of a blunt end.
        least, most = 0.8 * width - 0.5, 1.5 * width - 1
        if forks[end] >= 0:
            least, most = min(1.25 * sizes[forks[end]], 2 * width), 3 * width + 1
        skip = 0
        while forks[end] != LOOP and skip + 1 <= min(most, count // 3):
            found = points[place_of(starts, end, skip), WIDTH]
            if skip + 1 > least and found and abs(found - width) <= PLAIN + PLAIN_SHARE * width:
                break
            skip += 1
        span = min(MOST_SPAN, count - skip - min(skip, count // 4))
        shortest = min(LEAST_SPAN + int(SPAN_WIDTHS * width), span)
        while _fit(points, starts, end, skip, span, ends[end]) > STRAIGHT**2 and span > shortest:
            span = max(span * 2 // 3, shortest)
        ends[end, WIDTH], ends[end, SKIP], ends[end, SPAN] = width, skip, span
