"""Gives back the corners that thinning and smoothing cut off."""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from streamseg.jit import inlined, kernel
from streamseg.tracing.chain_kernel import copy_point
from streamseg.tracing.columns import CLASS, SAMPLES, STEPS, WIDTHS
from streamseg.tracing.lines.gap_kernel import pixel_at

LEAST_CUT, CUT_WIDTHS = 5, 1.5  # A corner is spoilt over so many pixels and widths.
LEAST_SINE = 0.6  # of a corner's angle


@inlined
def _step(points: ndarray, one: int, other: int) -> tuple[float, float, float]:
    """The way from one point to another, and its length in pixels."""
    dx, dy = points[other, 0] - points[one, 0], points[other, 1] - points[one, 1]
    length = max(np.sqrt(np.float64(dx) ** 2 + np.float64(dy) ** 2), 1e-9)
    return dx / length, dy / length, length / STEPS


@inlined
def _is_near(points: ndarray, first: int, last: int, in_x: float, in_y: float, most: float) -> bool:
    """Whether the points from `first` to `last` keep near the segments before and after them."""
    out_x, out_y, _ = _step(points, last, last + 1)
    for place in range(first + 1, last):
        ax, ay, before = _step(points, first, place)
        bx, by, after = _step(points, place, last)
        if min(before * abs(ax * in_y - ay * in_x), after * abs(bx * out_y - by * out_x)) > most:
            return False
    return True


@kernel
def sharpen(
    ranks: ndarray,
    stride: int,
    origin: tuple[int, int],
    points: ndarray,
    starts: ndarray,
    rows: ndarray,
) -> None:
    """In place, run two long segments on to where they meet, if the stroke goes there too."""
    size = low = 0
    for chain in range(len(rows)):
        place, high = low, starts[chain + 1]
        width = rows[chain, WIDTHS] / max(rows[chain, SAMPLES], 1) / STEPS
        cut = LEAST_CUT + CUT_WIDTHS * width
        while place < high:
            copy_point(points, place, points, size)
            size, first, place = size + 1, place, place + 1
            if first == low or place >= high - 1:
                continue
            in_x, in_y, length = _step(points, size - 2, size - 1)
            if length < cut:
                continue
            last = place
            while (
                last < high - 2
                and _step(points, last, last + 1)[2] < cut
                and _step(points, first, last)[2] <= 2 * cut
            ):
                last += 1
            out_x, out_y, length = _step(points, last, last + 1)
            dx, dy, across = _step(points, first, last)
            sine = in_x * out_y - in_y * out_x
            if length < cut or across > 2 * cut or abs(sine) < LEAST_SINE:
                continue
            ahead, behind = (
                across * (dx * out_y - dy * out_x) / sine,
                across * (in_x * dy - in_y * dx) / sine,
            )
            if (
                min(ahead, behind) < 0
                or max(ahead, behind) > cut
                or not _is_near(points, first, last, in_x, in_y, 1 + width / 3)
            ):
                continue
            x, y = points[first, 0] / STEPS + ahead * in_x, points[first, 1] / STEPS + ahead * in_y
            # The stroke's outer edge lies half a width beyond a true corner.
            beyond = max(width / 2 - 1, 0) / np.sqrt((in_x - out_x) ** 2 + (in_y - out_y) ** 2)
            outer_x, outer_y = x + beyond * (in_x - out_x), y + beyond * (in_y - out_y)
            pixel = pixel_at(ranks, stride, outer_x - origin[0] - 0.5, outer_y - origin[1] - 0.5)
            if ranks[pixel] == rows[chain, CLASS]:
                points[size - 1, 0], points[size - 1, 1] = np.rint(x * STEPS), np.rint(y * STEPS)
                place = last + 1
        low, starts[chain + 1] = high, size
