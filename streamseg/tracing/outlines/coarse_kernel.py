"""Simplifies arcs further than their pixels allow, and still lets none cross another."""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from streamseg.jit import inlined, kernel
from streamseg.tracing.chain_kernel import copy_point
from streamseg.tracing.columns import STEPS
from streamseg.tracing.segment_kernel import farthest

CELL = 16 * STEPS  # of the grid that finds the points near a triangle


@inlined
def _turn(points: ndarray, one: int, other: int, place: int) -> int:
    x, y = np.int64(points[one, 0]), np.int64(points[one, 1])
    return (points[other, 0] - x) * (points[place, 1] - y) - (points[other, 1] - y) * (
        points[place, 0] - x
    )


@inlined
def _coincide(points: ndarray, one: int, other: int) -> bool:
    return points[one, 0] == points[other, 0] and points[one, 1] == points[other, 1]


@inlined
def _cell(coordinate: int) -> int:
    return (coordinate + STEPS) // CELL


@inlined
def _is_empty(
    points: ndarray, a: int, b: int, c: int, is_kept: ndarray, cells: ndarray, others: ndarray
) -> bool:
    """Whether no other point lies in a triangle or on its sides."""
    if _turn(points, a, b, c) == 0:
        return True
    xs, ys = (points[a, 0], points[b, 0], points[c, 0]), (points[a, 1], points[b, 1], points[c, 1])
    for row in range(_cell(min(ys)), _cell(max(ys)) + 1):
        for column in range(_cell(min(xs)), _cell(max(xs)) + 1):
            place = cells[row, column]
            while place >= 0:
                if is_kept[place] and place != b:
                    turns = _turn(points, a, b, place), _turn(points, b, c, place)
                    last = _turn(points, c, a, place)
                    is_inside = min(min(turns), last) >= 0 or max(max(turns), last) <= 0
                    if is_inside and not (
                        _coincide(points, place, a) or _coincide(points, place, c)
                    ):
                        return False
                place = others[place]
    return True


@kernel
def coarsen(
    points: ndarray, starts: ndarray, is_fixed: ndarray, shape: tuple[int, int], tolerance: float
) -> None:
    """Drop points in place, each only if its triangle with its neighbours is empty."""
    size = starts[-1]
    cells = np.full((_cell(STEPS * shape[0]) + 1, _cell(STEPS * shape[1]) + 1), -1, np.int32)
    others, following = np.empty(size, np.int32), np.empty(size, np.int32)
    is_kept = np.ones(size, np.bool_)
    for place in range(size):
        row, column = _cell(points[place, 1]), _cell(points[place, 0])
        others[place], cells[row, column], following[place] = cells[row, column], place, place + 1
    has_changed = True
    while has_changed:  # A round drops at most every other point, which keeps segments even.
        has_changed = False
        for arc in range(len(is_fixed)):
            a, last = np.int64(starts[arc]), starts[arc + 1] - 1
            while not is_fixed[arc] and a != last and following[a] != last:
                b = np.int64(following[a])
                c = np.int64(following[b])
                # Without a point between its ends, an arc could fall on another. A loop needs two.
                first_inner = following[starts[arc]]
                is_needed = following[first_inner] == last or (
                    following[following[first_inner]] == last
                    and _coincide(points, starts[arc], last)
                )
                if (
                    not is_needed
                    and farthest(points, a, c)[1] <= (STEPS * tolerance) ** 2
                    and _is_empty(points, a, b, c, is_kept, cells, others)
                ):
                    is_kept[b], following[a], has_changed, b = False, c, True, c
                a = b
    size = low = 0
    for arc in range(len(is_fixed)):
        for place in range(low, starts[arc + 1]):
            copy_point(points, place, points, size)
            size += is_kept[place]
        low, starts[arc + 1] = starts[arc + 1], size
