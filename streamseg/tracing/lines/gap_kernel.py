"""Pairs the free ends of edges that continue each other, across paper or under another ink."""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from streamseg.jit import inlined, kernel
from streamseg.tracing.columns import BLANK
from streamseg.tracing.lines.centre_kernel import OUT_X, OUT_Y, SKIP, SPAN, WIDTH, X, Y, pixels_in
from streamseg.tracing.lines.skeleton_kernel import NO_FORK

CELL = 16  # pixels, of the grid that finds the ends near one
LEAST_GAP, GAP_WIDTHS = 6, 2  # A gap may show this many pixels of paper, and this many widths.
LEAST_WIDTHS = 1.5  # A shorter edge is a dot, and points nowhere.
SHARPEST_BEND = 1.2  # as the distance between two unit directions; this is 74 degrees
SHARPEST_CORNER = 1.7  # and across the smallest gaps, 116 degrees
LARGEST_SAG = 3.0  # pixels, between a straight bridge and the curve that it stands for
# Two ends may be out of line by this many pixels, and by these shares of their width and distance.
OFFSET, OFFSET_WIDTHS, OFFSET_LENGTHS = 1.0, 0.25, 0.06
GAP_OFFSET = 1.0  # more than in a knot, since a line frays before a gap
BEND_COST, LENGTH_COST = 1.5, 0.1  # in pixels of offset
MARGIN = 0.5  # A pair must cost this much less than any rival, or a line might jump to another.
# An unseen line strays by this many pixels in its straight span, and by this share of its length.
STRAY, STRAY_LENGTHS = 1.6, 0.04
SURE_GAP = 3  # Ends this close have no room for a jump between them.
MOST_ROOM = 20  # pixels; no bridge is so unsure as to need more
NEVER = 1e9


@inlined
def misfit(ends: ndarray, one: int, other: int) -> tuple[float, float, float]:
    """The distance, offset and bend between two ends. Ends of one circular arc have no offset."""
    dx, dy = ends[other, X] - ends[one, X], ends[other, Y] - ends[one, Y]
    along_x, along_y = ends[one, OUT_X] - ends[other, OUT_X], ends[one, OUT_Y] - ends[other, OUT_Y]
    bend_x, bend_y = ends[one, OUT_X] + ends[other, OUT_X], ends[one, OUT_Y] + ends[other, OUT_Y]
    offset = abs(dx * along_y - dy * along_x) / max(np.sqrt(along_x**2 + along_y**2), 1e-9)
    is_behind = dx * along_x + dy * along_y < 0
    return np.sqrt(dx**2 + dy**2), NEVER if is_behind else offset, np.sqrt(bend_x**2 + bend_y**2)


@inlined
def allowed_offset(ends: ndarray, one: int, other: int, distance: float) -> float:
    width = (ends[one, WIDTH] + ends[other, WIDTH]) / 2
    return OFFSET + OFFSET_WIDTHS * width + OFFSET_LENGTHS * distance


@inlined
def propose(best: ndarray, costs: ndarray, end: int, other: int, cost: float) -> None:
    """`costs` has each end's lowest and next lowest. `other` is -1 for a mere rival."""
    if cost < costs[end, 0]:
        best[end], costs[end, 0], costs[end, 1] = other, cost, costs[end, 0]
    else:
        costs[end, 1] = min(costs[end, 1], cost)


@inlined
def is_agreed(best: ndarray, costs: ndarray, end: int) -> bool:
    other = best[end]
    if other < 0 or best[other] != end:
        return False
    return min(costs[end, 1], costs[other, 1]) >= costs[end, 0] + MARGIN


@inlined
def pixel_at(ranks: ndarray, stride: int, x: float, y: float) -> int:
    """Anything beyond the block is its first pixel, which is blank."""
    column, row = int(x + 1.5) - 1, int(y + 1.5) - 1
    pixel = row * stride + column
    return pixel if 0 <= column < stride and 0 <= pixel < len(ranks) else 0


@inlined
def _is_open(
    ranks: ndarray, codes: ndarray, stride: int, rank: int, ends: ndarray, one: int, other: int
) -> bool:
    """Whether the way between two ends shows little paper, and crosses no line of their class."""
    dx, dy = ends[other, X] - ends[one, X], ends[other, Y] - ends[one, Y]
    distance, paper = np.sqrt(dx * dx + dy * dy), 0
    steps = int(2 * distance) + 1
    for step in range(1, steps):
        share = step / steps
        pixel = pixel_at(ranks, stride, ends[one, X] + share * dx, ends[one, Y] + share * dy)
        paper += ranks[pixel] == BLANK
        is_past = share * distance > 1.5 * ends[one, SKIP] + 2
        is_short = (1 - share) * distance > 1.5 * ends[other, SKIP] + 2
        if ranks[pixel] == rank and codes[pixel] and is_past and is_short:
            return False
    width = min(ends[one, WIDTH], ends[other, WIDTH])
    return paper * distance / steps <= LEAST_GAP + GAP_WIDTHS * width + 0.5


