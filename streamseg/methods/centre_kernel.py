"""Kernels for methods that describe a cluster by one colour, its centre."""

import numpy as np

from streamseg import simd
from streamseg.jit import inlined, kernel

BLOCK = 256
LANES = 32
TIE = 1e-9  # squared levels; distances closer than this are equal, and the lowest centre wins
COST_BITS = 16  # of a squared distance, on each side of the point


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
    values: np.ndarray, centres: np.ndarray, found: np.ndarray, distances: np.ndarray
) -> None:
    """The nearest centre of each row of `values`, and its squared distance if there is room."""
    count, channels = values.shape
    to_levels = 1.0 if values.itemsize == 1 else 1 / 257
    planes, winners = np.zeros((channels, BLOCK)), np.empty(BLOCK, np.uint16)
    leasts = np.empty(BLOCK)
    for start in range(0, count, BLOCK):
        block, results = values[start : start + BLOCK], found[start : start + BLOCK]
        if channels == 3:  # Only a constant stride is vectorised.
            _to_planes(block.reshape(-1), 3, to_levels, planes)
        else:
            _to_planes(block.reshape(-1), channels, to_levels, planes)
        for first in range(0, len(block), LANES):
            least, winner = simd.filled(np.inf, LANES), simd.filled(np.uint16(0), LANES)
            for centre in range(len(centres)):
                distance = simd.filled(0.0, LANES)
                for channel in range(channels):
                    gap = (
                        simd.load(planes, channel * BLOCK + first, LANES) - centres[centre, channel]
                    )
                    distance += gap * gap
                closer = distance < least
                winner = simd.where(closer, centre, winner)
                least = simd.where(closer, distance - TIE, least)
            simd.store(winners, first, winner)
            simd.store(leasts, first, least)
        for place in range(len(block)):
            results[place] = winners[place]
        measured = distances[start : start + BLOCK]
        for place in range(len(measured)):
            measured[place] = leasts[place] + TIE


@kernel
def member_sums(
    values: np.ndarray, counts: np.ndarray, centres: np.ndarray, sums: np.ndarray, cost: np.ndarray
) -> None:
    """Add each row to the sums of its nearest centre, whose first column counts.

    `cost` gains the mean squared differences in fixed point: whole parts, and fractions. No term
    passes 16 bits, so 2⁴⁷ pixels fit. Empty `counts` means one pixel for each row.
    """
    channels, stretch = values.shape[1], 16 * BLOCK
    found, distances = np.empty(stretch, np.uint16), np.empty(stretch)
    ones, to_fixed = np.ones(stretch, np.int64), (1 << COST_BITS) / channels
    for start in range(0, len(values), stretch):
        block = values[start : start + stretch]
        pixels = counts[start : start + stretch] if counts.size else ones
        nearest(block, centres, found, distances[: len(block)])
        whole = fraction = 0
        for place in range(len(block)):
            fixed = np.uint32(distances[place] * to_fixed + 0.5)
            whole += pixels[place] * (fixed >> COST_BITS)
            fraction += pixels[place] * (fixed & (1 << COST_BITS) - 1)
        cost[0] += whole
        cost[1] += fraction
        if channels == 3:
            _scatter(block.reshape(-1), 3, pixels, found, sums)
        else:
            _scatter(block.reshape(-1), channels, pixels, found, sums)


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
