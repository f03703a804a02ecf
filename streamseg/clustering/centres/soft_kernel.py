"""Kernels for methods in which a pixel pulls on centres by a membership and a weight.

A pull lies between 0 and 1. It is rounded to 28 bits, and all that follows is whole numbers: so a
colour counted n times adds exactly what n pixels do. Counts are taken ten bits at a time and each
block's sum is stored in three pieces, so nothing overflows below 2⁵⁰ pixels.

`values` is 16-bit rows, and empty `counts` means one pixel for each. `totals` is digits × pieces ×
(clusters + 2) × features. The features are 1, the channels, and perhaps the halves of their
products. The two further rows hold the cost: its whole units, and its fraction of one.

Loops run over whole blocks and use only + − × ÷ √. Those vectorise, and round alike everywhere.
"""

import numpy as np

from streamseg.clustering.centres.centre_kernel import TIE
from streamseg.jit import inlined, kernel

BLOCK = 256
PULL_BITS = 28
DIGITS, DIGIT_BITS = 5, 10
PIECES, PIECE_BITS = 3, 21
COST_UNIT = 16
EXPONENT_BITS = 16


@kernel
def median_sums(
    values: np.ndarray, counts: np.ndarray, centres: np.ndarray, near: float, totals: np.ndarray
) -> None:
    """A pixel pulls its nearest centre by 1 / distance, but no harder than from `near`."""
    planes, pulls, costs = _new_block(centres)
    winners = np.empty(BLOCK, np.int64)
    for start in range(0, len(values), BLOCK):
        _load(values[start : start + BLOCK], planes)
        _distances(planes, centres, pulls)
        costs.fill(np.inf)
        for cluster in range(len(centres)):
            for at in range(BLOCK):
                closer = pulls[cluster, at] < costs[at] - TIE / len(planes)
                winners[at] = cluster if closer else winners[at]
                costs[at] = pulls[cluster, at] if closer else costs[at]
        for at in range(BLOCK):
            costs[at] = np.sqrt(costs[at])
        for cluster in range(len(centres)):
            for at in range(BLOCK):
                pulls[cluster, at] = (winners[at] == cluster) * near / max(costs[at], near)
        _add(planes, pulls, costs, counts[start : start + BLOCK], len(values) - start, totals)


@kernel
def harmonic_sums(
    values: np.ndarray, counts: np.ndarray, centres: np.ndarray, power: float, totals: np.ndarray
) -> None:
    """Membership u goes as 1 / distance ** power, and pulls by u² × distance ** (power − 2)."""
    planes, pulls, costs = _new_block(centres)
    weights, exponent = np.ones((len(centres), BLOCK)), power / 2 - 1
    # No distance counts as less than this. It keeps a pixel's pull on its own colour above 0.
    least = max(1e-12, 255.0**2 * 0.5 ** ((PULL_BITS - 4) / max(exponent, 0.01)))
    for start in range(0, len(values), BLOCK):
        _load(values[start : start + BLOCK], planes)
        _distances(planes, centres, pulls)
        for cluster in range(len(centres) if exponent else 0):
            for at in range(BLOCK):
                costs[at] = max(pulls[cluster, at], least) * 255.0**-2
            _raise(costs, exponent, weights[cluster])
        costs.fill(0)
        for cluster in range(len(centres)):
            for at in range(BLOCK):
                pulls[cluster, at] = 1 / (max(pulls[cluster, at], least) * weights[cluster, at])
                costs[at] += pulls[cluster, at]
        for at in range(BLOCK):
            costs[at] = 1 / costs[at]
        for cluster in range(len(centres)):
            for at in range(BLOCK):
                pulls[cluster, at] = (pulls[cluster, at] * costs[at]) ** 2 * weights[cluster, at]
        unscale = 255.0 ** (2 * exponent)
        for at in range(BLOCK):
            costs[at] *= unscale
        _add(planes, pulls, costs, counts[start : start + BLOCK], len(values) - start, totals)


@kernel
def mixture_sums(
    values: np.ndarray,
    counts: np.ndarray,
    centres: np.ndarray,
    whitening: np.ndarray,
    peaks: np.ndarray,
    totals: np.ndarray,
) -> None:
    """A pixel pulls by its posterior, and costs its negative log likelihood."""
    planes, pulls, costs = _new_block(centres)
    likelihoods = np.empty(BLOCK)
    for start in range(0, len(values), BLOCK):
        _load(values[start : start + BLOCK], planes)
        _surprises(planes, centres, whitening, peaks, pulls)
        costs.fill(np.inf)
        likelihoods.fill(0)
        for cluster in range(len(centres)):
            for at in range(BLOCK):
                costs[at] = min(costs[at], pulls[cluster, at])
        for cluster in range(len(centres)):
            for at in range(BLOCK):
                pulls[cluster, at] = _exp(costs[at] - pulls[cluster, at])
                likelihoods[at] += pulls[cluster, at]
        for at in range(BLOCK):
            costs[at] -= _log(likelihoods[at])
            likelihoods[at] = 1 / likelihoods[at]
        for cluster in range(len(centres)):
            for at in range(BLOCK):
                pulls[cluster, at] *= likelihoods[at]
        _add(planes, pulls, costs, counts[start : start + BLOCK], len(values) - start, totals)


@kernel
def likeliest(
    values: np.ndarray,
    centres: np.ndarray,
    whitening: np.ndarray,
    peaks: np.ndarray,
    found: np.ndarray,
) -> None:
    """The component of a mixture with the highest posterior, for each row."""
    planes, costs, least = _new_block(centres)
    for start in range(0, len(values), BLOCK):
        _load(values[start : start + BLOCK], planes)
        _surprises(planes, centres, whitening, peaks, costs)
        least.fill(np.inf)
        winners = found[start : start + BLOCK]
        for cluster in range(len(centres)):
            for at in range(len(winners)):
                likelier = costs[cluster, at] < least[at] - TIE
                winners[at] = cluster if likelier else winners[at]
                least[at] = costs[cluster, at] if likelier else least[at]


