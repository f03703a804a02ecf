"""Follows edges from partner to partner, and keeps what lies in the tile as chains."""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from streamseg.jit import inlined, kernel
from streamseg.tracing.chain_kernel import first_end
from streamseg.tracing.columns import (
    CLASS,
    FREE,
    HEAD,
    JUNCTION,
    REGION,
    SAMPLES,
    STEP_BITS,
    STEPS,
    TAIL,
    WIDTHS,
)
from streamseg.tracing.lines.centre_kernel import (
    OUT_X,
    OUT_Y,
    SKIP,
    WIDTH,
    X,
    Y,
    pixels_in,
    place_of,
)
from streamseg.tracing.lines.gap_kernel import pixel_at
from streamseg.tracing.lines.skeleton_kernel import NO_FORK
from streamseg.tracing.segment_kernel import farthest

EDGE_DOUBT = 0.2  # pixels; one this near to the side of a stroke says nothing of its end
LEAST_CAPPED = 2.0  # A thinner stroke simply ends at its last pixel.


@inlined
def _cap(
    ranks: ndarray, stride: int, rank: int, x: float, y: float, end: ndarray, tip: float
) -> float:
    """How far ahead of a point the pen stopped, where the ink stops at about `tip`.

    Pixels of ink and of paper bound that from both sides, both for a round pen and for a blunt one.
    """
    half, dx, dy = end[WIDTH] / 2, end[OUT_X], end[OUT_Y]
    least_round = least_blunt = -half
    most_round = most_blunt = tip + 1
    reach = int(half) + 2
    for row in range(int(y + tip * dy) - reach, int(y + tip * dy) + reach + 2):
        for column in range(int(x + tip * dx) - reach, int(x + tip * dx) + reach + 2):
            along, aside = (column - x) * dx + (row - y) * dy, (row - y) * dx - (column - x) * dy
            if abs(aside) <= half - EDGE_DOUBT and tip - half - 1 <= along <= tip + 1:
                centre = along - np.sqrt(half * half - aside * aside)
                if ranks[pixel_at(ranks, stride, column, row)] == rank:
                    least_round, least_blunt = max(least_round, centre), max(least_blunt, along)
                else:
                    most_round, most_blunt = min(most_round, centre), min(most_blunt, along)
    is_round = most_round - least_round >= min(most_blunt - least_blunt, 0)
    is_blunt = most_blunt - least_blunt >= min(most_round - least_round, 0)
    total = is_round * (least_round + most_round) + is_blunt * (least_blunt + most_blunt)
    return total / (2 * (is_round + is_blunt))


@kernel
def extend(
    ranks: ndarray,
    stride: int,
    classes: ndarray,
    forks: ndarray,
    partners: ndarray,
    points: ndarray,
    starts: ndarray,
    ends: ndarray,
) -> None:
    """Move each free end to where the pen stopped: a blunt edge, or the middle of a round one."""
    for end in range(len(forks)):
        if forks[end] != NO_FORK or partners[end] >= 0:
            continue
        place, rank = place_of(starts, end, int(ends[end, SKIP])), classes[end >> 1]
        x, y, half = points[place, X], points[place, Y], ends[end, WIDTH] / 2
        dx, dy, ahead = ends[end, OUT_X], ends[end, OUT_Y], 0.25
        while ahead < 1.5 * ends[end, SKIP] + 2 * half + 1:
            if ranks[pixel_at(ranks, stride, x + ahead * dx, y + ahead * dy)] != rank:
                break
            ahead += 0.5
        ahead -= 0.25
        is_capped = 2 * half >= LEAST_CAPPED
        ahead = _cap(ranks, stride, rank, x, y, ends[end], ahead) if is_capped else ahead - half
        ahead = max(ahead, 0.0)
        ends[end, X], ends[end, Y] = x + ahead * dx, y + ahead * dy


@inlined
def _image_pixel(pixel: int, stride: int, origin: tuple[int, int]) -> tuple[int, int]:
    return pixel % stride + origin[0], pixel // stride + origin[1]


@inlined
def _seam_key(one: int, other: int, stride: int, origin: tuple[int, int], width: int) -> int:
    """The same from both tiles, for the step between two pixels."""
    x, y = _image_pixel(min(one, other), stride, origin)
    to_x, to_y = _image_pixel(max(one, other), stride, origin)
    return (y * width + x << STEP_BITS) + ((to_y - y << 10) + to_x - x + 512 << 1) + 1