@inlined
def _reach(ranks: ndarray, stride: int, rank: int, ends: ndarray, end: int, most: int) -> float:
    """How far off a partner may be: a gap, and whatever ink lies straight ahead within it."""
    gap = LEAST_GAP + GAP_WIDTHS * ends[end, WIDTH] + 2
    reach, ahead = gap + ends[end, WIDTH], 1
    while ahead < min(reach, most):
        x, y = ends[end, X] + ahead * ends[end, OUT_X], ends[end, Y] + ahead * ends[end, OUT_Y]
        found = ranks[pixel_at(ranks, stride, x, y)]
        reach += found != BLANK and (found != rank or ahead <= 2 * ends[end, WIDTH])
        ahead += 1
    return min(reach, most)


@inlined
def _has_room(ranks: ndarray, stride: int, rank: int, ends: ndarray, end: int, room: float) -> bool:
    """Whether no line of its class runs within `room` of an end, from middle to middle."""
    dx, dy, half = ends[end, OUT_X], ends[end, OUT_Y], ends[end, WIDTH] / 2
    for back in (1, 4):
        for side in (-1, 1):
            away, has_left = np.float64(half), False
            while away + half < room:
                x = ends[end, X] - back * dx - side * away * dy
                y = ends[end, Y] - back * dy + side * away * dx
                is_ink = ranks[pixel_at(ranks, stride, x, y)] == rank
                if is_ink and has_left:
                    return False
                away, has_left = away + 0.7, has_left or not is_ink
    return True


@inlined
def _cannot_jump(
    ranks: ndarray, stride: int, rank: int, ends: ndarray, one: int, other: int
) -> bool:
    """Whether the next line is more than twice as far as this one may have strayed unseen.

    A line that is straight for only a short span may stray further.
    """
    distance, offset, _ = misfit(ends, one, other)
    if distance <= SURE_GAP:
        return True
    spans = 2 * distance / (ends[one, SPAN] + ends[other, SPAN])
    room = offset + 2 * (STRAY_LENGTHS * distance + STRAY * spans**2)
    return (
        room <= MOST_ROOM + ends[one, WIDTH] + ends[other, WIDTH]
        and _has_room(ranks, stride, rank, ends, one, room)
        and _has_room(ranks, stride, rank, ends, other, room)
    )


@kernel
def bridge(
    ranks: ndarray,
    codes: ndarray,
    stride: int,
    classes: ndarray,
    starts: ndarray,
    forks: ndarray,
    ends: ndarray,
    longest: int,
    partners: ndarray,
) -> None:
    """`classes` has the rank of each edge. No bridge is longer than `longest`."""
    cells = np.full((len(ranks) // stride // CELL + 1, stride // CELL + 1), -1, np.int32)
    others, best = np.empty(len(forks), np.int32), np.full(len(forks), -1, np.int32)
    reaches, costs = np.zeros(len(forks), np.float32), np.full((len(forks), 2), NEVER, np.float32)
    for end in range(len(forks)):
        if forks[end] == NO_FORK and pixels_in(starts, end) >= LEAST_WIDTHS * ends[end, WIDTH]:
            row, column = divmod(pixel_at(ranks, stride, ends[end, X], ends[end, Y]), stride)
            others[end], cells[row // CELL, column // CELL] = (
                cells[row // CELL, column // CELL],
                end,
            )
            reaches[end] = _reach(ranks, stride, classes[end >> 1], ends, end, longest)
    for end in range(len(forks)):
        reach, rank, x, y = reaches[end], classes[end >> 1], ends[end, X], ends[end, Y]
        if not reach:
            continue
        top, left = max(int(y - reach) // CELL, 0), max(int(x - reach) // CELL, 0)
        for row in range(top, min(int(y + reach + 1) // CELL + 1, cells.shape[0])):
            for column in range(left, min(int(x + reach + 1) // CELL + 1, cells.shape[1])):
                following = cells[row, column]
                while following >= 0:
                    other, following = following, others[following]
                    is_near = (ends[other, X] - x) ** 2 + (ends[other, Y] - y) ** 2 <= reach**2
                    # Of two ends, the one that reaches further weighs the pair.
                    is_ours = (reach, end) > (reaches[other], int(other))
                    if not (is_near and is_ours and classes[other >> 1] == rank):
                        continue
                    distance, offset, bend = misfit(ends, end, other)
                    allowed = allowed_offset(ends, end, other, distance) + GAP_OFFSET
                    sharpest = SHARPEST_CORNER if distance <= LEAST_GAP + 1 else SHARPEST_BEND
                    if bend > sharpest or offset > allowed + MARGIN:
                        continue
                    if _is_open(ranks, codes, stride, rank, ends, end, other):
                        fits = offset <= allowed and distance * bend / 8 <= LARGEST_SAG
                        cost = offset + BEND_COST * bend + LENGTH_COST * distance
                        propose(best, costs, end, other if fits else -1, cost)
                        propose(best, costs, other, end if fits else -1, cost)
    for end in range(len(forks)):
        if end < best[end] and is_agreed(best, costs, end):
            other = np.int64(best[end])
            if _cannot_jump(ranks, stride, classes[end >> 1], ends, end, other):
                partners[end], partners[other] = other, end
