"""Follows the cracks between unlike pixels of a block.

The block is a flat array of ranks, `stride` to a row. Corner `c` lies between pixels `c`, `c + 1`,
`c + stride` and `c + stride + 1`, so the cracks of the outermost pixels lead out of the block: an
arc ends in the middle of those, where the next block takes it up.
"""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from streamseg.components.kernel import root_of, unite
from streamseg.jit import inlined, kernel
from streamseg.tracing.chain_kernel import copy_point
from streamseg.tracing.columns import BLANK, CLASS, FREE, HEAD, OUTSIDE, REGION, STEPS, TAIL
from streamseg.tracing.outlines.fit_kernel import ACROSS, DOWN, EAST, HALF, SOUTH, exact, smooth

# An arc's row has these for each of its two sides, left first: the rank, the heading on which that
# side sets out, and the heading on which its outline goes on after the arc.
RANK, SETS_OUT, GOES_ON, SIDE_COLUMNS = range(4)
NODE, SEAM, LOOP = range(3)  # how a walk ends
CORNER_KEY = 8  # tells the key of a block's corner pixel from those of arcs


@inlined
def is_traced(rank: int) -> bool:
    return rank != BLANK and rank != OUTSIDE


@inlined
def _ahead_left(corner: int, heading: int, stride: int) -> int:
    """The pixel ahead on the left. One heading further gives that on the right."""
    heading &= 3
    return corner + (heading < 2) + stride * (heading == 1 or heading == 2)


@inlined
def _walk(
    ranks: ndarray, stride: int, x: int, y: int, heading: int, is_smooth: bool, path: ndarray
) -> tuple[int, int, int, int]:
    """From a corner, which may lie outside. Gives the steps, how it ended, and the last corner.

    `path` gets each heading, plus 4 where the step ends between two equal diagonal pixels.
    """
    corner, width, height = y * stride + x, stride - 1, len(ranks) // stride - 1
    left = ranks[_ahead_left(corner, heading, stride)]
    right = ranks[_ahead_left(corner, heading + 1, stride)]
    # Pixels that touch at a corner join in a smooth outline. An exact one parts them.
    left_joins, right_joins = is_smooth or left == BLANK, is_smooth or right == BLANK
    first, first_heading, steps = corner, heading, 0
    while True:
        path[steps] = heading
        steps += 1
        x, y = x + ACROSS[heading], y + DOWN[heading]
        if not (0 <= x < width and 0 <= y < height):
            return steps, SEAM, x, y
        corner = y * stride + x
        on_left = ranks[_ahead_left(corner, heading, stride)]
        on_right = ranks[_ahead_left(corner, heading + 1, stride)]
        if on_left == on_right == left or on_left == on_right == right:
            heading = (heading + (1 if on_left == left else 3)) & 3
        elif on_left != left or on_right != right:
            turns_right, turns_left = (
                on_right == left and left_joins,
                on_left == right and right_joins,
            )
            if not (turns_right or turns_left):
                return steps, NODE, x, y
            path[steps - 1] += 4
            heading = (heading + (1 if turns_right and (not turns_left or left > right) else 3)) & 3
        if corner == first and heading == first_heading:
            return steps, LOOP, x, y


@inlined
def _next_heading(ranks: ndarray, stride: int, corner: int, heading: int, rank: int) -> int:
    """At a node, an outline keeps its own pixels close on its left."""
    if ranks[_ahead_left(corner, heading, stride)] != rank:
        return (heading + 3) & 3
    return (heading + (ranks[_ahead_left(corner, heading + 1, stride)] == rank)) & 3


@inlined
def _claim(
    owners: ndarray, stride: int, corner: int, path: ndarray, steps: int, left_side: int
) -> None:
    """For the cracks east of and below each pixel, note the side of the arc that is not its."""
    for step in range(steps):
        heading = path[step] & 3
        ahead = corner + ACROSS[heading] + stride * DOWN[heading]
        pixel = max(corner, ahead)
        owners[pixel, 1 - (heading & 1)] = left_side + (heading == 0 or heading == 3)
        corner = ahead


