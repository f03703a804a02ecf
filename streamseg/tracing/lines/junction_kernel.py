"""Decides what happens where edges meet: spurs go, crossings are run through, and the rest end.

Forks that are close together make one *knot*. The edges that leave a knot are its *arms*.
"""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from streamseg.components.kernel import root_of, unite
from streamseg.jit import inlined, kernel
from streamseg.tracing.lines.centre_kernel import OUT_X, OUT_Y, SPAN, WIDTH, X, Y, pixels_in
from streamseg.tracing.lines.gap_kernel import (
    NEVER,
    allowed_offset,
    is_agreed,
    misfit,
    propose,
)
from streamseg.tracing.lines.skeleton_kernel import LOOP, NO_FORK

LEFT, TOP, RIGHT, BOTTOM, SIZE, KNOT_COLUMNS = range(6)  # a knot's row: its box, and its thickness
LEAST_SPUR, SPUR_WIDTHS = 5, 1.5  # A free branch is a spur up to so many pixels and widths.
SHARPEST_BEND = 0.7  # of a line through a crossing; 41 degrees
# Two lines that touch bend less than this. Any other pairing must bend more by the margin, and a
# crossing, which is the straightest, by the margin at least.
TOUCHING_BEND, TOUCHING_MARGIN = 1.35, 0.3
SPAN_COST = 0.25
MOST_ARMS = 8
SHARED_WIDTHS, LEAST_SHARED = 6, 8  # Lines that cross at a low angle share so long a stretch.
RUNG_WIDTHS, LEAST_RUNG = 2, 3  # A link this short between two lines only shows that they touch.


@inlined
def _is_compact(knots: ndarray, knot: int) -> bool:
    extent = max(knots[knot, RIGHT] - knots[knot, LEFT], knots[knot, BOTTOM] - knots[knot, TOP])
    return extent <= 1.5 * knots[knot, SIZE] + 2.5


@kernel
def find_knots(
    starts: ndarray,
    forks: ndarray,
    fork_pixels: ndarray,
    sizes: ndarray,
    stride: int,
    parents: ndarray,
    knots: ndarray,
    is_dropped: ndarray,
) -> None:
    """Replace each of `forks` by its knot, and drop the edges inside knots.

    A mesh would make one endless knot. There, only forks that touch are taken together.
    """
    touching = parents.copy()
    for edge in range(len(is_dropped)):
        one, other = forks[2 * edge], forks[2 * edge + 1]
        if min(one, other) >= 0:
            is_loop = root_of(touching, one) == root_of(touching, other)
            limit = (sizes[one] + sizes[other]) * (1.5 if is_loop else 0.5) + 2
            if pixels_in(starts, 2 * edge) <= limit:
                is_dropped[edge] = True
                unite(parents, one, other)
    for attempt in range(2):
        for fork in range(len(parents)):  # A root is the first of its knot.
            knot = parents[fork] = root_of(parents, fork)
            y, x = divmod(fork_pixels[fork], stride)
            if knot == fork:
                knots[knot, LEFT], knots[knot, TOP], knots[knot, SIZE] = x, y, 0
                knots[knot, RIGHT] = x
            knots[knot, LEFT], knots[knot, RIGHT] = (
                min(knots[knot, LEFT], x),
                max(knots[knot, RIGHT], x),
            )
            knots[knot, BOTTOM], knots[knot, SIZE] = y, max(knots[knot, SIZE], sizes[fork])
        for fork in range(0 if attempt else len(parents)):
            if not _is_compact(knots, parents[fork]):
                parents[fork] = root_of(touching, fork)
    for end in range(len(forks)):
        if forks[end] >= 0:
            forks[end] = parents[forks[end]]
    for edge in range(len(is_dropped)):
        is_dropped[edge] &= forks[2 * edge] == forks[2 * edge + 1]


@inlined
def _list_arms(arms: ndarray, first: int, following: ndarray, but: int, count: int) -> int:
    while first >= 0 and count < len(arms):
        if first != but:
            arms[count] = first
            count += 1
        first = following[first]
    return count