@kernel
def _new_block(centres: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    clusters, channels = centres.shape
    return np.zeros((channels, BLOCK)), np.zeros((clusters + 2, BLOCK)), np.zeros(BLOCK)


@inlined
def _load(values: np.ndarray, planes: np.ndarray) -> None:
    for channel in range(len(planes)):
        for at in range(len(values)):
            planes[channel, at] = values[at, channel] * (1 / 257)


@inlined
def _distances(planes: np.ndarray, centres: np.ndarray, squares: np.ndarray) -> None:
    share = 1 / len(planes)
    for cluster in range(len(centres)):
        for at in range(BLOCK):
            squares[cluster, at] = 0.0
        for channel in range(len(planes)):
            level = centres[cluster, channel]
            for at in range(BLOCK):
                squares[cluster, at] += (planes[channel, at] - level) ** 2 * share


@inlined
def _surprises(
    planes: np.ndarray,
    centres: np.ndarray,
    whitening: np.ndarray,
    peaks: np.ndarray,
    costs: np.ndarray,
) -> None:
    """−log(share × density) of each component. The last row of `surprises` is scratch."""
    spare = len(costs) - 1
    for cluster in range(len(centres)):
        peak = peaks[cluster]
        for at in range(BLOCK):
            costs[cluster, at] = -peak
        for axis in range(len(planes)):
            for at in range(BLOCK):
                costs[spare, at] = 0.0
            for channel in range(axis + 1):
                level, factor = centres[cluster, channel], whitening[cluster, axis, channel]
                for at in range(BLOCK):
                    costs[spare, at] += (planes[channel, at] - level) * factor
            for at in range(BLOCK):
                costs[cluster, at] += 0.5 * costs[spare, at] ** 2


@inlined
def _raise(bases: np.ndarray, exponent: float, powers: np.ndarray) -> None:
    """`bases`, which are spent, to a power from 0 to 1: a square root for each of its bits."""
    bits = int(exponent * (1 << EXPONENT_BITS) + 0.5)
    for at in range(BLOCK):
        powers[at] = 1.0
    while True:
        if bits >> EXPONENT_BITS:
            for at in range(BLOCK):
                powers[at] *= bases[at]
        bits = (bits & (1 << EXPONENT_BITS) - 1) << 1
        if not bits:
            return
        for at in range(BLOCK):
            bases[at] = np.sqrt(bases[at])


@inlined
def _exp(x: float) -> float:
    """For x ≤ 0, within 10⁻¹¹."""
    t = max(x, -32.0) * (1 / 256)
    return (1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120)))))) ** 256


@inlined
def _log(x: float) -> float:
    """Within 10⁻⁹ for x from 1 to 10, and 10⁻⁴ up to 4096."""
    root = np.sqrt(np.sqrt(np.sqrt(x)))
    z = (root - 1) / (root + 1)
    s = z * z
    return 16 * z * (1 + s * (1 / 3 + s * (1 / 5 + s * (1 / 7 + s * (1 / 9 + s * (1 / 11))))))


@kernel
def _add(
    planes: np.ndarray,
    pulls: np.ndarray,
    costs: np.ndarray,
    counts: np.ndarray,
    rows: int,
    totals: np.ndarray,
) -> None:
    """Add the first `rows` of a block to the totals."""
    clusters, one = len(pulls) - 2, float(1 << PULL_BITS)
    for at in range(BLOCK):
        units = min(costs[at] * (1 / COST_UNIT), 4 * one)
        pulls[clusters, at] = np.floor(units) * (1 / one)
        pulls[clusters + 1, at] = units - np.floor(units)
    features = np.empty((totals.shape[3], BLOCK), np.uint16)
    _list_features(planes, features)

    left, pulled = np.zeros(BLOCK, np.int64), np.empty(BLOCK, np.int64)
    for at in range(min(rows, BLOCK)):
        left[at] = counts[at] if counts.size else 1
    for digit in range(DIGITS):
        for row in range(clusters + 2):
            for at in range(BLOCK):
                pull = np.int32(np.rint(pulls[row, at] * one))
                pulled[at] = pull * (left[at] & (1 << DIGIT_BITS) - 1)
            for feature in range(len(features) if row < clusters else 1):
                total = 0
                for at in range(BLOCK):
                    total += pulled[at] * features[feature, at]
                totals[digit, 0, row, feature] += total & (1 << PIECE_BITS) - 1
                totals[digit, 1, row, feature] += total >> PIECE_BITS & (1 << PIECE_BITS) - 1
                totals[digit, 2, row, feature] += total >> 2 * PIECE_BITS
        remaining = 0
        for at in range(BLOCK):
            left[at] >>= DIGIT_BITS
            remaining |= left[at]
        if not remaining:
            return


@inlined
def _list_features(planes: np.ndarray, features: np.ndarray) -> None:
    channels = len(planes)
    for at in range(BLOCK):
        features[0, at] = 1
    for channel in range(channels):
        for at in range(BLOCK):
            features[1 + channel, at] = np.int32(planes[channel, at] * 257 + 0.5)
    for first in range(channels if len(features) > 1 + channels else 0):
        for second in range(first + 1):
            upper = 1 + channels + first * (first + 1) + 2 * second
            for at in range(BLOCK):
                features[upper, at] = features[1 + first, at] * features[1 + second, at] >> 16
            for at in range(BLOCK):
                features[upper + 1, at] = features[1 + first, at] * features[1 + second, at]
