"""Loops over chains. Chain `i` has the points from `starts[i]` to `starts[i + 1]`.

Its head is end `2 * i`, and its tail is end `2 * i + 1`.
"""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from streamseg.components.kernel import root_of, unite
from streamseg.jit import inlined, kernel
from streamseg.tracing.columns import CLASS, CLOSED, HEAD, REGION, SAMPLES, WIDTHS

SCATTER = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing


@inlined
def copy_point(source: ndarray, place: int, target: ndarray, to: int) -> None:
    target[to, 0], target[to, 1] = source[place, 0], source[place, 1]


@inlined
def _same(one: ndarray, place: int, other: ndarray, at: int) -> bool:
    return one[place, 0] == other[at, 0] and one[place, 1] == other[at, 1]


@inlined
def _runs_straight(points: ndarray, before: int, place: int, after: int) -> bool:
    x, y = np.int64(points[place, 0]), np.int64(points[place, 1])
    ax, ay = x - points[before, 0], y - points[before, 1]
    bx, by = points[after, 0] - x, points[after, 1] - y
    return ax * by == ay * bx and ax * bx + ay * by > 0


@inlined
def first_end(partners: ndarray, chain: int) -> int:
    """The end at which the path through a chain begins. A loop begins at this chain's head."""
    end = 2 * chain
    while partners[end] >= 0:
        end = partners[end] ^ 1
        if end == 2 * chain:
            break
    return end


@kernel
def link(
    points: ndarray,
    starts: ndarray,
    rows: ndarray,
    partners: ndarray,
    straighten: bool,
    new_points: ndarray,
    new_starts: ndarray,
    new_rows: ndarray,
) -> int:
    """Join each end to its partner, and count the chains that this leaves.

    With `straighten`, a point that only a seam put on a straight stretch is dropped.
    """
    parents, is_done = np.empty(len(rows), np.int32), np.zeros(len(rows), np.bool_)
    for chain in range(len(rows)):
        parents[chain] = rows[chain, REGION]
    count = size = new_starts[0] = 0
    for seed in range(len(rows)):
        if is_done[seed]:
            continue
        end = first = first_end(partners, seed)
        begin, widths, samples = size, 0, 0
        while True:
            chain = end >> 1
            is_done[chain] = True
            unite(parents, seed, chain)
            widths, samples = widths + rows[chain, WIDTHS], samples + rows[chain, SAMPLES]
            low, high = starts[chain], starts[chain + 1]
            may_drop = straighten and rows[chain, HEAD + (end & 1)] & 1
            for step in range(high - low):
                place = high - 1 - step if end & 1 else low + step
                if step == 0 and size > begin and _same(points, place, new_points, size - 1):
                    continue
                copy_point(points, place, new_points, size)
                is_joint = step == 1 and may_drop and size - begin > 1
                if is_joint and _runs_straight(new_points, size - 2, size - 1, size):
                    size -= 1
                    copy_point(points, place, new_points, size)
                size += 1
            if partners[end ^ 1] < 0 or partners[end ^ 1] == first:
                break
            end = partners[end ^ 1]
        head, tail = rows[first >> 1, HEAD + (first & 1)], rows[end >> 1, HEAD + 1 - (end & 1)]
        if partners[first] >= 0:
            if not _same(new_points, begin, new_points, size - 1):
                copy_point(new_points, begin, new_points, size)
                size += 1
            if straighten and head & 1 and _runs_straight(new_points, size - 2, begin, begin + 1):
                size -= 1
                copy_point(new_points, size - 1, new_points, begin)
            head = tail = CLOSED
        if size > begin or max(head, tail) >= 0:
            new_rows[count, HEAD], new_rows[count, HEAD + 1] = head, tail
            new_rows[count, CLASS], new_rows[count, REGION] = rows[seed, CLASS], seed
            new_rows[count, WIDTHS], new_rows[count, SAMPLES] = widths, samples
            count += 1
            new_starts[count] = size
    leaders = np.full(len(rows), -1, np.int32)
    for chain in range(count):
        region = root_of(parents, new_rows[chain, REGION])
        if leaders[region] < 0:
            leaders[region] = chain
        new_rows[chain, REGION] = leaders[region]
    return count


@kernel
def gather(
    points: ndarray, starts: ndarray, chosen: ndarray, backwards: bool, new_points: ndarray
) -> None:
    size = 0
    for chain in chosen:
        low, high = starts[chain], starts[chain + 1]
        for step in range(high - low):
            copy_point(points, high - 1 - step if backwards else low + step, new_points, size)
            size += 1


@kernel
def measure(points: ndarray, starts: ndarray, as_lines: bool, sizes: ndarray) -> None:
    """Lengths, or else twice the areas: positive for a shell, and negative for a hole."""
    for chain in range(len(sizes)):
        total = 0.0
        for place in range(starts[chain] + 1, starts[chain + 1]):
            across = np.float64(points[place, 0] - points[place - 1, 0])
            down = np.float64(points[place, 1] - points[place - 1, 1])
            if as_lines:
                total += np.sqrt(across * across + down * down)
            else:
                total += across * (2.0 * (points[place, 1] - points[starts[chain], 1]) - down)
        sizes[chain] = total


@kernel
def untangle(
    points: ndarray, starts: ndarray, new_points: ndarray, new_starts: ndarray, sources: ndarray
) -> int:
    """Cut rings where they touch themselves, which a valid ring may not. Spoils `points`.

    Counts the new rings, and gives the ring that each came from.
    """
    longest = 0
    for ring in range(len(starts) - 1):
        longest = max(longest, starts[ring + 1] - starts[ring])
    table = np.empty(2 * longest, np.int32)  # where on the stack each point was put
    count = size = new_starts[0] = 0
    for ring in range(len(starts) - 1):
        top = bottom = starts[ring]
        slots = 2 * (starts[ring + 1] - bottom)
        table[:slots] = -1
        for place in range(bottom, starts[ring + 1]):
            code = (np.uint64(points[place, 0]) << np.uint64(28)) + np.uint64(points[place, 1])
            scattered = code * SCATTER >> np.uint64(32)
            slot = int(np.int64(scattered * np.uint64(slots) >> np.uint64(32)))
            while table[slot] >= 0 and not (
                table[slot] < top and _same(points, table[slot], points, place)
            ):
                slot = slot + 1 if slot + 1 < slots else 0
            copy_point(points, place, points, top)
            if table[slot] < 0:
                table[slot] = top
            else:
                for looped in range(table[slot], top + 1):
                    copy_point(points, looped, new_points, size)
                    size += 1
                top, sources[count] = table[slot], ring
                count += 1
                new_starts[count] = size
            top += 1
    return count