@inlined
def _pair_up(
    arms: ndarray, count: int, ends: ndarray, may_stay: bool, best: ndarray, costs: ndarray
) -> float:
    """The cost of pairing every arm with the one that continues it, as `best` then has it.

    Unless they `may_stay`, the first two may not pair, nor the last two.
    """
    for one in range(count):
        best[one], costs[one, 0], costs[one, 1] = -1, NEVER, NEVER
    for one in range(count):
        for other in range(one):
            distance, offset, bend = misfit(ends, arms[one], arms[other])
            fits = offset <= allowed_offset(ends, arms[one], arms[other], distance)
            fits = fits and bend <= SHARPEST_BEND and (may_stay or one >> 1 != other >> 1)
            # The longer both run straight, the more a bend between them counts.
            cost = offset + bend * SPAN_COST * min(ends[arms[one], SPAN], ends[arms[other], SPAN])
            propose(best, costs, one, other if fits else -1, cost)
            propose(best, costs, other, one if fits else -1, cost)
    total = 0.0
    for one in range(count):
        total += costs[one, 0] if is_agreed(best, costs, one) else NEVER
    return total


@inlined
def _sharpest(arms: ndarray, ends: ndarray, way: int) -> float:
    """The sharper bend, where each arm `n` of four goes on as arm `n ^ way`."""
    other = 1 + (way == 1)
    return max(misfit(ends, arms[0], arms[way])[2], misfit(ends, arms[other], arms[other ^ way])[2])


@inlined
def _parts(ends: ndarray, one: int, other: int, first: int, second: int) -> bool:
    """Whether the straight way between two ends has two others on different sides."""
    x, y = ends[one, X], ends[one, Y]
    dx, dy = ends[other, X] - x, ends[other, Y] - y
    is_left = dx * (ends[first, Y] - y) > dy * (ends[first, X] - x)
    return is_left != (dx * (ends[second, Y] - y) > dy * (ends[second, X] - x))


@inlined
def _only_touch(arms: ndarray, ends: ndarray, best: ndarray) -> bool:
    """Whether four arms are two lines that touch and part again, as `best` then pairs them."""
    least, second, to_cross, touching = NEVER, NEVER, NEVER, 0
    for way in range(1, 4):
        bend, other = _sharpest(arms, ends, way), 1 + (way == 1)
        a, b, c, d = arms[0], arms[way], arms[other], arms[other ^ way]
        if _parts(ends, a, b, c, d) and _parts(ends, c, d, a, b):
            to_cross = bend
        elif bend < least:
            least, second, touching = bend, least, way
        else:
            second = min(second, bend)
    for arm in range(4):
        best[arm] = arm ^ touching
    return least <= min(TOUCHING_BEND, second - TOUCHING_MARGIN) and to_cross > TOUCHING_MARGIN


@inlined
def _meet(knots: ndarray, knot: int, arms: ndarray, count: int, ends: ndarray) -> None:
    """Move the arms' ends to where their lines meet, if that lies in the knot."""
    x, y = (
        (knots[knot, LEFT] + knots[knot, RIGHT]) / 2,
        (knots[knot, TOP] + knots[knot, BOTTOM]) / 2,
    )
    xx = yy = 0.1  # A slight pull to the middle, for arms that are all but parallel.
    xy = bx = by = 0.0
    for arm in arms[:count]:
        nx, ny = ends[arm, OUT_Y], -ends[arm, OUT_X]
        away = nx * (ends[arm, X] - x) + ny * (ends[arm, Y] - y)
        xx, xy, yy = xx + nx * nx, xy + nx * ny, yy + ny * ny
        bx, by = bx + nx * away, by + ny * away
    dx, dy = (yy * bx - xy * by) / (xx * yy - xy * xy), (xx * by - xy * bx) / (xx * yy - xy * xy)
    share = min(1.0, knots[knot, SIZE] / 2 / max(np.sqrt(dx * dx + dy * dy), 1e-9))
    for arm in arms[:count]:
        ends[arm, X], ends[arm, Y] = x + share * dx, y + share * dy


