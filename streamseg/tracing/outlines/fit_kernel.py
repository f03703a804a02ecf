"""The points of one arc, in half pixels, from the headings of its cracks.

Both ways start at corner `x`, `y`, append to `points` and return its new size. `ends` says whether
the arc begins at a node, ends at one, and is a loop. Other ends lie in the middle of a crack.
"""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from streamseg.jit import inlined, kernel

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
def exact(path: ndarray, steps: int, x: int, y: int, ends: Ends, points: ndarray, size: int) -> int:
    heading, inset = path[0] & 3, 1 - ends[0]
    size = _add(points, size, 2 * x + inset * ACROSS[heading], 2 * y + inset * DOWN[heading])
    for step in range(steps):
        if path[step] & 3 != heading:
            size, heading = _add(points, size, 2 * x, 2 * y), path[step] & 3
        x, y = x + ACROSS[heading], y + DOWN[heading]
    inset = 1 - ends[1]
    return _add(points, size, 2 * x - inset * ACROSS[heading], 2 * y - inset * DOWN[heading])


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


@kernel
def smooth(
    path: ndarray, steps: int, x: int, y: int, ends: Ends, gate: float, points: ndarray, size: int
) -> int:
    """Long segments that leave every pixel's centre on its own side.

    A *gate* joins the centres on either side of a crack, and `gate` is the share of it that may be
    used. Segments pass through each gate of their arc in turn. No two arcs have a gate in common,
    so none can cross another.
    """
    heading, step = path[0] & 3, 1 - ends[0]
    x, y = 2 * x + step * ACROSS[heading], 2 * y + step * DOWN[heading]
    size = _add(points, size, x, y)
    while True:
        # From the last point: the corner before crack `step`, and the wedge that the gates leave.
        at_corner = not (x | y) & 1
        if step == steps and (at_corner or not ends[1]):
            return size
        heading = path[step - 1] & 3 if step else 0
        cx, cy = (0, 0) if at_corner else (ACROSS[heading], DOWN[heading])
        left_x = left_y = right_x = right_y = 0.0
        best, best_x, best_y, swept = step, cx, cy, 0
        for crack in range(step, steps + 1):
            slack = 8 * (AREA_SLACK + AREA_SLACK_PER_CRACK * (crack - step))
            if crack == steps:
                is_pinned = ends[1]
            else:
                is_pinned = (cx != 0 or cy != 0) and _is_square(path, steps, crack, ends[2])
            if is_pinned:
                is_seen = left_x * cy >= left_y * cx and cx * right_y >= cy * right_x
                if is_seen and abs(swept) <= slack:
                    best, best_x, best_y = crack, cx, cy
            if is_pinned or crack == steps:
                break
            dx, dy = ACROSS[path[crack] & 3], DOWN[path[crack] & 3]
            mx, my, turn = cx + dx, cy + dy, cx * dy - cy * dx
            if mx * dx + my * dy <= 0:
                break
            lx, ly, rx, ry = mx + gate * dy, my - gate * dx, mx - gate * dy, my + gate * dx
            if crack == step or left_x * ly > left_y * lx:
                left_x, left_y = lx, ly
            if crack == step or rx * right_y > ry * right_x:
                right_x, right_y = rx, ry
            if left_x * right_y < left_y * right_x:
                break
            is_seen = left_x * my >= left_y * mx and mx * right_y >= my * right_x
            if is_seen and abs(swept + turn) <= slack:
                best, best_x, best_y = crack + 1, mx, my
            cx, cy, swept = mx + dx, my + dy, swept + 2 * turn
        step, x, y = best, x + best_x, y + best_y
        size = _add(points, size, x, y)
