"""Kernels for methods that describe a cluster by one colour, its centre."""

from typing import Any

import numpy as np

from streamseg import simd
from streamseg.jit import inlined, kernel

BLOCK = 256
LANES = 64
MIDDLE = 128  # Levels are taken from here, which keeps the screen's rounding small.
TIE = 1e-9  # squared levels; distances closer than this are equal, and the lowest centre wins


@inlined
def _to_levels(values: np.ndarray) -> float:
    return 1.0 if values.itemsize == 1 else 1 / 257


@inlined
def _to_planes(values: np.ndarray, channels: int, planes: np.ndarray) -> None:
    scale = np.float32(_to_levels(values))
    for place in range(len(values) // channels):
        for channel in range(channels):
            value = np.float32(values[place * channels + channel])
            planes[channel, place] = value * scale - np.float32(MIDDLE)


@inlined
def _distance(values: np.ndarray, row: int, centres: np.ndarray, centre: int) -> float:
    total = 0.0
    for channel in range(values.shape[1]):
        gap = values[row, channel] * _to_levels(values) - centres[centre, channel]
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


@inlined
def _set_scores(centres: np.ndarray, scores: np.ndarray) -> float:
    """|x − c|² − |x|² as a weight for each channel and a constant. Returns a bound on its error."""
    channels, largest = centres.shape[1], 0.0
    for centre in range(len(centres)):
        square = size = 0.0
        for channel in range(channels):
            level = centres[centre, channel] - MIDDLE
            scores[centre, channel] = -2 * level
            square, size = square + level * level, size + (abs(level) + MIDDLE) ** 2
        scores[centre, channels], largest = square, max(largest, size)
    return (channels + 8) * largest * 2.0**-24


@inlined
def _screen(
    planes: np.ndarray, channels: int, first: int, scores: np.ndarray, names: np.ndarray
) -> Any:
    """For `LANES` pixels: the name of the centre that scores least, its score, and the next."""
    least = second = simd.filled(np.float32(np.inf), LANES)
    winner = simd.filled(np.uint32(0), LANES)
    for centre in range(len(scores)):
        score = simd.filled(scores[centre, channels], LANES)
        for channel in range(channels):
            levels = simd.load(planes, channel * BLOCK + first, LANES)
            score = simd.multiply_add(levels, scores[centre, channel], score)
        winner = simd.where(score < least, names[centre], winner)
        second = simd.minimum(simd.maximum(score, least), second)
        least = simd.minimum(score, least)
    return winner, least, second


@inlined
def _least_margin(planes: np.ndarray, first: int, least: Any, second: Any, error: float) -> Any:
    square = simd.filled(np.float32(0), LANES)
    for channel in range(len(planes)):
        levels = simd.load(planes, channel * BLOCK + first, LANES)
        square = simd.multiply_add(levels, levels, square)
    further = simd.maximum(second + square - 3 * error, 0)
    return simd.square_root(further) - simd.square_root(least + square + 3 * error)


@kernel
def nearest(
    values: np.ndarray,
    centres: np.ndarray,
    names: np.ndarray,
    found: np.ndarray,
    margins: np.ndarray,
) -> None:
    """For each row of `values`, the entry of `names` for its nearest centre.

    Single precision decides nearly every row, and leaves close calls to the exact distances.
    Where `margins` has room, it gets how much further the next centre is at the least.
    """
    count, channels = values.shape
    scores = np.empty((len(centres), channels + 1), np.float32)
    error = _set_scores(centres, scores)
    room = np.zeros(channels * BLOCK + 16, np.float32)
    spare = -np.int64(room.ctypes.data) % 64 // 4  # Vectors load faster from whole cache lines.
    planes = room[spare : spare + channels * BLOCK].reshape(channels, BLOCK)
    winners, gaps = np.empty(BLOCK, found.dtype), np.empty(BLOCK, np.float32)
    flat = values.reshape(-1)
    for start in range(0, count, BLOCK):
        size = min(BLOCK, count - start)
        block = flat[start * channels : (start + size) * channels]
        if channels == 3:  # Loops over a constant count of channels are much the faster.
            _to_planes(block, 3, planes)
        else:
            _to_planes(block, channels, planes)
        for first in range(0, size, LANES):
            if channels == 3:
                winner, least, second = _screen(planes, 3, first, scores, names)
            else:
                winner, least, second = _screen(planes, channels, first, scores, names)
            simd.store(winners, first, simd.cast(winner, winners))
            if margins.size:
                simd.store(gaps, first, _least_margin(planes, first, least, second, error))
            doubtful = simd.bits(second - least < 3 * error)
            while doubtful:
                place = first + simd.lowest_bit(doubtful)
                if place < size:
                    winners[place] = names[_exactly_nearest(values, start + place, centres)]
                doubtful &= doubtful - 1
        _copy(winners, found[start : start + size])
        _copy(gaps, margins[start : start + size])


@inlined
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for place in range(len(target)):
        target[place] = source[place]


@kernel
def distances_to(
    values: np.ndarray, centres: np.ndarray, found: np.ndarray, distances: np.ndarray
) -> None:
    """The squared distance of each row from the centre that was found for it."""
    for row in range(len(values)):
        distances[row] = _distance(values, row, centres, found[row])


@inlined
def _scatter(
    values: np.ndarray, channels: int, counts: np.ndarray, found: np.ndarray, sums: np.ndarray
) -> None:
    for place in range(len(values) // channels):
        count, centre = counts[place], found[place]
        sums[centre, 0] += count
        for channel in range(channels):
            sums[centre, 1 + channel] += count * values[place * channels + channel]


@kernel
def member_sums(
    values: np.ndarray,
    counts: np.ndarray,
    centres: np.ndarray,
    names: np.ndarray,
    sums: np.ndarray,
    margins: np.ndarray,
) -> None:
    """Add each row to the sums of its nearest centre, whose first column counts.

    Empty `counts` means one pixel for each row. `names` and `margins` are as for `nearest`.
    """
    channels, stretch = values.shape[1], 16 * BLOCK
    found, ones = np.empty(stretch, np.uint16), np.ones(stretch, np.int64)
    for start in range(0, len(values), stretch):
        block = values[start : start + stretch]
        pixels = counts[start : start + stretch] if counts.size else ones
        nearest(block, centres, names, found, margins[start : start + stretch])
        if channels == 3:
            _scatter(block.reshape(-1), 3, pixels, found, sums)
        else:
            _scatter(block.reshape(-1), channels, pixels, found, sums)


@kernel
def square_sums(values: np.ndarray, counts: np.ndarray, squares: np.ndarray) -> None:
    """Each channel's sum of squares, by their upper and lower 16 bits, so that 2⁴⁷ pixels fit."""
    for place in range(len(values)):
        count = counts[place] if counts.size else 1
        for channel in range(values.shape[1]):
            square = np.int64(values[place, channel]) ** 2
            squares[channel, 0] += count * (square >> 16)
            squares[channel, 1] += count * (square & 0xFFFF)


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
