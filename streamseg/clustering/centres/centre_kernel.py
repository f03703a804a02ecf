"""Kernels for methods that describe a cluster by one colour, its centre."""

import numpy as np

from streamseg import simd
from streamseg.clustering.centres.screen_kernel import (
    BLOCK,
    LANES,
    level_of_one,
    new_planes,
    screen,
    to_planes,
)
from streamseg.jit import inlined, kernel

TIE = 1e-9  # squared levels; distances closer than this are equal, and the lowest centre wins


@inlined
def _distance(values: np.ndarray, row: int, centres: np.ndarray, centre: int) -> float:
    total = 0.0
    for channel in range(values.shape[1]):
        gap = values[row, channel] * level_of_one(values) - centres[centre, channel]
        total += gap * gap
    return total


@inlined
def _exactly_nearest(values: np.ndarray, row: int, centres: np.ndarray) -> int:
    least, winner = np.inf, 0
    for centre in range(len(centres)):
        distance = _distance(values, row, centres, centre)
        if distance < least:
            least, winner = distance - TIE, centre
    return winner


@kernel
def nearest(
    unrolled: tuple[int, ...],
    values: np.ndarray,
    centres: np.ndarray,
    scores: np.ndarray,
    error: float,
    names: np.ndarray,
    found: np.ndarray,
) -> None:
    """For each row of `values`, the entry of `names` for its nearest centre.

    The screen decides nearly every row, and leaves close calls to the exact distances.
    """
    count, channels = len(values), len(unrolled) or values.shape[1]
    planes, winners, flat = new_planes(channels), np.empty(BLOCK, found.dtype), values.reshape(-1)
    for start in range(0, count, BLOCK):
        size = min(BLOCK, count - start)
        to_planes(flat[start * channels : (start + size) * channels], channels, planes)
        for first in range(0, size, LANES):
            winner, least, second = screen(planes, channels, first, scores, names)
            simd.store(winners, first, simd.cast(winner, winners))
            doubtful = simd.bits(second - least < 3 * error)
            while doubtful:
                place = first + simd.lowest_bit(doubtful)
                if place < size:
                    winners[place] = names[_exactly_nearest(values, start + place, centres)]
                doubtful &= doubtful - 1
        target = found[start : start + size]
        for place in range(size):
            target[place] = winners[place]


@kernel
def distances_to(
    values: np.ndarray, centres: np.ndarray, found: np.ndarray, distances: np.ndarray
) -> None:
    """The squared distance of each row from the centre that was found for it."""
    for row in range(len(values)):
        distances[row] = _distance(values, row, centres, found[row])


@inlined
def add_row(
    flat: np.ndarray, channels: int, row: int, pixels: int, sums: np.ndarray, group: int
) -> None:
    """A group's sums are its pixels, and then its channels. Unsigned places need no checks."""
    first = group * (1 + channels)
    sums[np.uint64(first)] += pixels
    for channel in range(channels):
        sums[np.uint64(first + 1 + channel)] += pixels * flat[np.uint64(row * channels + channel)]


@kernel
def add_rows(
    unrolled: tuple[int, ...],
    values: np.ndarray,
    counts: np.ndarray,
    found: np.ndarray,
    copies: int,
    sums: np.ndarray,
) -> None:
    """Add each row to the flat sums of the group that was found for it.

    Rows take turns among `copies` of those sums, a power of two, so that none waits for the last.
    Empty `counts` means one pixel for each row.
    """
    flat, channels = values.reshape(-1), len(unrolled) or values.shape[1]
    for row in range(len(found)):
        group = found[row] * copies + (row & copies - 1)
        add_row(flat, channels, row, counts[row] if counts.size else 1, sums, group)


@kernel
def square_sums(values: np.ndarray, counts: np.ndarray, squares: np.ndarray) -> None:
    """Each row of `squares` is a channel's, by the upper and lower 16 bits, so 2⁴⁷ pixels fit."""
    flat, high, low = values.reshape(-1), np.int64(0), np.int64(0)
    for place in range(0 if counts.size else len(flat)):
        square = flat[place] * flat[place]
        high, low = high + np.int64(square >> 16), low + np.int64(square & 0xFFFF)
    squares[0, 0], squares[0, 1] = high, low
    for row in range(len(counts)):
        for channel in range(values.shape[1]):
            value = np.int64(values[row, channel])
            squares[channel, 0] += counts[row] * (value * value >> 16)
            squares[channel, 1] += counts[row] * (value * value & 0xFFFF)


@kernel
def keep_apart(
    candidates: np.ndarray, kept: np.ndarray, count: int, gap: float, far: np.ndarray
) -> int:
    """Mark the candidates more than `gap` from the first `count` rows of `kept`.

    While `kept` has room, each of them joins it. Returns how many rows are then in use.
    """
    channels = candidates.shape[1]
    limit = gap * gap * channels + TIE
    for place in range(len(candidates)):
        far[place] = True
        for other in range(count - 1, -1, -1):  # In sorted input, the latest is likeliest near.
            distance = 0.0
            for channel in range(channels):
                distance += (candidates[place, channel] - kept[other, channel]) ** 2
            if distance <= limit:
                far[place] = False
                break
        if far[place] and count < len(kept):
            for channel in range(channels):
                kept[count, channel] = candidates[place, channel]
            count += 1
    return count