@kernel
def find_arcs(
    ranks: ndarray,
    stride: int,
    uprights: ndarray,
    levels: ndarray,
    gate: float,
    owners: ndarray,
    points: ndarray,
    starts: ndarray,
    sides: ndarray,
) -> int:
    """Trace and count the arcs. `uprights` and `levels` are the pixels with a crack to their east
    and below them. With a negative `gate` the points are exact; see `fit_kernel.smooth`."""
    path = np.empty(len(uprights) + len(levels) + 1, np.uint8)
    leans = np.empty(len(path), np.int8)
    count = size = starts[0] = 0
    for number in range(len(uprights) + len(levels)):
        is_level = number >= len(uprights)
        pixel = levels[number - len(uprights)] if is_level else uprights[number]
        if owners[pixel, np.int64(is_level)] >= 0:
            continue
        if not (is_traced(ranks[pixel]) or is_traced(ranks[pixel + (stride if is_level else 1)])):
            continue
        heading = EAST if is_level else SOUTH
        x, y = pixel % stride - ACROSS[heading], pixel // stride - DOWN[heading]
        begun = LOOP
        for _ in range(2):  # An open arc is walked to one end, and then all the way back.
            steps, ended, last_x, last_y = _walk(ranks, stride, x, y, heading, gate >= 0, path)
            if ended == LOOP or begun != LOOP:
                break
            x, y, heading, begun = last_x, last_y, (path[steps - 1] + 2) & 3, ended
        corner = y * stride + x
        _claim(owners, stride, corner, path, steps, 2 * count)
        if ended == LOOP:  # It begins and ends in the middle of one crack.
            path[steps] = path[0]
            steps += 1
        last = path[steps - 1] & 3
        for side in range(2):
            row, rank = 2 * count + side, ranks[_ahead_left(corner, heading + side, stride)]
            arrival = (heading + 2) & 3 if side else last
            if (begun if side else ended) == NODE:
                node = corner if side else last_y * stride + last_x
                arrival = _next_heading(ranks, stride, node, arrival, rank)
            sides[row, RANK], sides[row, GOES_ON] = rank, arrival
            sides[row, SETS_OUT] = (last + 2) & 3 if side else heading
        ends = begun == NODE, ended == NODE, ended == LOOP
        if gate < 0 or max(sides[2 * count, RANK], sides[2 * count + 1, RANK]) == OUTSIDE:
            size = exact(path, steps, x, y, ends, points, size)
        else:
            size = smooth(path, leans, steps, x, y, ends, gate, points, size)
        count += 1
        starts[count] = size
    return count


@kernel
def find_regions(
    ranks: ndarray, stride: int, uprights: ndarray, owners: ndarray, parents: ndarray
) -> None:
    """Unite each side with the next to its west, or else with the next up the first column.

    That is enough to lead from every hole to its shell. The last two of `parents` stand for the
    first column's top and bottom pixels, which the blocks above and below share.
    """
    above, crack = len(parents) - 2, 0
    for row in range(0, len(ranks), stride):
        if row and ranks[row] != ranks[row - stride]:
            above = owners[row - stride, 1]
        west = above
        while crack < len(uprights) and uprights[crack] < row + stride:
            pixel = uprights[crack]
            if is_traced(ranks[pixel]):
                unite(parents, west, owners[pixel, 0] ^ 1)
            west, crack = owners[pixel, 0], crack + 1
    if is_traced(ranks[len(ranks) - stride]):
        unite(parents, above, len(parents) - 1)


@inlined
def _key(x: int, y: int, heading: int, image_width: int) -> int:
    x, y = x // HALF, y // HALF
    return ((y + 1) * (2 * image_width + 4) + x + 1) * 16 + 2 * heading + ((x | y) & 1)


@kernel
def make_chains(
    arc_points: ndarray,
    arc_starts: ndarray,
    sides: ndarray,
    parents: ndarray,
    column: ndarray,
    origin: tuple[int, int],
    image_width: int,
    points: ndarray,
    starts: ndarray,
    rows: ndarray,
) -> int:
    """A chain for each traced side, with its region on the left. `column` is the block's first,
    and `origin` is the x and y of its first corner."""
    leaders = np.full(len(parents), -1, np.int32)
    left, top = STEPS * origin[0], STEPS * origin[1]
    count = size = 0
    for side in range(len(parents)):
        is_corner = side >= len(parents) - 2
        depth = (side & 1) * (len(column) - 1)
        rank = column[depth] if is_corner else sides[side, RANK]
        if not is_traced(rank):
            continue
        if is_corner:  # This chain has no points. It only hands its region on.
            rows[count, HEAD] = _key(left, top + STEPS * depth, 0, image_width) + CORNER_KEY
            rows[count, TAIL] = FREE
        else:
            low, high = arc_starts[side >> 1], arc_starts[(side >> 1) + 1]
            for step in range(high - low):
                copy_point(arc_points, high - 1 - step if side & 1 else low + step, points, size)
                x, y = points[size, 0] + left, points[size, 1] + top
                points[size, 0], points[size, 1] = x, y
                size += 1
                if step == 0:
                    rows[count, HEAD] = _key(x, y, sides[side, SETS_OUT], image_width)
            rows[count, TAIL] = _key(x, y, sides[side, GOES_ON], image_width)
        region = root_of(parents, side)
        if leaders[region] < 0:
            leaders[region] = count
        rows[count, CLASS], rows[count, REGION] = rank, leaders[region]
        count += 1
        starts[count] = size
    return count
