"""Takes pixels through a `Forecast`. `values` is 16-bit rows, and `rest` is numbers of rows."""

import numpy as np

from streamseg import simd
from streamseg.clustering.centres.centre_kernel import add_row
from streamseg.clustering.centres.screen_kernel import (
    BLOCK,
    LANES,
    new_planes,
    screen,
    squares_of,
    to_planes,
)
from streamseg.jit import inlined, kernel


@inlined
def _lanes_below(count: int) -> int:
    return -1 if count >= LANES else (1 << count) - 1


@inlined
def _list(lanes: int, first: int, rows: np.ndarray, listed: int) -> int:
    while lanes:
        rows[listed] = first + simd.lowest_bit(lanes)
        listed += 1
        lanes &= lanes - 1
    return listed


@kernel
def find_cells(
    unrolled: tuple[int, ...],
    values: np.ndarray,
    scores: np.ndarray,
    error: float,
    names: np.ndarray,
    found: np.ndarray,
    rest: np.ndarray,
) -> int:
    """Find a cell that holds each row. The others are listed in `rest`, and found in the last.

    A score is less its cell's squared radius. `found` has `LANES` to spare.
    Returns how many rows were listed.
    """
    count, channels, listed = len(values), len(unrolled) or values.shape[1], 0
    planes, flat = new_planes(channels), values.reshape(-1)
    for start in range(0, count, BLOCK):
        size = min(BLOCK, count - start)
        to_planes(flat[start * channels : (start + size) * channels], channels, planes)
        for first in range(0, size, LANES):
            winner, least, _ = screen(planes, channels, first, scores, names)
            outside = least + squares_of(planes, first) > -4 * error
            winner = simd.where(outside, len(scores), winner)
            simd.store(found, start + first, simd.cast(winner, found))
            lanes = simd.bits(outside) & _lanes_below(size - first)
            listed = _list(lanes, start + first, rest, listed)
    return listed


@kernel
def follow(
    unrolled: tuple[int, ...],
    values: np.ndarray,
    counts: np.ndarray,
    scores: np.ndarray,
    error: float,
    names: np.ndarray,
    edges: np.ndarray,
    widths: np.ndarray,
    changes: np.ndarray,
    rest: np.ndarray,
) -> int:
    """List in `rest` the rows that are near a border at any stop, and return how many there are.

    The others go into the flat `changes`: for each stop and name, what its sums gain over the
    stop before. A stop's centres lie between two of `edges`.
    Empty `counts` means one pixel for each row.
    """
    count, channels = len(values), len(unrolled) or values.shape[1]
    stops, clusters, listed = len(widths), edges[1], 0
    planes, flat = new_planes(channels), values.reshape(-1)
    winners, movers = np.zeros((stops, LANES), np.uint32), np.zeros(stops, np.int64)
    for start in range(0, count, BLOCK):
        size = min(BLOCK, count - start)
        to_planes(flat[start * channels : (start + size) * channels], channels, planes)
        for first in range(0, size, LANES):
            # Twice the sum of two squared distances is at least the square of their sum.
            lacking = squares_of(planes, first) * 2 + 6 * error
            before, near = simd.filled(np.uint32(clusters), LANES), 0
            for stop in range(stops):
                low, high = edges[stop], edges[stop + 1]
                winner, least, second = screen(
                    planes, channels, first, scores[low:high], names[low:high]
                )
                lead = simd.maximum(second - least - 3 * error, 0)
                needed = (least + second + lacking) * (2 * widths[stop] * widths[stop])
                near |= simd.bits(lead * lead < needed)
                movers[stop] = ~simd.bits(winner == before)
                simd.store(winners, stop * LANES, winner)
                before = winner
            present = _lanes_below(size - first)
            listed = _list(near & present, start + first, rest, listed)
            for stop in range(stops):
                lanes = movers[stop] & present & ~near
                while lanes:
                    lane = simd.lowest_bit(lanes)
                    row = start + first + lane
                    pixels = counts[row] if counts.size else 1
                    gainer = stop * clusters + winners[stop, lane]
                    add_row(flat, channels, row, pixels, changes, gainer)
                    if stop:
                        loser = stop * clusters + winners[stop - 1, lane]
                        add_row(flat, channels, row, -pixels, changes, loser)
                    lanes &= lanes - 1
    return listed