@kernel
def drop_spurs(
    starts: ndarray, forks: ndarray, knots: ndarray, partners: ndarray, is_dropped: ndarray
) -> None:
    """A spur that goes on across a gap is none. Nor is the last stretch of a line."""
    arms, longest = np.zeros(len(knots), np.int32), np.full(len(knots), -1, np.int32)
    for end in range(len(forks)):
        knot, count = forks[end], pixels_in(starts, end)
        if knot >= 0 and not is_dropped[end >> 1]:
            is_free = forks[end ^ 1] == NO_FORK and partners[end ^ 1] < 0
            if is_free and count <= LEAST_SPUR + SPUR_WIDTHS * knots[knot, SIZE]:
                is_dropped[end >> 1] = True
                if longest[knot] < 0 or count > pixels_in(starts, longest[knot]):
                    longest[knot] = end
            else:
                arms[knot] += 1
    for knot in range(len(knots)):
        if arms[knot] == 1 and longest[knot] >= 0:
            is_dropped[longest[knot] >> 1] = False


@kernel
def resolve(
    starts: ndarray,
    forks: ndarray,
    knots: ndarray,
    ends: ndarray,
    partners: ndarray,
    is_dropped: ndarray,
) -> None:
    """Pair the arms that run through their knot. The others are moved to meet in it."""
    firsts, following = np.full(len(knots), -1, np.int32), np.empty(len(forks), np.int32)
    counts, shared = np.zeros(len(knots), np.int32), np.full(len(knots), -1, np.int32)
    arms, best = np.empty(MOST_ARMS, np.int64), np.empty(MOST_ARMS, np.int32)
    costs, cheapest = np.empty((MOST_ARMS, 2), np.float32), np.full(len(knots), NEVER, np.float32)
    for end in range(len(forks)):
        if forks[end] == LOOP:
            partners[end] = end ^ 1
        elif forks[end] >= 0 and not is_dropped[end >> 1]:
            following[end], firsts[forks[end]] = firsts[forks[end]], end
            counts[forks[end]] += 1
    # Two knots of three arms may be one crossing. Each first finds its best, and then both agree.
    for is_final in range(2):
        for edge in range(len(is_dropped)):
            one, other = forks[2 * edge], forks[2 * edge + 1]
            if is_dropped[edge] or min(one, other) < 0 or one == other:
                continue
            if counts[one] != 3 or counts[other] != 3:
                continue
            count = _list_arms(arms, firsts[one], following, 2 * edge, 0)
            count = _list_arms(arms, firsts[other], following, 2 * edge + 1, count)
            length, width = pixels_in(starts, 2 * edge), 0.0
            for arm in range(count):
                width += ends[arms[arm], WIDTH] / count
            if length > LEAST_SHARED + SHARED_WIDTHS * width:
                continue
            is_rung = length <= LEAST_RUNG + RUNG_WIDTHS * width
            cost = _pair_up(arms, count, ends, is_rung, best, costs)
            if cost >= NEVER and is_rung and _only_touch(arms, ends, best):
                cost = NEVER / 2
            if is_final and cost < NEVER and shared[one] == edge == shared[other]:
                is_dropped[edge], counts[one], counts[other] = True, 0, 0
                for arm in range(count):
                    partners[arms[arm]] = arms[best[arm]]
            for knot in (one, other):
                if cost < cheapest[knot] and not is_final:
                    cheapest[knot], shared[knot] = cost, edge
    for knot in range(len(knots)):
        if not 0 < counts[knot] <= MOST_ARMS or not _is_compact(knots, knot):
            continue
        count = _list_arms(arms, firsts[knot], following, -1, 0)
        if count == 1:
            forks[arms[0]] = NO_FORK
        elif count == 2:
            partners[arms[0]], partners[arms[1]] = arms[1], arms[0]
        elif (count % 2 == 0 and _pair_up(arms, count, ends, True, best, costs) < NEVER) or (
            count == 4 and _only_touch(arms, ends, best)
        ):
            for arm in range(count):
                partners[arms[arm]] = arms[best[arm]]
        else:
            _meet(knots, knot, arms, count, ends)
