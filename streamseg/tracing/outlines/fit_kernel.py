"""The points of one arc, in steps, from the headings of its cracks.

Both ways start at corner `x`, `y`, append to `points` and return its new size. `ends` says whether
the arc begins at a node, ends at one, and is a loop. Other ends lie in the middle of a crack.
"""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from streamseg.jit import inlined, kernel
from streamseg.tracing.columns import STEPS

HALF = STEPS // 2
EAST, SOUTH = 0, 1  # and so on, clockwise
ACROSS, DOWN = np.array([1, 0, -1, 0]), np.array([0, 1, 0, -1])
SQUARE_SIDE = 3  # Where two straight stretches of this many pixels meet, the corner is real.
# The square pixels that a segment may add to a region or take from it: at all, and for each crack.
AREA_SLACK, AREA_SLACK_PER_CRACK = 0.3, 0.04

Ends = tuple[bool, bool, bool]


@inlined
def _add(points: ndarray, size: int, x: int, y: int) -> int:
    points[size, 0], points[size, 1] = x, y
    return size + 1


@inlined
def _add_halves(points: ndarray, size: int, x: int, y: int) -> int:
    return _add(points, size, HALF * x, HALF * y)


@inlined
def exact(path: ndarray, steps: int, x: int, y: int, ends: Ends, points: ndarray, size: int) -> int:
    heading, inset = path[0] & 3, 1 - ends[0]
    size = _add_halves(points, size, 2 * x + inset * ACROSS[heading], 2 * y + inset * DOWN[heading])
    for step in range(steps):
        if path[step] & 3 != heading:
            size, heading = _add_halves(points, size, 2 * x, 2 * y), path[step] & 3
        x, y = x + ACROSS[heading], y + DOWN[heading]
    inset = 1 - ends[1]
    return _add_halves(points, size, 2 * x - inset * ACROSS[heading], 2 * y - inset * DOWN[heading])


@inlined
def _is_square(path: ndarray, steps: int, step: int, is_loop: bool) -> bool:
    """Whether a real corner lies before this step."""
    if path[step - 1] == path[step] & 3 or path[step - 1] > 3 or step < SQUARE_SIDE:
        return False
    for far in range(1, SQUARE_SIDE):
        ahead = step + far - (steps - 1 if is_loop and step + far >= steps else 0)
        if ahead >= steps or path[ahead] & 3 != path[step] & 3:
            return False
        if path[step - 1 - far] != path[step - 1]:
            return False
    return True


@inlined
def _find_leans(path: ndarray, steps: int, most: int, leans: ndarray) -> None:
    """How many steps to the right of each crack's middle the true edge is likely to pass.

    On a staircase, it passes halfway up each riser, and through the middle of each tread.
    """
    low = 0
    while low < steps:
        heading, high = path[low] & 3, low + 1
        while high < steps and path[high] & 3 == heading:
            high += 1
        length, before, after = high - low, 0, 0
        if length > 1 and low > 1 and path[low - 2] & 3 == heading:
            before = ((path[low - 1] - heading) & 3) - 2
        if length > 1 and high + 1 < steps and path[high + 1] & 3 == heading:
            after = 2 - ((path[high] - heading) & 3)
        for crack in range(low, high):
            off_middle = 2 * (crack - low) + 1 - length
            side = before if off_middle < 0 else after
            leans[crack] = side * min(HALF * abs(off_middle) // length, most) if side else 0
        low = high
    leans[0] = leans[steps - 1] = 0


@kernel
def smooth(
    path: ndarray,
    leans: ndarray,
    steps: int,
    x: int,
    y: int,
    ends: Ends,
    gate: float,
    points: ndarray,
    size: int,
) -> int:
    """Long segments that leave every pixel's centre on its own side. `leans` is scratch.

    A *gate* joins the centres on either side of a crack, and `gate` is the share of it that may be
    used. Segments pass through each gate of their arc in turn. No two arcs have a gate in common,
    so none can cross another.
    """
    reach, step = gate * HALF, 1 - ends[0]
    _find_leans(path, steps, int(reach), leans)
    # The last point, and from there the corner before crack `step`.
    to_x, to_y = step * HALF * ACROSS[path[0] & 3], step * HALF * DOWN[path[0] & 3]
    x, y = STEPS * x + to_x, STEPS * y + to_y
    size = _add(points, size, x, y)
    while step < steps or (ends[1] and (to_x != 0 or to_y != 0)):
        left_x = left_y = right_x = right_y = 0.0  # the wedge that the gates leave
        cx, cy, best, best_x, best_y = to_x, to_y, step, to_x, to_y
        swept = to_x = to_y = 0  # twice the area between the cracks and a segment
        for crack in range(step, steps + 1):
            slack = 2 * STEPS**2 * (AREA_SLACK + AREA_SLACK_PER_CRACK * (crack - step))
            if crack == steps:
                is_pinned = ends[1]
            else:
                is_pinned = (cx != 0 or cy != 0) and _is_square(path, steps, crack, ends[2])
            if is_pinned:
                is_seen = left_x * cy >= left_y * cx and cx * right_y >= cy * right_x
                if is_seen and abs(swept) <= slack:
                    best, best_x, best_y, to_x, to_y = crack, cx, cy, 0, 0
            if is_pinned or crack == steps:
                break
            dx, dy = ACROSS[path[crack] & 3], DOWN[path[crack] & 3]
            mx, my, turn = cx + HALF * dx, cy + HALF * dy, HALF * (cx * dy - cy * dx)
            ahead = mx * dx + my * dy
            if ahead <= 0:
                break
            lx, ly, rx, ry = mx + reach * dy, my - reach * dx, mx - reach * dy, my + reach * dx
            if crack == step or left_x * ly > left_y * lx:
                left_x, left_y = lx, ly
            if crack == step or rx * right_y > ry * right_x:
                right_x, right_y = rx, ry
            if left_x * right_y < left_y * right_x:
                break
            px, py = mx - leans[crack] * dy, my + leans[crack] * dx
            cx, cy = mx + HALF * dx, my + HALF * dy
            is_seen = left_x * py >= left_y * px and px * right_y >= py * right_x
            if crack == step or (is_seen and abs(swept + turn + leans[crack] * ahead) <= slack):
                best, best_x, best_y, to_x, to_y = crack + 1, px, py, cx - px, cy - py
            swept += 2 * turn
        step, x, y = best, x + best_x, y + best_y
        size = _add(points, size, x, y)
    return size
