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
    SKIP,
    WIDTH,
    X,
    Y,
    pixels_in,
    place_of,
)
from streamseg.tracing.lines.skeleton_kernel import NO_FORK
from streamseg.tracing.segment_kernel import farthest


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
    forks: ndarray,
    ends: ndarray,
    partners: ndarray,
    is_done: ndarray,
    line: ndarray,
    pixels: ndarray,
) -> tuple[int, int]:
    """Copy a line's points and their pixels. Gives their number, and the line's last end.

    A pixel that is not trusted keeps its turn, with the point of the next that is. So keys follow
    from the skeleton alone, on which tiles agree most surely. Forks are left out, being shared.
    """
    end, size = first, 0
    while True:
        is_done[end >> 1], count = True, pixels_in(starts, end)
        low, high = int(ends[end, SKIP]), count - int(ends[end ^ 1, SKIP])
        least, most = int(forks[end] >= 0), count - 1 - (forks[end ^ 1] >= 0)
        is_first, is_last = partners[end] < 0, partners[end ^ 1] < 0
        for inward in range(-1 if is_first else 0, count + is_last):
            place = place_of(starts, end, min(max(inward, low), high - 1))
            line[size, X], line[size, Y] = points[place, X], points[place, Y]
            line[size, WIDTH] = points[place, WIDTH] * (low <= inward < high)
            pixels[size] = path[place_of(starts, end, min(max(inward, least), most))]
            if not 0 <= inward < count:
                tip = end ^ (inward > 0)
                line[size, X], line[size, Y] = ends[tip, X], ends[tip, Y]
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
    room, (stride, width) = len(path) * 9 // 8 + 3, widths
    line, pixels = np.empty((room, 3), np.float32), np.empty(room, np.int32)
    stack, count, size = np.empty(room, np.int32), 0, 0
    for seed in range(len(is_done)):
        if is_done[seed]:
            continue
        first = first_end(partners, seed)
        length, last = _gather(
            first, path, starts, points, forks, ends, partners, is_done, line, pixels
        )
        head = FREE if forks[first] == NO_FORK else JUNCTION
        tail = FREE if forks[last] == NO_FORK else JUNCTION
        if partners[first] >= 0:
            # Its first pixel is likely a corner, which a cut would blunt. So begin further on.
            turn = length // 8
            for place in range(length + turn + 2):
                source, to = (
                    (place, length + place) if place <= turn else (place - 1, place - 1 - turn)
                )
                pixels[to] = pixels[source]
                for column in range(3):
                    line[to, column] = line[source, column]
            length += 1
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
