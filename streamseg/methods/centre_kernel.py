"""Kernels for methods that describe a cluster by one colour, its centre."""

import numpy as np

from streamseg import simd
from streamseg.jit import kernel

BLOCK = 256
LANES = 32
TIE = 1e-9  # squared levels; distances closer than this are equal, and the lowest centre wins


@kernel
def nearest(values: np.ndarray, centres: np.ndarray, found: np.ndarray) -> None:
    """The nearest centre of each row of `values`, by Euclidean distance."""
    count, channels = values.shape
    to_levels = 1.0 if values.itemsize == 1 else 1 / 257
    planes, winners = np.zeros((channels, BLOCK)), np.empty(BLOCK, np.uint16)
    for start in range(0, count, BLOCK):
        block, results = values[start : start + BLOCK], found[start : start + BLOCK]
        for channel in range(channels):
            for place in range(len(block)):
                planes[channel, place] = block[place, channel] * to_levels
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
        for place in range(len(block)):
            results[place] = winners[place]


@kernel
def accumulate(
    values: np.ndarray, weights: np.ndarray, found: np.ndarray, sums: np.ndarray
) -> None:
    """Add each row to its centre's sums, whose last column counts. No weights means all 1."""
    channels = values.shape[1]
    for place in range(len(values)):
        weight, centre = weights[place] if weights.size else 1, found[place]
        for channel in range(channels):
            sums[centre, channel] += weight * values[place, channel]
        sums[centre, channels] += weight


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
