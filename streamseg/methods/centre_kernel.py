"""Kernels for methods that describe a cluster by one colour, its centre."""

import numpy as np

from streamseg import simd
from streamseg.jit import inlined, kernel

BLOCK = 256
LANES = 32
TIE = 1e-9  # squared levels; distances closer than this are equal, and the lowest centre wins


@inlined
def _to_planes(values: np.ndarray, channels: int, scale: float, planes: np.ndarray) -> None:
    for place in range(len(values) // channels):
        for channel in range(channels):
            planes[channel, place] = values[place * channels + channel] * scale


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
def nearest(
    values: np.ndarray,
    centres: np.ndarray,
    found: np.ndarray,
    distances: np.ndarray,
    margins: np.ndarray,
) -> None:
    """The nearest centre of each row of `values`.

    Where they have room, `distances` gets its squared distance, and `margins` how much further
    the next centre is.
    """
    count, channels = values.shape
    to_levels = 1.0 if values.itemsize == 1 else 1 / 257
    planes, winners = np.zeros((channels, BLOCK)), np.empty(BLOCK, np.uint16)
    leasts, seconds = np.empty(BLOCK), np.empty(BLOCK)
    for start in range(0, count, BLOCK):
        block, results = values[start : start + BLOCK], found[start : start + BLOCK]
        if channels == 3:  # Only a constant stride is vectorised.
            _to_planes(block.reshape(-1), 3, to_levels, planes)
        else:
            _to_planes(block.reshape(-1), channels, to_levels, planes)
        for first in range(0, len(block), LANES):
            least, winner = simd.filled(np.inf, LANES), simd.filled(np.uint16(0), LANES)
            second = least
            for centre in range(len(centres)):
                distance = simd.filled(0.0, LANES)
                for channel in range(channels):
                    gap = (
                        simd.load(planes, channel * BLOCK + first, LANES) - centres[centre, channel]
                    )
                    distance += gap * gap
                closer = distance < least
                if margins.size:
                    beaten = simd.where(closer, least, distance)
                    second = simd.where(beaten < second, beaten, second)
                winner = simd.where(closer, centre, winner)
                least = simd.where(closer, distance - TIE, least)
            simd.store(winners, first, winner)
            simd.store(leasts, first, least)
            simd.store(seconds, first, second)
        for place in range(len(block)):
            results[place] = winners[place]
        measured = distances[start : start + BLOCK]
        for place in range(len(measured)):
            measured[place] = leasts[place] + TIE
        measured = margins[start : start + BLOCK]
        for place in range(len(measured)):
            measured[place] = np.sqrt(seconds[place] + TIE) - np.sqrt(leasts[place] + TIE)


@kernel
def member_sums(
    values: np.ndarray,
    counts: np.ndarray,
    centres: np.ndarray,
    sums: np.ndarray,
    margins: np.ndarray,
) -> None:
    """Add each row to the sums of its nearest centre, whose first column counts.

    Empty `counts` means one pixel for each row. `margins` is as for `nearest`.
    """
    channels, stretch = values.shape[1], 16 * BLOCK
    found, ones = np.empty(stretch, np.uint16), np.ones(stretch, np.int64)
    for start in range(0, len(values), stretch):
        block = values[start : start + stretch]
        pixels = counts[start : start + stretch] if counts.size else ones
        nearest(block, centres, found, margins[:0], margins[start : start + stretch])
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
