"""Thins the strokes of every class at once, and reads the skeleton as a graph.

The skeleton is a code for each pixel, of the neighbours that it is linked to. An *edge* is a path
of pixels between two that have one link or at least three. Those with three are *forks*.
"""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from streamseg.components.kernel import unite
from streamseg.jit import inlined, kernel
from streamseg.tracing.lines.neighbours import ACROSS, COUNT, DOWN, FIRST, LINKS, REMOVABLE

NO_FORK, LOOP = -1, -2  # where an edge ends freely, and where it has no end
LEAST_PIXELS = 3  # Less than this has no direction.


@inlined
def run(ranks: ndarray, pixel: int, step: int, most: int) -> int:
    """How many further pixels of its class lie in a row from this one."""
    count, rank = 0, ranks[pixel]
    while count < most and ranks[pixel + (count + 1) * step] == rank:
        count += 1
    return count


@inlined
def thickness(ranks: ndarray, stride: int, pixel: int, most: int) -> float:
    """The shortest way through the ink."""
    least = np.float64(most)
    for way in range(4):
        step, reach = ACROSS[way] + stride * DOWN[way], np.int64(least)
        across = 1 + run(ranks, pixel, step, reach) + run(ranks, pixel, -step, reach)
        least = min(least, across * (np.sqrt(2) if way & 1 else 1.0))
    return least


@inlined
def _back(way: int) -> int:
    return 1 << ((way + 4) & 7)


@inlined
def _remove(codes: ndarray, stride: int, pixel: int) -> None:
    while codes[pixel]:
        way = FIRST[codes[pixel]]
        codes[pixel + ACROSS[way] + stride * DOWN[way]] &= ~_back(way)
        codes[pixel] &= codes[pixel] - 1


@kernel
def thin(ranks: ndarray, stride: int, pixels: ndarray, codes: ndarray) -> int:
    """Fill zeroed `codes`, move the skeleton's pixels to the front of `pixels`, and count them.

    A pixel is looked at again only when a neighbour has gone.
    """
    queue, doomed = np.empty(len(pixels) + 1, np.int32), np.empty(len(pixels) + 1, np.int32)
    is_queued, size = np.zeros(len(ranks), np.bool_), 0
    for pixel in pixels:
        code, rank = 0, ranks[pixel]
        for way in range(8):
            code |= (ranks[np.uint64(pixel + ACROSS[way] + stride * DOWN[way])] == rank) << way
        codes[pixel], is_queued[pixel], queue[size] = code, REMOVABLE[code] > 0, pixel
        size += REMOVABLE[code] > 0
    step = 1
    while size:
        kept = count = 0
        for place in range(size):
            pixel = queue[place]
            steps = REMOVABLE[codes[pixel]]
            queue[kept], doomed[count], is_queued[pixel] = pixel, pixel, steps > 0
            kept, count = kept + (steps == 3 - step), count + (steps & step > 0)
        for pixel in doomed[:count]:
            code, codes[pixel] = codes[pixel], 0
            while code:
                way, code = FIRST[code], code & code - 1
                other = pixel + ACROSS[way] + stride * DOWN[way]
                codes[other] &= ~_back(way)
                queue[kept] = other
                kept += not is_queued[other]
                is_queued[other] = True
        size, step = kept, 3 - step
    for pixel in pixels:
        codes[pixel], pixels[size] = LINKS[codes[pixel]], pixel
        size += codes[pixel] > 0
    return size


@inlined
def _follow(
    codes: ndarray, stride: int, pixel: int, way: int, most: int, path: ndarray, size: int
) -> int:
    """Append an edge's pixels to `path`, both ends included, and give its new size."""
    first = path[size] = pixel
    for _ in range(most):
        pixel += ACROSS[way] + stride * DOWN[way]
        size += 1
        path[size] = pixel
        if COUNT[codes[pixel]] != 2 or pixel == first:
            break
        way = FIRST[codes[pixel] & ~_back(way)]
    return size + 1


@kernel
def prune(ranks: ndarray, stride: int, pixels: ndarray, most: int, codes: ndarray) -> None:
    """Remove dots, and the branches that hardly leave their stroke."""
    doomed, count = np.empty(2 * len(pixels) + most + 3, np.int32), 0
    for pixel in pixels:
        if COUNT[codes[pixel]] == 1:
            way = np.int64(FIRST[codes[pixel]])
            size = _follow(codes, stride, pixel, way, most + 1, doomed, count)
            last, length = doomed[size - 1], size - count
            if COUNT[codes[last]] == 1 and length < LEAST_PIXELS:
                count += 1
            elif COUNT[codes[last]] > 2 and length - 2 <= thickness(ranks, stride, last, most):
                count = size - 1
    for pixel in doomed[:count]:
        _remove(codes, stride, pixel)


@kernel
def find_edges(
    codes: ndarray,
    stride: int,
    pixels: ndarray,
    forks: ndarray,
    parents: ndarray,
    path: ndarray,
    starts: ndarray,
    ends: ndarray,
) -> int:
    """Count the edges, and give the fork at each of their `ends`. Forks that touch are united."""
    is_seen = np.zeros(len(codes), np.bool_)
    count = size = starts[0] = 0
    for of_loops in range(2):
        for pixel in pixels:
            code, links = codes[pixel], COUNT[codes[pixel]]
            if (links == 2) != of_loops or (links < 3 and is_seen[pixel]):
                continue
            fork = np.searchsorted(forks, pixel) if links > 2 else LOOP if of_loops else NO_FORK
            while code:
                way, code = np.int64(FIRST[code]), code & code - 1
                other = pixel + ACROSS[way] + stride * DOWN[way]
                if links > 2 and COUNT[codes[other]] > 2:
                    unite(parents, fork, np.searchsorted(forks, other))
                elif COUNT[codes[other]] > 2 or not is_seen[other]:
                    size = _follow(codes, stride, pixel, way, len(path), path, size)
                    for place in range(starts[count], size):
                        is_seen[path[place]] = True
                    last = path[size - 1]
                    ends[2 * count], ends[2 * count + 1] = fork, LOOP if of_loops else NO_FORK
                    if COUNT[codes[last]] > 2:
                        ends[2 * count + 1] = np.searchsorted(forks, last)
                    size -= of_loops
                    count += 1
                    starts[count] = size
    return count