@inlined
def _keep(
    line: ndarray, place: int, origin: tuple[int, int], new_points: ndarray, size: int
) -> int:
    for axis in range(2):
        pixels = np.float64(line[place, axis]) + origin[axis] + 0.5
        new_points[size, axis] = np.rint(max(pixels, 0.0) * STEPS)
    return size + 1


@inlined
def _simplify(
    line: ndarray,
    first: int,
    last: int,
    tolerance: float,
    stack: ndarray,
    origin: tuple[int, int],
    new_points: ndarray,
    size: int,
) -> int:
    """Douglas and Peucker's method."""
    size, depth, stack[0] = _keep(line, first, origin, new_points, size), 1, last
    while depth and first < last:
        worst, distance = farthest(line, first, stack[depth - 1])
        if distance > tolerance**2:
            stack[depth] = worst
            depth += 1
        else:
            depth -= 1
            first = stack[depth]
            size = _keep(line, first, origin, new_points, size)
    return size


@inlined
def _gather(
    first: int,
    path: ndarray,
    starts: ndarray,
    points: ndarray,
    ends: ndarray,
    partners: ndarray,
    is_done: ndarray,
    line: ndarray,
    pixels: ndarray,
) -> tuple[int, int]:
    """Copy a line's points and their pixels. Gives their number, and the line's last end."""
    end, size = first, 0
    while True:
        is_done[end >> 1] = True
        low, high = (
            int(ends[end, SKIP]),
            pixels_in(starts, end) - int(ends[end ^ 1, SKIP]),
        )
        is_first, is_last = partners[end] < 0, partners[end ^ 1] < 0
        for inward in range(low - is_first, high + is_last):
            place = place_of(starts, end, min(max(inward, low), high - 1))
            line[size, X], line[size, Y] = points[place, X], points[place, Y]
            line[size, WIDTH], pixels[size] = points[place, WIDTH], path[place]
            if not low <= inward < high:
                tip = end ^ (inward >= high)
                line[size, X], line[size, Y], line[size, WIDTH] = ends[tip, X], ends[tip, Y], 0
            size += 1
        if is_last or partners[end ^ 1] == first:
            return size, end ^ 1
        end = int(partners[end ^ 1])


@kernel
def make_chains(
    path: ndarray,
    starts: ndarray,
    points: ndarray,
    classes: ndarray,
    forks: ndarray,
    ends: ndarray,
    partners: ndarray,
    is_done: ndarray,
    is_ours: ndarray,
    origin: tuple[int, int],
    widths: tuple[int, int],
    tolerance: float,
    new_points: ndarray,
    new_starts: ndarray,
    rows: ndarray,
) -> int:
    """Count the chains. `is_ours` marks the tile's own pixels, `origin` is the block's x and y,
    and `widths` are those of the block and of the image."""
    room, (stride, width) = len(path) + 3, widths
    line, pixels = np.empty((room, 3), np.float32), np.empty(room, np.int32)
    stack, count, size = np.empty(room, np.int32), 0, 0
    for seed in range(len(is_done)):
        if is_done[seed]:
            continue
        first = first_end(partners, seed)
        length, last = _gather(first, path, starts, points, ends, partners, is_done, line, pixels)
        head = FREE if forks[first] == NO_FORK else JUNCTION
        tail = FREE if forks[last] == NO_FORK else JUNCTION
        if partners[first] >= 0:
            for column in range(3):
                line[length, column] = line[0, column]
            pixels[length], length = pixels[0], length + 1
            # A loop that leaves the tile is cut here too, under a key that no step has.
            head = tail = _seam_key(pixels[0], pixels[0], stride, origin, width)
        high = 0
        while high < length:
            low = high
            while high < length and is_ours[pixels[high]]:
                rows[count, WIDTHS] += int(line[high, WIDTH] * STEPS + 0.5)
                rows[count, SAMPLES] += line[high, WIDTH] > 0
                high += 1
            if high == low:
                high += 1
                continue
            rows[count, HEAD], rows[count, TAIL] = head, tail
            begin, stop = low, high - 1
            # Both chains at a seam get the point of the step's earlier pixel.
            if low > 0:
                rows[count, HEAD] = _seam_key(pixels[low - 1], pixels[low], stride, origin, width)
                begin -= pixels[low - 1] < pixels[low]
            if high < length:
                rows[count, TAIL] = _seam_key(pixels[stop], pixels[high], stride, origin, width)
                stop += pixels[high] < pixels[stop]
            rows[count, CLASS], rows[count, REGION] = classes[seed], count
            size = _simplify(line, begin, stop, tolerance, stack, origin, new_points, size)
            count += 1
            new_starts[count] = size
    return count
